"""A run's main figures as lines for a terminal."""

from morphscan.evaluation.metrics import Metrics, by_detector
from morphscan.evaluation.tables import refused_of_all
from morphscan.text import printable

_HEADER = [
    ["", "", "MEAN", "WORST", "GENUINE FLAGGED", "MORPHS FLAGGED", "NOT"],
    ["PROTOCOL", "DETECTOR", "EER", "TOOL", "(DECIDED MORPH)", "(DECIDED MORPH)", "ASSESSED"],
]


def summary_lines(metrics: dict[str, Metrics]) -> list[str]:
    """A table of protocols and detectors, then each matcher's MMPMR by tool."""
    rows = list(_HEADER)
    attacks = []
    for protocol, under in metrics.items():
        rows += [[protocol, name, *_cells(measured)] for name, measured in by_detector(under).items()]
        for name, matcher in under.get("attack", {}).get("matchers", {}).items():
            rates = ", ".join(f"{tool} {rate:.1%}" for tool, rate in matcher["mmpmr"].items()) or "none"
            attacks.append(f"MMPMR, {protocol}, {name} at {matcher['measure']} {matcher['threshold']:.4g}: {rates}")
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [printable(line) for line in attacks]


def _cells(measured: Metrics) -> list[str]:
    mean, worst = measured["mean"], measured["worst"].get("eer")
    genuine = morphs = "-"
    if "bscer_at_review" in mean:
        genuine = f"{mean['bscer_at_review']:.1%} ({mean['bscer_at_morph']:.1%})"
    if "macer_at_review" in mean:
        morphs = f"{1 - mean['macer_at_review']:.1%} ({1 - mean['macer_at_morph']:.1%})"
    reasons = ", ".join(f"{count} {reason}" for reason, count in measured["not_assessed"].items())
    return [
        f"{mean['eer']:.2%}" if "eer" in mean else "-",
        f"{worst['value']:.1%} {worst['method']}" if worst and worst["value"] else "-",
        genuine,
        morphs,
        f"{refused_of_all(measured)}: {reasons}" if reasons else refused_of_all(measured),
    ]
