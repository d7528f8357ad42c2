from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morphscan.cli.options import Device, DeviceOption, Precision, PrecisionOption
from morphscan.errors import require_extra

Genuine = Annotated[Path, Argument(help="A folder or CSV manifest of genuine photos.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one value of the preset, in TOML.")
]
Examples = Annotated[
    int | None, Option(min=1, help="How many examples each detector sees.", show_default="the preset's")
]
Loaders = Annotated[int, Option(min=0, help="Processes that prepare examples.")]
CacheFolder = Annotated[Path | None, Option(help="Keep cut-out faces and features here, for later runs.")]
RetinaFace = Annotated[Path | None, Option(help="RetinaFace's MobileNet-0.25 weights, for a preset that uses it.")]
Morphs = Annotated[Path | None, Option(help="Labelled morphs, for the presets that can learn from them.")]


def train(
    genuine: Genuine,
    output: Annotated[Path, Option(help="The model folder to write. The same command resumes it.")],
    preset: Annotated[str | None, Option(help="A shipped preset, or a TOML file.", show_default="default")] = None,
    start: Annotated[str | None, Option("--from", metavar="MODEL", help="Adapt this trained model.")] = None,
    changes: Changes = None,
    examples: Examples = None,
    accumulate: Annotated[int | None, Option(min=1, help="Split each batch into this many passes.")] = None,
    device: DeviceOption = Device.cpu,
    precision: PrecisionOption = Precision.no,
    workers: Loaders = 0,
    cache: CacheFolder = None,
    retinaface: RetinaFace = None,
    landmarks: Annotated[Path | None, Option(help="A landmarks.onnx from `train-landmarks`.")] = None,
    morphs: Morphs = None,
) -> None:
    """Train a model: detectors, fusion, thresholds and export."""
    with _training():
        from morphscan.display import say
        from morphscan.models.folder import open_folder
        from morphscan.training import pipeline
        from morphscan.training.loop import Hardware
        from morphscan.training.preset_files import choose_preset

        folder = open_folder(start) if start else None
        chosen = choose_preset(preset, changes or (), folder, output)
        chosen = chosen.scheduled(examples=examples, accumulate=accumulate)
        hardware = Hardware.start(device.value, precision.value, workers)
        pipeline.train(
            genuine,
            output,
            chosen,
            hardware,
            start=folder,
            cache=cache,
            retinaface=retinaface,
            landmarks=landmarks,
            morphs=morphs,
        )
        if hardware.accelerator.is_main_process:
            say(f"Done. Use it with: morphscan check --model {output} PHOTOS")


def train_landmarks(
    genuine: Annotated[Path, Argument(help="A manifest, or its folder, with `train` and `calibration` splits.")],
    labels: Annotated[Path, Option(help="An .npz of `path` and MediaPipe Face Mesh `points`.")],
    output: Annotated[Path, Option(help="The folder for landmarks.onnx and its checkpoint.")],
    examples: Annotated[int, Option(min=1, help="How many examples the network sees.")] = 48_000,
    device: DeviceOption = Device.cpu,
    workers: Loaders = 0,
) -> None:
    """Train the landmark model, and measure it."""
    with _training():
        from morphscan.training import landmarks
        from morphscan.training.loop import Hardware

        quality = landmarks.train_landmarks(
            genuine, labels, output, examples, Hardware.start(device.value, workers=workers)
        )
        print(f"Faces found: {quality.found} of {quality.photos}. Mean error: {quality.error:.2%} of the eye distance.")


@contextmanager
def _training() -> Iterator[None]:
    from morphscan.display import say

    require_extra("train")
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. Run the same command to resume.")
        raise
