"""The `check` command. Heavy imports wait until a worker has been started, so that the two load side by side."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from morphscan.cli.options import AnyDeviceOption, MatcherOption, ModelOption, WorkersOption
from morphscan.errors import MorphscanError, require_extra
from morphscan.workers import TIME_LIMIT, WORTH_A_WORKER, Pool, require_positive, usable_cores, workers_worth_starting

if TYPE_CHECKING:
    from morphscan.screening.case_list import FileCase


def check(
    paths: Annotated[
        list[str] | None, Argument(help="Photos, and folders and ZIP archives to search.", show_default=False)
    ] = None,
    case_list: Annotated[
        Path | None,
        Option("--list", metavar="FILE.csv", help="A list with the column path, and optionally id and reference."),
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="PHOTO", help="A trusted photo of the applicant, to compare the photo with.")
    ] = None,
    matcher: MatcherOption = None,
    model: ModelOption = "default",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    output: Annotated[Path | None, Option(help="A .csv or .jsonl file to write. The same command resumes it.")] = None,
    heatmaps: Annotated[Path | None, Option(help="A folder for pictures of the evidence. They show the faces.")] = None,
    workers: WorkersOption = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="A photo that takes longer is not assessed: too_slow.")
    ] = TIME_LIMIT,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    device: AnyDeviceOption = "cpu",
) -> None:
    """Screen photos for morphs.

    Exit codes: 0 every photo is bona fide; 1 something was flagged; 2 usage or set-up error; 3 nothing was
    flagged, but something was not assessed.
    """
    from morphscan.screening.case_list import CaseList, NamedPhotos

    _require_options_that_agree(paths, case_list, reference, as_json, output)
    require_positive(workers or 1, time_limit)
    if ray:
        require_extra("ray")
    cases = CaseList(case_list) if case_list else NamedPhotos(paths or [], reference, leave_out=heatmaps)
    load = _loader(model, device, matcher, cases.has_references)
    with _pool_for(cases, workers or usable_cores(), load, time_limit) as pool:
        if not ray:
            pool.start_one()  # It loads the model while this process imports the rest.

        from morphscan.cli.check_output import exit_code, print_results, print_summary
        from morphscan.screening.batch import Engine, Tally, screen_into
        from morphscan.screening.cluster import run_on_ray
        from morphscan.screening.job import CheckJob
        from morphscan.screening.model_reference import open_model
        from morphscan.screening.results_file import ResultsFile

        job = CheckJob(open_model(model, device, matcher), cases.has_references, heatmaps)
        matcher_hash = job.model.require_comparison()[0].hash if job.compares else None
        engine: Engine = partial(run_on_ray, ray, job, time_limit) if ray else partial(job.run, pool)
        if output:
            results = ResultsFile(output, job.model.folder.hash, matcher_hash)
            tally = screen_into(results, cases, engine, job.lacks_picture)
        else:
            tally = Tally(print_results((result for _, result in engine(enumerate(cases))), as_json))
    print_summary(tally, cases)
    raise Exit(exit_code(tally))


def _require_options_that_agree(
    paths: list[str] | None, case_list: Path | None, reference: str | None, as_json: bool, output: Path | None
) -> None:
    if not paths and not case_list:
        raise MorphscanError("Name the photos or folders to check, or a list of them with --list.")
    if paths and case_list:
        raise MorphscanError("Name either photos or a --list, not both.")
    if case_list and reference is not None:
        raise MorphscanError("With --list, put each photo's reference in the list's column 'reference'.")
    if as_json and output:
        raise MorphscanError("--json prints results and --output stores them. For JSON in a file, name it .jsonl.")
    if case_list and output and output.exists() and os.path.samefile(case_list, output):
        raise MorphscanError(f"{output} is the list itself. Choose another --output.")


@contextmanager
def _pool_for(cases: Iterable["FileCase"], workers: int, load: Callable[[], None], time_limit: float) -> Iterator[Pool]:
    count = sum(1 for _ in islice(cases, WORTH_A_WORKER * workers))
    pool = Pool(workers_worth_starting(count), load, time_limit)
    try:
        yield pool
    finally:
        pool.close(exiting=True)


def _loader(model: str, device: str, matcher: Path | None, compares: bool) -> Callable[[], None]:
    """An inner function travels to a worker by value, so the worker need not import the command line."""

    def load() -> None:
        from morphscan.matching.file import find_matcher
        from morphscan.screening.job import CheckJob
        from morphscan.screening.model_reference import ModelReference, load_by_name

        folder = load_by_name(model, device)
        CheckJob(ModelReference(folder, device, find_matcher(matcher) if compares else None), compares).load()

    return load
