from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morphscan.cli.options import SplitOption
from morphscan.errors import MorphscanError, require_extra

if TYPE_CHECKING:
    from morphscan.synthesis.morphs import Maker

_METHODS = (
    "whole_frame, spliced, relit, seamless, retouched, poisson, self_blend, generated, or redrawn (which needs the "
    "train extra). A folder takes several, or all, which leaves out redrawn."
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
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Make morphs, to test your own pipeline."""
    from morphscan.datasets.layouts import read_genuine
    from morphscan.display import say
    from morphscan.models.folder import open_folder, require_vacant
    from morphscan.models.model import load_locator
    from morphscan.synthesis.making import known_methods, morph_folder, morph_pair
    from morphscan.synthesis.morphs import METHODS

    methods = [(name, METHODS.get(name) or _redrawn()) for name in known_methods(method or ["spliced"])]
    locator = load_locator(open_folder("default").path)
    if len(photos) == 2 and len(methods) == 1 and not references:
        morph_pair(photos[0], photos[1], output, locator, methods[0][1], share, seed)
        say(f"Wrote {output}")
    elif len(photos) == 1 and (photos[0].is_dir() or photos[0].suffix.lower() == ".csv"):
        require_vacant(output)
        entries = read_genuine(photos[0], split)
        made = morph_folder(
            entries,
            output,
            locator,
            methods,
            share,
            seed,
            count,
            references=references,
            min_eye_distance=min_eye_distance,
        )
        say(f"Wrote {made} morphs, their parents and {'pairs.csv' if references else 'manifest.csv'} to {output}")
    else:
        raise MorphscanError("Give two photos and one method, or one folder or manifest.")


def _redrawn() -> "Maker":
    require_extra("train")
    from morphscan.detectors.generator import Generator
    from morphscan.faces.crop import Crop
    from morphscan.synthesis.morphs import redrawn

    return redrawn(Generator(), Crop(size=384, width=4.2, drop=0.1))
