"""The `models` command."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morphscan.text import printable

if TYPE_CHECKING:
    from morphscan.models.calibrated import Thresholds


def models(
    names: Annotated[list[str] | None, Argument(help="Names or folders.", show_default="the shipped models")] = None,
    as_json: Annotated[bool, Option("--json", help="Print each whole card, one a line.")] = False,
) -> None:
    """List models, and verify their files."""
    from morphscan.matching.file import DLIB_SHA256
    from morphscan.models.folder import open_folder, shipped_names

    for folder in map(open_folder, names or shipped_names()):
        card = folder.card
        if as_json:
            print(json.dumps(folder.description))
            continue
        light = card.finder != "retinaface" and all(detector.spec.has_graph for detector in card.detectors.values())
        print(f"{printable(card.name)}  {folder.hash}")
        print(f"  detectors   {', '.join(card.detectors)}")
        print(f"  needs       {'the base install' if light else 'the train extra'}")
        print(f"  faces       from {card.min_eye_distance:.0f} px between the eyes")
        _show_thresholds(card.thresholds, "photos")
        if card.pairs:
            matcher = "dlib" if card.pairs.matcher == DLIB_SHA256 else f"the file with SHA-256 {card.pairs.matcher}"
            print(f"  matcher     {printable(matcher)}. With a reference:")
            _show_thresholds(card.pairs.thresholds, "pairs")


def _show_thresholds(thresholds: "Thresholds", noun: str) -> None:
    for name, threshold in thresholds:
        basis = f"{100 * threshold.false_alarms:g}% false alarms, set on {threshold.photos} {noun}"
        print(f"  {name:11} from {threshold.score:.4f} ({basis})")
