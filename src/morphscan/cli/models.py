import json
from typing import Annotated

from typer import Argument, Option


def models(
    names: Annotated[list[str] | None, Argument(help="Names or folders.", show_default="the shipped models")] = None,
    as_json: Annotated[bool, Option("--json", help="Print each whole card, one a line.")] = False,
) -> None:
    """List models, and verify their files."""
    from morphscan.display import printable
    from morphscan.models.folder import open_folder, shipped_names

    for folder in map(open_folder, names or shipped_names()):
        card = folder.card
        if as_json:
            print(json.dumps(folder.description))
            continue
        light = card.finder == "dlib" and all(detector.spec.has_graph for detector in card.detectors.values())
        print(f"{printable(card.name)}  {folder.hash}")
        print(f"  detectors   {', '.join(card.detectors)}")
        print(f"  needs       {'the base install' if light else 'the train extra'}")
        print(f"  faces       from {card.min_eye_distance:.0f} px between the eyes")
        for name, threshold in card.thresholds:
            basis = f"{threshold.false_alarms:.1%} false alarms, set on {threshold.photos} photos"
            print(f"  {name:11} from {threshold.score:.4f} ({basis})")
