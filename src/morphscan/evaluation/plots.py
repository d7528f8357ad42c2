"""The report's pictures, as data URLs."""

import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import ndtri

from morphscan.display import printable
from morphscan.evaluation.figures import Trial
from morphscan.photos.encode import data_url

_TICKS = np.array([0.1, 1, 5, 20, 50, 80])
_STYLES = ("-", "--", "-.", ":")


def plot(trial: Trial) -> str:
    """DET curves by tool, beside the scores' histograms."""
    figure = Figure(figsize=(10, 4), dpi=110, layout="constrained")
    curves = trial.curves()
    if curves:
        axes = figure.add_subplot(1, 2, 1)
        for number, (method, curve) in enumerate(curves.items()):
            points = ndtri(np.clip([curve.bscer, curve.macer], 5e-4, 0.95))
            moved = np.r_[True, np.diff(points.round(2)).any(axis=0)]
            axes.plot(*points[:, moved], _STYLES[number % 4], label=" " + printable(method)[:30].replace("$", r"\$"))
        _probit_axes(axes)
    _histograms(figure.add_subplot(1, 2, 2 if curves else 1), trial)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore"):  # A tool's name may use letters that the font lacks.
        canvas.draw()
    return data_url(Image.fromarray(np.asarray(canvas.buffer_rgba())), "png")


def _probit_axes(axes: Axes) -> None:
    limits = (ndtri(5e-4) - 0.05, ndtri(0.95))
    axes.plot(limits, limits, color="0.8", linewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_TICKS / 100), [f"{tick:g}" for tick in _TICKS])
    axes.set(
        xlim=limits,
        ylim=limits,
        xlabel="Genuine photos flagged, BSCER (%)",
        ylabel="Morphs missed, MACER (%)",
    )
    axes.grid(color="0.92")
    axes.legend(loc="upper right", fontsize=9)


def _histograms(axes: Axes, trial: Trial) -> None:
    assessed = ~np.isnan(trial.scores.score)
    scores, is_morph = trial.scores.score[assessed], trial.scores.is_morph[assessed]
    edges = np.histogram_bin_edges(np.r_[scores, list(trial.thresholds.values())], 50)
    for label, side, colour, hatch in (
        ("genuine", ~is_morph, "#2a6fbb", ""),
        ("morph", is_morph, "#c9480c", "///"),
    ):
        if side.any():
            shares = 100 * np.histogram(scores[side], edges)[0] / side.sum()
            axes.stairs(
                shares,
                edges,
                fill=True,
                alpha=0.5,
                facecolor=colour,
                hatch=hatch,
                label=f"{label} ({side.sum()})",
            )
    for (name, threshold), style in zip(trial.thresholds.items(), (":", "--"), strict=False):
        axes.axvline(threshold, color="black", linestyle=style, linewidth=1, label=f"{name} threshold")
    axes.set(xlabel="Score", ylabel="Share of its class (%)")
    if len(scores):
        axes.legend(fontsize=9)
