"""One self-contained page."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from morphscan.display import printable
from morphscan.errors import NotAssessed
from morphscan.evaluation import blur_meter
from morphscan.evaluation.figures import Figures, Trial
from morphscan.evaluation.plots import plot
from morphscan.evaluation.protocols import PROTOCOLS
from morphscan.evaluation.published import paper_rows
from morphscan.photos.decode import decode
from morphscan.photos.encode import data_url

MARK = '<meta name="generator" content="morphscan">'


def render(
    name: str,
    trials: dict[str, dict[str, Trial]],
    figures: dict[str, dict[str, Figures]],
    hashes: dict[str, str],
    gallery: list[dict[str, Any]],
) -> str:
    """`trials` and `figures` go by protocol, then by model."""
    environment = Environment(
        loader=PackageLoader("morphscan.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["percent"] = lambda value: "–" if value is None else f"{100 * value:.1f}"
    sections = []
    for protocol, models in figures.items():
        methods = list(dict.fromkeys(method for model in models.values() for method in model["methods"]))
        sections.append(
            {
                "name": protocol,
                "about": PROTOCOLS[protocol].about if protocol in PROTOCOLS and hashes else "",
                "methods": methods,
                "models": models,
                "paper": paper_rows(name, methods) if protocol == "published" else {},
                "plots": {model: plot(trial) for model, trial in trials[protocol].items() if model != blur_meter.NAME},
            }
        )
    return environment.get_template("report.html").render(name=name, sections=sections, hashes=hashes, gallery=gallery)


def worst_errors(trial: Trial, files: dict[str, str], count: int) -> list[dict[str, Any]]:
    """The highest-scoring genuine photos and the lowest-scoring morphs, with thumbnails."""
    scores = trial.scores
    pictures = []
    for is_morph, sign in ((False, -1), (True, 1)):
        rows = np.flatnonzero((scores.is_morph == is_morph) & ~np.isnan(scores.score))
        worst: dict[str, float] = {}
        for row in rows[np.argsort(sign * scores.score[rows])]:
            worst.setdefault(scores.text["path"][row], scores.score[row])
        for name, score in list(worst.items())[:count]:
            try:
                image = decode(files[name])[0]
            except NotAssessed:
                continue
            image.thumbnail((240, 240))
            pictures.append({"name": name, "score": score, "is_morph": is_morph, "url": data_url(image, "jpeg")})
    return pictures
