from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from morphscan.cli.options import Device, DeviceOption, SplitOption, WorkersOption


def evaluate(
    data: Annotated[Path, Argument(help="A manifest, a known folder layout, or a CSV file of scores.")],
    output: Annotated[Path, Option(help="The folder for report.html, metrics.json and scores.csv.")],
    model: Annotated[
        list[str] | None, Option(help="A name or folder; repeat it to compare.", show_default="default")
    ] = None,
    protocols: Annotated[
        str | None, Option(help="Names with commas between, or `all`.", show_default="published,matched")
    ] = None,
    split: SplitOption = None,
    intervals: Annotated[bool, Option(help="Resample people for 95% intervals.")] = True,
    gallery: Annotated[int, Option(min=0, help="Show this many of the worst errors of each class: real faces.")] = 0,
    lower_is_morph: Annotated[bool, Option("--lower-is-morph", help="The score file gives morphs low scores.")] = False,
    workers: WorkersOption = None,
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
    )
    show_summary(metrics, output)


def show_summary(metrics: dict[str, Any], output: Path) -> None:
    from morphscan.display import printable, say

    print(f"{'PROTOCOL':12} {'MEAN EER':>8} {'FALSE ALARMS':>13} {'NOT ASSESSED':>14}  DETECTOR")
    for protocol, main in metrics.items():
        for name, figures in {main["model"]: main, **main["others"]}.items():
            eer, alarms = (
                f"{figures['mean'][key]:.2%}" if key in figures["mean"] else "-" for key in ("eer", "bscer_at_morph")
            )
            refused = f"{sum(figures['not_assessed'].values())} of {figures['photos']}"
            print(printable(f"{protocol:12} {eer:>8} {alarms:>13} {refused:>14}  {name}"))
    say(f"Wrote {output / 'report.html'}")
