"""The report's tables, as plain text in cells. The page and the LaTeX files are both made from these."""

from dataclasses import dataclass

from morphscan.evaluation.groups import STAND_IN_BSCER
from morphscan.evaluation.metrics import Metrics, by_detector

_NONE = "–"
_BANDS = {
    "bscer_at_review": "BSCER at review",
    "macer_at_review": "MACER at review",
    "bscer_at_morph": "BSCER at morph",
    "macer_at_morph": "MACER at morph",
}
_OPERATING_POINTS = {
    "auc": "AUC",
    "macer_at_bscer_1": "MACER at\n1% BSCER",
    "macer_at_bscer_5": "MACER at\n5% BSCER",
    "bpcer_at_apcer_10": "BSCER at\n10% MACER",
    "bpcer_at_apcer_5": "BSCER at\n5% MACER",
    "bpcer_at_apcer_1": "BSCER at\n1% MACER",
}

# A cell is a value, then any lines of smaller print.
Cell = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """`name` is the start of its file's name. The first `labels` columns hold names, and the rest numbers."""

    name: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1


def overview(metrics: dict[str, Metrics]) -> list[Table]:
    """Detectors by protocols: their EERs, and their errors at their own thresholds. Empty tables are left out."""
    protocols = {name: by_detector(under) for name, under in metrics.items()}
    with_morphs = {name: under for name, under in protocols.items() if any(m["methods"] for m in under.values())}
    eers, bands = [], []
    for detector in dict.fromkeys(name for under in protocols.values() for name in under):
        if with_morphs:
            eers.append([(detector,), *(_mean_and_worst(under.get(detector), "eer") for under in with_morphs.values())])
        across = [under.get(detector) for under in protocols.values()]
        if any(measured and measured["thresholds"] for measured in across):
            for key, title in _BANDS.items():
                bands.append([(detector,), (title,), *(_mean_and_worst(measured, key) for measured in across)])
        if any(measured and measured["not_assessed"] for measured in across):
            bands.append([(detector,), ("Not assessed",), *map(_not_assessed, across)])
    return _filled(
        Table("overview", "EER (%): the mean over morph tools, and the worst tool", ["Detector", *with_morphs], eers),
        Table(
            "overview-thresholds",
            "Errors (%) at each detector's own thresholds, and photos not assessed",
            ["Detector", "Measure", *protocols],
            _without_repeats(bands),
            labels=2,
        ),
    )


def eer_table(metrics: Metrics, quoted: dict[str, dict[str, float]]) -> list[Table]:
    """One protocol's EERs by detector and tool, then the `quoted` rows of a paper; no table without morphs."""
    detectors, tools = by_detector(metrics), tools_of(metrics)
    rows = [[(name,), *_by_tool(measured, tools, "eer")] for name, measured in detectors.items()]
    for title, eers in quoted.items():
        mean = sum(eers.values()) / len(eers) if len(eers) == len(tools) else None
        rows.append([(title,), *((_percent(eers.get(tool)),) for tool in tools), (_percent(mean),)])
    return _filled(Table("eer", "EER (%) by morph tool", ["Detector", *tools, "Mean"], rows if tools else []))


def detail_tables(metrics: Metrics) -> dict[str, list[Table]]:
    """One protocol's other tables, under headings. Empty tables and headings are left out."""
    detectors, tools = by_detector(metrics), tools_of(metrics)
    sections = {
        "Errors at the thresholds": _filled(_thresholds(detectors, tools)),
        "Without the photos that were not assessed": _filled(_assessed_only(detectors, tools)),
        "Differences between detectors": _filled(_differences(metrics["differences"], tools)),
        "Do these morphs fool a matcher?": _attack(metrics, tools),
        "Operating points": _filled(*map(_operating_points, detectors, detectors.values())),
        "Errors by group": _filled(*_groups(detectors)),
    }
    return {heading: tables for heading, tables in sections.items() if tables}


