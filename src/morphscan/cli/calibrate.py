from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morphscan.cli.options import Device, DeviceOption, ModelOption, SplitOption, WorkersOption


def calibrate(
    genuine: Annotated[Path, Argument(help="A folder or manifest of genuine photos like those you will screen.")],
    output: Annotated[Path, Option(help="The model folder to write.")],
    false_alarms: Annotated[float, Option(help="The share of genuine photos that may be decided `morph`.")] = 0.01,
    model: ModelOption = "default",
    split: SplitOption = None,
    workers: WorkersOption = None,
    device: DeviceOption = Device.cpu,
) -> None:
    """Set a model's thresholds from your own genuine photos."""
    from morphscan.display import printable
    from morphscan.screening import calibration
    from morphscan.workers import usable_cores

    done = calibration.calibrate(
        genuine,
        output,
        false_alarms=false_alarms,
        model=model,
        split=split,
        workers=workers or usable_cores(),
        device=device.value,
    )
    refused = ", ".join(f"{count} {reason}" for reason, count in done.not_assessed.items()) or "none"
    print(f"Used {done.thresholds.morph.photos} photos. Repeats: {done.repeats}. Not assessed: {refused}.")
    for name, threshold in done.thresholds:
        print(
            f"{name:6} from {threshold.score:.4f}: at most {100 * threshold.false_alarms:g}% false alarms, "
            f"with 95% confidence ({threshold.flagged} of these photos)"
        )
    print("Highest scores. A morph among them would raise the thresholds, so look at them:")
    for path, score in done.highest:
        print(f"  {score:.4f}  {printable(path)}")
    print(f"Use it with: morphscan check --model {printable(str(output))} PHOTOS")
