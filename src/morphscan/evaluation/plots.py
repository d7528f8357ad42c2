"""The report's plots, each as SVG and PDF."""

import math
import warnings
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from morphscan.evaluation.trials import Trial
from morphscan.metrics.rates import Curve, curve
from morphscan.text import printable

_TICKS = np.array([0.1, 1, 5, 20, 50, 80])
# The lowest and highest rate drawn: 0 and 1 lie at infinity on a DET plot's axes.
_RATE_LIMITS = (5e-4, 0.95)
# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes serve print in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", "-.", ":")
_COLUMNS = 3
# More panels than this cannot be read, and take long to draw.
_MOST_PANELS = 12
_LONGEST_NAME = 30
# In inches: one panel's height, the room for its title and its axes' labels, and a line of the legend.
_PANEL, _MARGIN, _TITLE, _LEGEND_LINE = 2.7, 0.6, 0.3, 0.2
_HISTOGRAM_HEIGHT = 0.6 * _PANEL
_HISTOGRAM_BINS = 40
_Styles = dict[str, dict[str, Any]]
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    # Users' names are text, not formulas.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "morphscan",
}


@dataclass(frozen=True)
class Plot:
    """`name` is the start of its files' names. `files` holds their bytes, by suffix."""

    name: str
    caption: str
    files: dict[str, bytes]


def protocol_plots(trials: dict[str, Trial], looks: list[str]) -> list[Plot]:
    """One protocol's plots: the detectors' DET curves overlaid, the same for each tool, and the scores.

    Args:
        trials: By detector.
        looks: Every detector in the report. Its place here gives each the same line in every plot.
    """
    with_morphs = {name: trial for name, trial in trials.items() if trial.sides}
    by_tool: dict[str, dict[str, Curve]] = {}
    for name, trial in with_morphs.items():
        for tool, rates in trial.curves().items():
            by_tool.setdefault(tool, {})[name] = rates
    plots = []
    # A name may use letters that the font lacks, which is worth no warning.
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        if with_morphs:
            pooled = {"All morphs": {name: _pooled_curve(trial) for name, trial in with_morphs.items()}}
            plots.append(_saved("det", "DET curves, with all tools' morphs together", _det_figure(pooled, looks)))
        if 1 < len(by_tool) <= _MOST_PANELS:
            plots.append(_saved("det-by-tool", "DET curves by morph tool", _det_figure(by_tool, looks)))
        plots.append(_saved("scores", "Scores", _scores_figure(dict(list(trials.items())[:_MOST_PANELS]))))
    return plots


def _pooled_curve(trial: Trial) -> Curve:
    is_morph = trial.scores.is_morph
    return curve(bona_fide=trial.ranked[~is_morph], morph=trial.ranked[is_morph])


def _saved(name: str, caption: str, figure: Figure) -> Plot:
    files = {}
    # With no date in them, the same figures give the same bytes.
    for suffix, no_date in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
        file = BytesIO()
        figure.savefig(file, format=suffix, metadata=no_date)
        files[suffix] = file.getvalue()
    return Plot(name, caption, files)


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _panels(titles: list[str], height: float, legend: dict[str, Line2D]) -> tuple[Figure, list[Axes]]:
    """A grid of titled panels over a legend. It is laid out by hand, which is several times quicker."""
    columns = min(len(titles), _COLUMNS)
    rows = math.ceil(len(titles) / columns)
    legend_height = _LEGEND_LINE * (math.ceil(len(legend) / columns) + 0.5)
    # Sizes and places are (across, up) in inches, until they are divided by the figure's size.
    cell = np.array([_PANEL + _MARGIN, height + _MARGIN + _TITLE])
    size = cell * [columns, rows] + [_TITLE, legend_height]
    figure = Figure(figsize=tuple(size))
    panels = []
    for number, title in enumerate(titles):
        row, column = divmod(number, columns)
        left, bottom = (cell * [column, rows - 1 - row] + [_MARGIN, _MARGIN + legend_height]) / size
        axes = figure.add_axes((left, bottom, _PANEL / size[0], height / size[1]))
        axes.set_title(_short(title), y=1)
        panels.append(axes)
    # Matplotlib leaves out a label that starts with an underscore.
    labels = [" " + _short(name) for name in legend]
    figure.legend(legend.values(), labels, loc="lower center", ncols=columns, frameon=False, handlelength=3)
    return figure, panels


def _det_figure(panels: dict[str, dict[str, Curve]], looks: list[str]) -> Figure:
    styles: _Styles = {
        name: {"color": _COLOURS[number % len(_COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}
        for number, name in enumerate(looks)
        if any(name in curves for curves in panels.values())
    }
    legend = {name: Line2D([], [], **style) for name, style in styles.items()}
    figure, all_axes = _panels(list(panels), _PANEL, legend)
    for axes, curves in zip(all_axes, panels.values(), strict=True):
        _probit_axes(axes)
        for name, rates in curves.items():
            points = ndtri(np.clip([rates.bscer, rates.macer], *_RATE_LIMITS))
            # Of millions of points, only those that move the line are drawn.
            moved = np.r_[True, np.diff(points.round(2)).any(axis=0)]
            axes.plot(*points[:, moved], **styles[name])
    return figure


def _probit_axes(axes: Axes) -> None:
    low, high = ndtri(_RATE_LIMITS)
    # The margin keeps a curve at a rate of zero clear of the frame.
    limits = (low - 0.1, high)
    axes.plot(limits, limits, color="0.8", linewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_TICKS / 100), [f"{tick:g}" for tick in _TICKS])
    axes.set(xlim=limits, ylim=limits, xlabel="Genuine photos flagged, BSCER (%)", ylabel="Morphs missed, MACER (%)")
    axes.grid(color="0.92")


def _scores_figure(trials: dict[str, Trial]) -> Figure:
    classes: _Styles = {"genuine": {"color": _COLOURS[0]}, "morph": {"color": _COLOURS[1], "linestyle": "-."}}
    bands: _Styles = {"review": {"color": "black", "linestyle": ":"}, "morph": {"color": "black", "linestyle": "--"}}
    legend = {name: Line2D([], [], **style) for name, style in classes.items()}
    if any(trial.thresholds for trial in trials.values()):
        legend |= {f"{name} threshold": Line2D([], [], **style) for name, style in bands.items()}
    figure, all_axes = _panels(list(trials), _HISTOGRAM_HEIGHT, legend)
    for axes, trial in zip(all_axes, trials.values(), strict=True):
        assessed = ~np.isnan(trial.scores.score)
        scores, is_morph = trial.scores.score[assessed], trial.scores.is_morph[assessed]
        edges = _bin_edges(np.r_[scores, list(trial.thresholds.values())])
        for style, side in zip(classes.values(), (~is_morph, is_morph), strict=True):
            if side.any():
                shares = 100 * np.histogram(scores[side], edges)[0] / side.sum()
                axes.stairs(shares, edges, fill=True, alpha=0.2, color=style["color"])
                axes.stairs(shares, edges, **style)
        for name, threshold in trial.thresholds.items():
            axes.axvline(threshold, linewidth=1, **bands[name])
        axes.locator_params(nbins=5)
        axes.set(xlabel="Score", ylabel="Share of its class (%)")
    return figure


def _bin_edges(scores: np.ndarray) -> np.ndarray:
    """The bins have some width even where all scores are equal."""
    low, high = (scores.min(), scores.max()) if len(scores) else (0, 1)
    margin = 1e-6 * max(abs(low), abs(high)) or 0.5
    return np.linspace(low - margin, high + margin, _HISTOGRAM_BINS + 1)
