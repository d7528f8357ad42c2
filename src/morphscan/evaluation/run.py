"""`evaluate`: from a data set or a score file to scores.csv, metrics.json and report.html."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from morphscan.datasets.layouts import read_photos, select_split
from morphscan.datasets.scores import Scores, is_score_file, read_scores, write_scores
from morphscan.errors import MorphscanError
from morphscan.evaluation import blur_meter
from morphscan.evaluation.figures import Trial, figures_of
from morphscan.evaluation.protocols import choose_protocols
from morphscan.evaluation.report import MARK, render, worst_errors
from morphscan.evaluation.scoring import score_photos
from morphscan.files import replacing
from morphscan.models.folder import ModelName, open_folder
from morphscan.screening.screener import Ticket

DRAWS = 500
_REPORT, _METRICS, _SCORES = "report.html", "metrics.json", "scores.csv"


def evaluate(
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    models: ModelName | Sequence[ModelName] = (),
    protocols: str | Iterable[str] | None = None,
    split: str | None = None,
    draws: int = DRAWS,
    gallery: int = 0,
    lower_is_morph: bool = False,
    workers: int = 1,
    device: str = "cpu",
) -> dict[str, Any]:
    """Write the three files to `output`, and return what metrics.json holds. `draws=0` skips the intervals."""
    data, output = Path(data), Path(output)
    models = [models] if isinstance(models, str | os.PathLike) else models
    _require_ours(output, data)
    tickets: dict[str, Ticket] = {}
    files: dict[str, str] = {}
    if is_score_file(data):
        if models or protocols or gallery or split:
            raise MorphscanError(f"{data} holds scores already. Models, protocols, a split and a gallery need photos.")
        scores = read_scores(data)
        scores = replace(scores, score=-scores.score) if lower_is_morph else scores
    else:
        if lower_is_morph:
            raise MorphscanError("--lower-is-morph is for score files. A model's direction is fixed in its card.")
        chosen = choose_protocols(protocols or "published,matched")
        entries = select_split(read_photos(data, labelled=True), split, data)
        if all(entry.is_morph for entry in entries):
            raise MorphscanError(f"{data} has no genuine photos. Error rates need some.")
        tickets = _tickets(models or ["default"], device)
        files = {entry.name: entry.path for entry in entries}
        output.mkdir(parents=True, exist_ok=True)
        scores = score_photos(entries, tickets, chosen, workers)
    trials = _trials(scores, tickets, data)
    figures = {
        p: {model: figures_of(trial, draws) for model, trial in by_model.items()} for p, by_model in trials.items()
    }
    metrics = {}
    for protocol, by_model in figures.items():
        (first, main), *others = by_model.items()
        metrics[protocol] = {"model": first, **main, "others": dict(others)}
    pictures = worst_errors(next(iter(next(iter(trials.values())).values())), files, gallery) if gallery else []
    hashes = {name: ticket.folder.hash for name, ticket in tickets.items()}
    name = data.resolve().parent.name if data.name == "manifest.csv" else data.resolve().name
    with (
        replacing(output / _METRICS) as a,
        replacing(output / _SCORES) as b,
        replacing(output / _REPORT) as c,
    ):
        a.write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
        write_scores(scores, b)
        c.write_text(render(name, trials, figures, hashes, pictures), encoding="utf-8")
    return metrics


def _tickets(models: Sequence[ModelName], device: str) -> dict[str, Ticket]:
    tickets: dict[str, Ticket] = {}
    for folder in map(open_folder, models):
        name = folder.card.name
        tickets[f"{name}-{folder.hash[:8]}" if name in (*tickets, blur_meter.NAME) else name] = Ticket(folder, device)
    return tickets


def _trials(scores: Scores, tickets: dict[str, Ticket], data: Path) -> dict[str, dict[str, Trial]]:
    if not len(scores):
        raise MorphscanError(f"{data} gives no scores under these protocols. They need genuine photos and morphs.")
    trials: dict[str, dict[str, Trial]] = {}
    for protocol, rows in scores.groups("protocol").items():
        under = scores[rows]
        for model, its_rows in under.groups("model").items():
            trial = Trial(under[its_rows], tickets[model].thresholds if model in tickets else {})
            if trial.scores.is_morph.all() or not (tickets or scores.is_morph.any()):
                raise MorphscanError(f"{data} needs scores of both genuine photos and morphs.")
            trials.setdefault(protocol or "published", {})[model or "scores"] = trial
    return trials


def _require_ours(output: Path, data: Path) -> None:
    """An earlier report may be replaced, but nothing else, and never the input."""
    report = output / _REPORT
    ours = report.is_file() and MARK.encode() in report.read_bytes()[:1000]
    for path in (report, output / _METRICS, output / _SCORES):
        if path.exists() and (not ours or path.resolve() == data.resolve()):
            raise MorphscanError(f"{path} would be overwritten. Choose another --output.")
