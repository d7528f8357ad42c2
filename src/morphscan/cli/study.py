"""The `study` verb."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morphscan.cli.evaluate import show_summary
from morphscan.cli.options import Device, DeviceOption, Precision, PrecisionOption
from morphscan.cli.train import CacheFolder, Changes, Examples, Genuine, Loaders, Morphs, RetinaFace, _training


def study(
    genuine: Genuine,
    tests: Annotated[list[Path], Argument(help="One or more labelled data sets to measure on.")],
    output: Annotated[Path, Option(help="The folder for models and reports. The same command resumes it.")],
    preset: Annotated[str, Option(help="The two-branch preset to take apart: mad-ddpm or paper.")] = "mad-ddpm",
    changes: Changes = None,
    examples: Examples = None,
    device: DeviceOption = Device.cpu,
    precision: PrecisionOption = Precision.no,
    workers: Loaders = 0,
    cache: CacheFolder = None,
    retinaface: RetinaFace = None,
    morphs: Morphs = None,
) -> None:
    """Train and measure the rows of the paper's tables II to IV."""
    with _training():
        from morphscan.study.run import run_study
        from morphscan.training.loop import Hardware
        from morphscan.training.preset_files import load_preset

        hardware = Hardware.start(device.value, precision.value, workers)
        base = load_preset(preset, changes or ())
        reports = run_study(
            genuine,
            tests,
            output,
            base,
            hardware,
            examples,
            cache=cache,
            retinaface=retinaface,
            morphs=morphs,
        )
        for folder, metrics in reports.items():
            show_summary(metrics, folder)
