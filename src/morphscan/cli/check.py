import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from morphscan.cli.options import Device, DeviceOption, ModelOption, WorkersOption
from morphscan.errors import MorphscanError, require_extra

_STYLES = {"bona_fide": "green", "review": "yellow", "morph": "bold red", "not_assessed": "magenta"}


def check(
    paths: Annotated[list[str], Argument(help="Photos, and folders to search.")],
    model: ModelOption = "default",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    output: Annotated[Path | None, Option(help="A .csv or .jsonl file to write. The same command resumes it.")] = None,
    heatmaps: Annotated[Path | None, Option(help="A folder for pictures of the evidence. They show the faces.")] = None,
    workers: WorkersOption = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    device: DeviceOption = Device.cpu,
) -> None:
    """Screen photos for morphs.

    Exit codes: 0 every photo is bona fide; 1 something was flagged; 2 usage or set-up error; 3 nothing was
    flagged, but something was not assessed.
    """
    from morphscan.display import say
    from morphscan.models.folder import open_folder
    from morphscan.photos.find import PhotoWalk
    from morphscan.screening.gallery import Engine, Tally, screen_into
    from morphscan.screening.job import CheckJob
    from morphscan.screening.results_file import ResultsFile
    from morphscan.screening.screener import Ticket
    from morphscan.workers import usable_cores

    if as_json and output:
        raise MorphscanError("--json prints results and --output stores them. For JSON in a file, name it .jsonl.")
    walk = PhotoWalk(paths, leave_out=heatmaps)
    walk.require_any_path()
    job = CheckJob(Ticket(open_folder(model), device.value), heatmaps)
    engine: Engine = partial(job.run, workers=workers or usable_cores())
    if ray:
        require_extra("ray")
        from morphscan.screening.cluster import run_on_ray

        engine = partial(run_on_ray, ray, job)
    if output:
        tally = screen_into(ResultsFile(output, job.ticket.folder.hash), walk, engine)
    else:
        tally = Tally(show(engine(walk), as_json))
    decisions = tally.decisions
    skipped = f" Skipped {walk.skipped} other file{'s' * (walk.skipped > 1)}." if walk.skipped else ""
    if not decisions:
        raise MorphscanError(f"No photos found.{skipped}")
    resumed = f" {tally.resumed} came from an earlier run." if tally.resumed else ""
    counts = ", ".join(f"{decisions[name]} {name}" for name in _STYLES if decisions[name])
    say(f"{decisions.total()} photo{'s' * (decisions.total() > 1)}: {counts}.{resumed}{skipped}")
    raise Exit(1 if decisions["morph"] or decisions["review"] else 3 if decisions["not_assessed"] else 0)


def show(rows: Iterable[dict[str, Any]], as_json: bool) -> Counter[str]:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=sys.stdout, soft_wrap=True)
    decisions: Counter[str] = Counter()
    with redirect_stdout(sys.stderr):  # Ray prints its own notices, which would land among the results.
        for row in rows:
            if as_json:
                print(json.dumps(row), file=console.file, flush=True)
            else:
                if not decisions:
                    console.print(Text(f"{'DECISION':13} {'SCORE':6} PHOTO", "bold"))
                console.print(Text.assemble((f"{row['decision']:13}", _STYLES[row["decision"]]), _details(row)))
            decisions[row["decision"]] += 1
    return decisions


def _details(row: dict[str, Any]) -> str:
    from morphscan.display import printable

    score = "-" if row["score"] is None else f"{row['score']:.3f}"
    remark = ": ".join(filter(None, (row["reason"], row["message"])))
    return printable(f" {score:6} {row['path']}" + (remark and f"  ({remark})"))
