"""The `morph` verb."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morphscan.cli.options import SplitOption
from morphscan.errors import MorphscanError, require_extra
from morphscan.workers import TIME_LIMIT

if TYPE_CHECKING:
    from morphscan.synthesis.morphs import Maker

_METHODS = (
    "whole_frame, spliced, relit, seamless, retouched, poisson, skin_only, self_blend, generated, or redrawn (which "
    "needs the train extra). A folder takes several, or all, which leaves out redrawn."
)


def morph(
    photos: Annotated[list[Path], Argument(help="Two photos; or one folder or manifest, to pair look-alikes.")],
    output: Annotated[Path, Option(help="A .png or .jpg for a pair; a new folder otherwise.")],
    method: Annotated[list[str] | None, Option(help=_METHODS, show_default="spliced")] = None,
    share: Annotated[float, Option(min=0, max=1, help="How much of the second face goes in.")] = 0.5,
    count: Annotated[
        int | None, Option(min=1, help="The most morphs to make.", show_default="one for each photo and method")
    ] = None,
    references: Annotated[
        bool, Option("--references", help="Morph one photo of each person; list their others in pairs.csv.")
    ] = False,
    min_eye_distance: Annotated[float, Option(min=0, help="Leave out a folder's smaller faces, in pixels.")] = 0,
    split: SplitOption = None,
    seed: Annotated[int, Option(min=0, help="Varies the details, and which pairs are taken.")] = 0,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="A photo that takes longer to decode is not used.")
    ] = TIME_LIMIT,
) -> None:
    """Make morphs, to test your own pipeline."""
    from morphscan.datasets.layouts import read_genuine
    from morphscan.display import say
    from morphscan.models.folder import open_folder, require_vacant
    from morphscan.models.model import load_locator
    from morphscan.synthesis.making import known_methods, morph_folder, morph_pair
    from morphscan.synthesis.morphs import METHODS

    if math.isnan(share):  # It passes any check of a range.
        raise MorphscanError("--share must be a number from 0 to 1.")
    methods = [(name, METHODS.get(name) or _redrawn()) for name in known_methods(method or ["spliced"])]
    locator = load_locator(open_folder("default").path)
    if len(photos) == 2:
        if len(methods) > 1 or count or references or min_eye_distance or split:
            raise MorphscanError(
                "Two photos make one morph. Several methods, --count, --references, --min-eye-distance and --split "
                "are for a folder or a manifest."
            )
        _, make = methods[0]
        morph_pair(photos[0], photos[1], output, locator, make, share, seed, time_limit)
        say(f"Wrote {output}")
        return
    if len(photos) > 2 or (photos[0].is_file() and photos[0].suffix.lower() not in (".csv", ".zip")):
        raise MorphscanError("Give two photos, or one folder or manifest.")
    require_vacant(output)
    made = morph_folder(
        read_genuine(photos[0], split),
        output,
        locator,
        methods,
        share,
        seed,
        count,
        references=references,
        min_eye_distance=min_eye_distance,
        time_limit=time_limit,
    )
    say(f"Wrote {made} morphs, their parents and {'pairs.csv' if references else 'manifest.csv'} to {output}")


def _redrawn() -> "Maker":
    require_extra("train")
    from morphscan.detectors.generator import Generator
    from morphscan.faces.crop import Crop
    from morphscan.synthesis.morphs import redrawn

    # The whole head, at a size that the generator draws in seconds.
    return redrawn(Generator(), Crop(size=384, width=4.2, drop=0.1))
