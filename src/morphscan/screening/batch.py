"""Screening a batch into a results file, so that the same command resumes."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from morphscan.display import progress_bar
from morphscan.errors import MorphscanError
from morphscan.screening.batch_plan import Plan, Planned, Step, refusal_text
from morphscan.screening.case_list import CaseList, FileCase
from morphscan.screening.job import NumberedCase, NumberedResult
from morphscan.screening.result import ResultDict
from morphscan.screening.results_file import ResultsFile
from morphscan.screening.row_keys import RowKeys

# Cases to their results, in any order.
Engine = Callable[[Iterable[NumberedCase]], Iterator[NumberedResult]]

# To replace a row means to write the whole file again. That is done at the end, and whenever this share of the rows is
# waiting, so that a kill loses little work and the time stays linear.
_REPLACED_SHARE = 0.05
_FEWEST_REPLACED = 200


@dataclass
class Tally:
    """The decisions on this run's cases, of which `resumed` were in the file already."""

    decisions: Counter[str] = field(default_factory=Counter)
    resumed: int = 0


def screen_into(
    results: ResultsFile,
    cases: Iterable[FileCase],
    engine: Engine,
    lacks_picture: Callable[[FileCase], bool] = lambda _: False,
) -> Tally:
    """Give each case one up-to-date row in a results file, and check only the cases that lack one.

    Args:
        results: The file, which may hold the rows of earlier runs.
        cases: A `CaseList`, or the photos that the command line names.
        engine: What checks them.
        lacks_picture: Says whether a finished case must go through the engine again, to have its picture saved.

    Returns:
        The decisions on all of `cases`. With no cases, the file is not touched.

    Raises:
        MorphscanError: The file is in use, is not this model's results or cannot be written; or TMPDIR is full.
    """
    keys = RowKeys(results.path, cases.path if isinstance(cases, CaseList) else None)
    try:
        # A database with no name lives in a temporary file.
        with results.locked(), closing(sqlite3.connect("")) as database:
            plan = Plan(database, keys)
            plan.add_rows(results.rows())
            plan.add_cases(cases, lacks_picture)
            return _Run(results, plan, keys.base).work(engine)
    except sqlite3.OperationalError as error:
        raise MorphscanError(f"Cannot index the photos: {error}. Make room in the temporary folder (TMPDIR).") from None


class _Run:
    """Carries out a plan."""

    def __init__(self, results: ResultsFile, plan: Plan, base: str) -> None:
        self._results = results
        self._plan = plan
        self._base = base
        stored, self._total = plan.sizes()
        self._most_unsaved = max(_FEWEST_REPLACED, _REPLACED_SHARE * (stored + self._total))
        self._unsaved = 0
        kept = plan.kept_decisions()
        self._tally = Tally(kept, kept.total())

    def work(self, engine: Engine) -> Tally:
        if not self._total:
            return self._tally
        if self._plan.drop_outdated_rows() or (self._results.needs_rewriting and self._plan.has_rows_to_add()):
            self._rewrite()
        if self._tally.resumed == self._total:
            return self._tally
        try:
            with progress_bar() as bar:
                task = bar.add_task("Screening", total=self._total, completed=self._tally.resumed)
                for number, result in engine(self._plan.waiting()):
                    if planned := self._plan.finish(number):
                        self._record(planned, result)
                        bar.advance(task)
        finally:
            if self._unsaved:
                self._rewrite()
        return self._tally

    def _record(self, planned: Planned, result: ResultDict) -> None:
        refused_as_before = planned.refusal == refusal_text(result["reason"], result["message"])
        if planned.step is Step.draw or (planned.step is Step.retry and refused_as_before):
            self._tally.decisions[str(planned.decision)] += 1
            self._tally.resumed += 1
            return
        values = self._results.format.values(result, planned.file_id, planned.file_state, self._base)
        if planned.step is Step.add:
            self._results.append(self._results.format.line(values, {}))
        else:
            self._plan.set_replacement(planned.file_id, values)
            self._unsaved += 1
            if self._unsaved >= self._most_unsaved:
                self._rewrite()
        self._tally.decisions[result["decision"]] += 1

    def _rewrite(self) -> None:
        self._unsaved = 0
        self._results.rewrite(self._rewritten_lines())
        self._plan.forget_rewritten_rows()

    def _rewritten_lines(self) -> Iterator[bytes]:
        for row in self._results.rows():
            values = self._plan.values_after_rewrite(row)
            if values is not None:
                yield self._results.format.line(values, row.notes)
