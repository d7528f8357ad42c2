"""What `check` prints: results on standard output, and a summary on standard error."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout

from rich.console import Console
from rich.text import Text

from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.screening.batch import Tally
from morphscan.screening.case_list import CaseList, NamedPhotos
from morphscan.screening.result import ResultDict
from morphscan.text import printable

_STYLES = {"bona_fide": "green", "review": "yellow", "morph": "bold red", "not_assessed": "magenta"}


def print_results(results: Iterable[ResultDict], as_json: bool) -> Counter[str]:
    """Print each result as it comes, as a table's row or a line of JSON, and return the count of each decision."""
    console = Console(file=sys.stdout, soft_wrap=True)
    decisions: Counter[str] = Counter()
    with redirect_stdout(sys.stderr):  # Ray prints its own notices, which would land among the results.
        for result in results:
            decision = result["decision"]
            if as_json:
                print(json.dumps(result), file=console.file, flush=True)
            else:
                if not decisions:
                    console.print(Text(f"{'DECISION':13} {'SCORE':6} PHOTO", "bold"))
                console.print(Text.assemble((f"{decision:13}", _STYLES[decision]), _details(result)))
            decisions[decision] += 1
    return decisions


def print_summary(tally: Tally, cases: CaseList | NamedPhotos) -> None:
    """Say what was decided, and what was left out. Raises `MorphscanError` if there were no photos."""
    decisions, left_out = tally.decisions, _left_out(cases)
    if not decisions:
        raise MorphscanError(f"No photos found.{left_out}")
    counts = ", ".join(f"{decisions[name]} {name}" for name in _STYLES if decisions[name])
    resumed = f" {tally.resumed} came from an earlier run." if tally.resumed else ""
    say(f"{_counted(decisions.total(), 'photo')}: {counts}.{resumed}{left_out}")


def exit_code(tally: Tally) -> int:
    """Return 1 if anything was flagged; otherwise 3 if anything was not assessed; otherwise 0."""
    if tally.decisions["morph"] or tally.decisions["review"]:
        return 1
    return 3 if tally.decisions["not_assessed"] else 0


def _details(result: ResultDict) -> str:
    score = "-" if result["score"] is None else f"{result['score']:.3f}"
    text = f" {score:6} {result['path']}"
    if result["id"] is not None:
        text += f"  id {result['id']}"
    if comparison := result["comparison"]:
        text += f"  against {comparison['reference']}"
        if comparison["distance"] is not None:
            text += f", distance {comparison['distance']:.3f}"
    if remark := ": ".join(part for part in (result["reason"], result["message"]) if part):
        text += f"  ({remark})"
    return printable(text)


def _left_out(cases: CaseList | NamedPhotos) -> str:
    if isinstance(cases, CaseList):
        return f" Columns not read: {', '.join(cases.unread_columns)}." if cases.unread_columns else ""
    skipped, names = cases.walk.skipped, cases.walk.skipped_names
    if not skipped:
        return ""
    unnamed = f" and {skipped - len(names)} more" if skipped > len(names) else ""
    return f" Skipped {_counted(skipped, 'other file')}: {', '.join(names)}{unnamed}."


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
