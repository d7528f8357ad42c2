"""The `evaluate` verb."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from morphscan.cli.options import Device, DeviceOption, MatcherOption, SplitOption, WorkersOption
from morphscan.workers import TIME_LIMIT


class ReadAs(StrEnum):
    photos = "photos"
    scores = "scores"


def evaluate(
    data: Annotated[Path, Argument(help="A manifest, a known folder layout, or a CSV file of scores.")],
    output: Annotated[Path, Option(help="The folder for report.html, metrics.json, scores.csv, plots and tables.")],
    model: Annotated[
        list[str] | None,
        Option(help="A name, a folder or `module:function`; repeat it to compare.", show_default="default"),
    ] = None,
    protocols: Annotated[
        str | None, Option(help="Names with commas between, or `all`.", show_default="published,matched")
    ] = None,
    split: SplitOption = None,
    export: Annotated[
        Path | None, Option(help="Also write the treated photos and a manifest to this new folder: real faces.")
    ] = None,
    scores: Annotated[list[Path] | None, Option(help="Another detector's score file, to join the report.")] = None,
    matcher: MatcherOption = None,
    match_scores: Annotated[list[Path] | None, Option(help="Another face matcher's score file.")] = None,
    match_distance: Annotated[
        float | None, Option(help="The largest distance at which the first matcher accepts a morph.")
    ] = None,
    false_match_rate: Annotated[
        float | None, Option(help="Or set that threshold at this rate on impostor pairs.", show_default="0.001")
    ] = None,
    intervals: Annotated[bool, Option(help="Resample people for 95% intervals.")] = True,
    gallery: Annotated[int, Option(min=0, help="Show this many of the worst errors of each class: real faces.")] = 0,
    lower_is_morph: Annotated[bool, Option("--lower-is-morph", help="The score file gives morphs low scores.")] = False,
    read_as: Annotated[ReadAs | None, Option(help="For a table that both lists photos and has scores.")] = None,
    workers: WorkersOption = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="For a photo under each treatment and model. A slower one is too_slow.")
    ] = TIME_LIMIT,
    device: DeviceOption = Device.cpu,
) -> None:
    """Measure error rates on labelled photos, or on another detector's scores."""
    from morphscan.evaluation import run
    from morphscan.workers import usable_cores

    metrics = run.evaluate(
        data,
        output,
        models=model or (),
        protocols=protocols,
        split=split,
        draws=run.DRAWS if intervals else 0,
        gallery=gallery,
        lower_is_morph=lower_is_morph,
        workers=workers or usable_cores(),
        device=device.value,
        time_limit=time_limit,
        read_as=read_as.value if read_as else None,
        export=export,
        scores=scores or (),
        matcher=matcher,
        match_scores=match_scores or (),
        match_distance=match_distance,
        false_match_rate=false_match_rate,
    )
    show_summary(metrics, output)


def show_summary(metrics: dict[str, Any], output: Path) -> None:
    """Print a line for each protocol and detector of `metrics`, any warnings, and where the report is."""
    from morphscan.display import say
    from morphscan.evaluation.report import gathered_warnings
    from morphscan.evaluation.summary import summary_lines

    print(*summary_lines(metrics), sep="\n")
    for warning in gathered_warnings(metrics):
        say(f"Warning: {warning}")
    say(f"Wrote {output / 'report.html'}")