def tools_of(metrics: Metrics) -> list[str]:
    """The morph tools that any detector met under one protocol."""
    return list(dict.fromkeys(tool for measured in by_detector(metrics).values() for tool in measured["methods"]))


def refused_of_all(measured: Metrics) -> str:
    """How many of a detector's photos, or pairs, were not assessed: `3 of 702`."""
    return f"{sum(measured['not_assessed'].values())} of {measured.get('pairs', measured['photos'])}"


def _filled(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows]


def _without_repeats(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Name a detector only in the first of its rows."""
    shown: list[list[Cell]] = []
    above = None
    for name, *cells in rows:
        shown.append([("",) if name == above else name, *cells])
        above = name
    return shown


def _percent(value: float | None) -> str:
    # Adding zero turns the -0.0 of a tiny negative difference into 0.0.
    return _NONE if value is None else f"{round(100 * value, 1) + 0.0:.1f}"


def _rate(row: Metrics, key: str) -> Cell:
    """A rate, over its interval if it has one."""
    interval = row.get("intervals", {}).get(key)
    return (_percent(row.get(key)), " to ".join(map(_percent, interval))) if interval else (_percent(row.get(key)),)


def _by_tool(measured: Metrics, tools: list[str], key: str) -> list[Cell]:
    return [*(_rate(measured["methods"].get(tool, {}), key) for tool in tools), _rate(measured["mean"], key)]


def _mean_and_worst(measured: Metrics | None, key: str) -> Cell:
    if measured is None:
        return (_NONE,)
    mean, worst = _percent(measured["mean"].get(key)), measured["worst"].get(key)
    # Where no tool has an error, none is the worst.
    return (mean, f"{worst['method']} {_percent(worst['value'])}") if worst and worst["value"] else (mean,)


def _not_assessed(measured: Metrics | None) -> Cell:
    if measured is None:
        return (_NONE,)
    return (refused_of_all(measured), *(f"{count} {reason}" for reason, count in measured["not_assessed"].items()))


def _thresholds(detectors: dict[str, Metrics], tools: list[str]) -> Table:
    rows = [
        [(name,), (title,), *_by_tool(measured, tools, key)]
        for name, measured in detectors.items()
        for key, title in _BANDS.items()
        if key in measured["mean"]
    ]
    header = ["Detector", "Measure", *tools, "Mean" if tools else "All"]
    return Table("thresholds", "Errors (%) at the review and morph thresholds", header, _without_repeats(rows), 2)


def _assessed_only(detectors: dict[str, Metrics], tools: list[str]) -> Table:
    def cell(row: Metrics | None) -> Cell:
        if row is None:
            return (_NONE,)
        refused = row["not_assessed"]
        eer = row.get("eer_of_assessed") if any(refused.values()) else row["eer"]
        return (_percent(eer), f"without {refused['bona_fide']} genuine,", f"{refused['morph']} morphs")

    rows = [
        [(name,), *(cell(measured["methods"].get(tool)) for tool in tools)]
        for name, measured in detectors.items()
        if measured["not_assessed"] and tools
    ]
    return Table("eer-of-assessed", "EER (%) on the assessed photos alone", ["Detector", *tools], rows)


def _differences(differences: list[Metrics], tools: list[str]) -> Table:
    rows = [[(pair["first"],), (pair["second"],), *_by_tool(pair, tools, "eer")] for pair in differences]
    caption = "The first detector's EER minus the second's, in points. An interval that holds 0 shows no difference"
    return Table("differences", caption, ["First", "Second", *tools, "Mean"], _without_repeats(rows), 2)


def _operating_points(name: str, measured: Metrics) -> Table:
    rows: list[list[Cell]] = []
    for tool, row in measured["methods"].items():
        counts = [_photos_and_pairs(row, side) for side in ("bona_fide", "morph")]
        rows.append([(tool,), *counts, *(_rate(row, key) for key in _OPERATING_POINTS)])
    if len(rows) > 1:
        rows.append([("Mean",), ("",), ("",), *(_rate(measured["mean"], key) for key in _OPERATING_POINTS)])
    header = ["Tool", "Genuine", "Morphs", *_OPERATING_POINTS.values()]
    return Table(f"operating-points-{name}", f"Photos, and rates (%) of {name} at fixed operating points", header, rows)


def _photos_and_pairs(row: Metrics, side: str) -> Cell:
    photos = str(row["photos"][side])
    return (photos, f"{row['pairs'][side]} pairs") if "pairs" in row else (photos,)


def _groups(detectors: dict[str, Metrics]) -> list[Table]:
    tables = []
    for column in dict.fromkeys(column for measured in detectors.values() for column in measured["groups"]):
        rows: list[list[Cell]] = []
        for name, measured in detectors.items():
            for value, counts in measured["groups"].get(column, {}).items():
                cells = [
                    _share(counts.get(key + band), counts[side])
                    for band in ("_at_review", "")
                    for key, side in (("flagged", "bona_fide"), ("missed", "morph"))
                ]
                rows.append([(name,), (value or "(not given)",), *cells])
        caption = (
            f"Errors (%) by {column}. For a detector with no thresholds, the morph threshold is set at "
            f"{STAND_IN_BSCER:.0%} BSCER"
        )
        header = ["Detector", column, *_BANDS.values()]
        tables.append(Table(f"by-{column}", caption, header, _without_repeats(rows), 2))
    return tables


def _share(part: float | None, whole: float) -> Cell:
    if part is None or not whole:
        return (_NONE,)
    return (_percent(part / whole), f"{round(part, 1):.10g} of {whole:.10g}")


def _attack(metrics: Metrics, tools: list[str]) -> list[Table]:
    if "attack" not in metrics:
        return []
    matchers = metrics["attack"]["matchers"]
    rows = [_matcher_row(name, matcher, tools) for name, matcher in matchers.items()]
    header = ["Matcher", "Threshold", "False-match\nrate", *tools]
    tables = [Table("mmpmr", "MMPMR (%): morphs accepted as each of their people", header, rows)]
    potential: list[list[Cell]] = [
        [(tool,), (str(references),), *((_percent(share),) for share in shares)]
        for tool, matrix in metrics["attack"]["potential"].items()
        for references, shares in enumerate(matrix, 1)
    ]
    caption = "Morphing attack potential (%): morphs that match at least so many references of each person"
    header = ["Tool", "References", *(f"Under {count} or\nmore matchers" for count in range(1, len(matchers) + 1))]
    tables.append(Table("attack-potential", caption, header, _without_repeats(potential), 2))
    caption = f"Detection (%) of only the morphs that fool {next(iter(matchers), '')}"
    tables.append(Table("successful", caption, ["Detector", "Measure", *tools, "Mean"], _successful(metrics, tools), 2))
    return _filled(*tables)


def _matcher_row(name: str, matcher: Metrics, tools: list[str]) -> list[Cell]:
    rate = matcher["false_match_rate"]
    return [
        (name,),
        (f"{matcher['threshold']:.4g}", matcher["measure"]),
        (_NONE if rate is None else f"{100 * rate:.3g}", f"{matcher['impostor_pairs']} pairs"),
        *((_percent(matcher["mmpmr"].get(tool)), f"of {matcher['morphs'].get(tool, 0)}") for tool in tools),
    ]


def _successful(metrics: Metrics, tools: list[str]) -> list[list[Cell]]:
    titles = {"eer": "EER", **{key: _BANDS[key] for key in ("macer_at_review", "macer_at_morph")}}
    rows: list[list[Cell]] = []
    for name, measured in by_detector(metrics).items():
        mean = measured["mean"].get("successful", {})
        methods = {tool: row.get("successful", {}) for tool, row in measured["methods"].items()}
        for key, title in titles.items():
            if key in mean:
                rows.append([(name,), (title,), *_by_tool({"methods": methods, "mean": mean}, tools, key)])
    return _without_repeats(rows)
