"""Running models over a data set under each protocol. A treated photo is screened afresh, face finding included."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

import numpy as np
from PIL import Image

from morphscan.datasets.manifest import Entry
from morphscan.datasets.scores import Scores
from morphscan.display import progress_bar
from morphscan.errors import NotAssessed
from morphscan.evaluation import blur_meter
from morphscan.evaluation.protocols import (
    MATCHED,
    ORIGINAL,
    PROTOCOLS,
    TREATMENTS,
    Match,
    Tables,
    jpeg_tables,
    neutral_ones,
)
from morphscan.faces.locate import Portrait
from morphscan.models.folder import LANDMARKS, RETINAFACE
from morphscan.photos.decode import decode, open_images, read_bytes
from morphscan.screening.screener import CRASHED, Ticket
from morphscan.workers import map_in_order

Treatment = str | Match
# A score, or the reason why there is none.
Outcome = float | str
Job = tuple[str, set[Treatment]]


@dataclass(frozen=True)
class _Scored:
    """`outcomes` lists the models in order, then the blur meter."""

    outcomes: dict[Treatment, list[Outcome]]
    eye_distance: float | None = None
    tables: Tables | None = None


def score_photos(entries: list[Entry], tickets: dict[str, Ticket], protocols: list[str], workers: int) -> Scores:
    morphs, genuine = [e for e in entries if e.is_morph], [e for e in entries if not e.is_morph]
    models = list(tickets.values())
    # Morphs go first, because the matched protocols copy their size and compression.
    rows: list[tuple[str, Entry, Treatment, str]] = [
        (name, entry, treatment, "") for name in protocols if (treatment := PROTOCOLS[name].morph) for entry in morphs
    ]
    scored = _run(rows, models, workers, "Morphs")
    matches = _matches([entry for entry in morphs if entry.path in scored], scored)
    genuine_rows: list[tuple[str, Entry, Treatment, str]] = []
    for name in protocols:
        if PROTOCOLS[name].bona_fide == MATCHED:
            genuine_rows += [
                (name, e, match, method) for method, match in matches.items() for e in neutral_ones(genuine)
            ]
        else:
            genuine_rows += [(name, entry, PROTOCOLS[name].bona_fide, "") for entry in genuine]
    scored |= _run(genuine_rows, models, workers, "Genuine photos")
    rows = sorted(genuine_rows + rows, key=lambda row: protocols.index(row[0]))
    names = [*tickets, blur_meter.NAME]
    outcomes = [scored[entry.path].outcomes[treatment][n] for n in range(len(names)) for _, entry, treatment, _ in rows]
    own = {
        "model": [name for name in names for _ in rows],
        "protocol": [row[0] for row in rows] * len(names),
        "path": [row[1].name for row in rows] * len(names),
        "method": [row[1].method for row in rows] * len(names),
        "matched_to": [row[3] for row in rows] * len(names),
        "reason": [outcome if isinstance(outcome, str) else "" for outcome in outcomes],
    }
    for column in dict.fromkeys(column for entry in entries for column in entry.columns):
        own[f"manifest_{column}" if column in own else column] = [row[1].columns.get(column, "") for row in rows] * len(
            names
        )
    scores = [math.nan if isinstance(outcome, str) else outcome for outcome in outcomes]
    return Scores.of(scores, [row[1].is_morph for row in rows] * len(names), own)


def _run(
    rows: list[tuple[str, Entry, Treatment, str]], models: list[Ticket], workers: int, title: str
) -> dict[str, _Scored]:
    jobs: dict[str, set[Treatment]] = defaultdict(set)
    for _, entry, treatment, _ in rows:
        jobs[entry.path].add(treatment)
    scored = map_in_order(partial(_score_file, models), jobs.items(), workers, partial(_refused, CRASHED, models))
    with progress_bar() as bar:
        return dict(zip(jobs, bar.track(scored, len(jobs), description=title), strict=True))


def _matches(morphs: list[Entry], scored: dict[str, _Scored]) -> dict[str, Match]:
    by_method = defaultdict(list)
    for entry in morphs:
        by_method[entry.method].append(scored[entry.path])
    return {
        method: Match.of([s.eye_distance for s in group if s.eye_distance], [s.tables for s in group])
        for method, group in by_method.items()
    }


def _score_file(models: list[Ticket], job: Job) -> _Scored:
    path, treatments = job
    try:
        data = read_bytes(path)
        pages = decode(data)
        portrait = models[0].screener.locator(pages)
    except NotAssessed as refusal:
        return _refused(refusal, models, job)
    outcomes = {}
    for treatment in treatments:
        if isinstance(treatment, Match):
            treated = [treatment.apply(portrait)]
        elif treatment == ORIGINAL:
            treated = pages
        else:
            # Seeded by content, so that a photo's noise does not depend on its name or its place in the set.
            treated = [TREATMENTS[treatment](portrait, np.random.default_rng(list(sha256(data).digest())))]
        known = {_finder_of(models[0]): portrait} if treated is pages else {}
        outcomes[treatment] = _score_pages(models, treated, known)
    return _Scored(outcomes, portrait.eye_distance, jpeg_tables(open_images(data)[0]))


def _score_pages(models: list[Ticket], pages: list[Image.Image], located: dict[str, Portrait]) -> list[Outcome]:
    """Models with the same finder and landmarks share one search for the face."""
    outcomes: list[Outcome] = []
    for model in models:
        try:
            if _finder_of(model) not in located:
                located[_finder_of(model)] = model.screener.locator(pages)
            score = model.screener.assess(located[_finder_of(model)]).score
            assert score is not None
            outcomes.append(score)
        except NotAssessed as refusal:
            outcomes.append(refusal.reason)
    first = located.get(_finder_of(models[0]))
    return [*outcomes, blur_meter.blur_score(first) if first else outcomes[0]]


def _finder_of(model: Ticket) -> str:
    card = model.folder.card
    return card.checksums[LANDMARKS] + card.checksums.get(RETINAFACE, "")


def _refused(refusal: NotAssessed, models: list[Ticket], job: Job) -> _Scored:
    return _Scored({treatment: [refusal.reason] * (len(models) + 1) for treatment in job[1]})
