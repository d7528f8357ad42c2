"""The report's folder. An earlier report may be replaced, but nothing else, and never an input."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

from morphscan.datasets.scores import Scores, write_scores
from morphscan.errors import MorphscanError
from morphscan.evaluation.metrics import Metrics
from morphscan.files import replacing

REPORT, _METRICS, _SCORES = "report.html", "metrics.json", "scores.csv"
_MARK = '<meta name="generator" content="morphscan">'
# A report links to each of its plots and tables, which tells them from the user's own files.
_LINK = re.compile(r'href="((?:plots|tables)/[\w-]+\.(?:svg|pdf|tex))"')
_OUR_KINDS = ("plots/*.svg", "plots/*.pdf", "tables/*.tex")


def require_ours(output: Path, inputs: list[Path]) -> None:
    """Raise `MorphscanError` if a report in `output` could overwrite one of `inputs`, or a file that is not ours."""
    ours = _earlier_files(output)
    at_risk = [output / name for name in (REPORT, _METRICS, _SCORES)]
    at_risk += [path for pattern in _OUR_KINDS for path in output.glob(pattern)]
    protected = {path.resolve() for path in inputs}
    for path in at_risk:
        if path.exists() and (path not in ours or path.resolve() in protected):
            verb = "would" if path.parent == output else "is not a report's, and could"
            raise MorphscanError(f"{path} {verb} be overwritten. Choose another --output.")


def write_output(output: Path, metrics: dict[str, Metrics], scores: Scores, report: dict[str, bytes]) -> None:
    """Write every file, or none, and remove an earlier report's plots and tables. `report` goes by relative path."""
    earlier = _earlier_files(output)
    files = {**report, _METRICS: (json.dumps(metrics, indent=2) + "\n").encode()}
    with ExitStack() as stack:
        write_scores(scores, stack.enter_context(replacing(output / _SCORES)))
        for name, content in files.items():
            stack.enter_context(replacing(output / name)).write_bytes(content)
    for path in earlier - {output / name for name in (*files, _SCORES)}:
        path.unlink(missing_ok=True)


def _earlier_files(output: Path) -> set[Path]:
    report = output / REPORT
    page = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    if _MARK not in page:
        return set()
    return {output / name for name in (REPORT, _METRICS, _SCORES, *_LINK.findall(page))}
