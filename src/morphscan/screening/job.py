"""One case's work in a batch, here or on a cluster."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from morphscan.errors import NotAssessed
from morphscan.files import content_key, replacing
from morphscan.screening.case_list import FileCase
from morphscan.screening.checking import examine_case, refused
from morphscan.screening.measure import Case
from morphscan.screening.model_reference import ModelReference, load_matcher, load_model
from morphscan.screening.result import Result, ResultDict
from morphscan.workers import Pool

# A case and its result keep their number, since a cluster returns results in any order.
NumberedCase = tuple[int, FileCase]
NumberedResult = tuple[int, ResultDict]

# Bytes of a photo's name that its picture keeps. With the hash and a scratch prefix, it stays under the usual 255.
_NAME_BYTES = 180


@dataclass(frozen=True)
class CheckJob:
    """Checks cases in worker processes.

    Attributes:
        model: What screens them.
        compares: Whether any case has a reference, so that the matcher must be loaded.
        heatmaps: A folder for a picture of each assessed photo's evidence, or None.
        base: Where relative paths start. A cluster's workers have working folders of their own.
    """

    model: ModelReference
    compares: bool = False
    heatmaps: Path | None = None
    base: Path = field(default_factory=Path.cwd)

    def run(self, pool: Pool, cases: Iterable[NumberedCase]) -> Iterator[NumberedResult]:
        """Yield each case's result, in order. The workers of `pool` should have loaded the model as `load` does."""
        return pool.map(self.check, cases, self.refuse)

    def load(self) -> None:
        """Load what `check` needs into this process. Raises `MorphscanError` if the model or the matcher is unfit."""
        load_model(self.model)
        if self.compares:
            load_matcher(self.model)

    def check(self, numbered: NumberedCase) -> NumberedResult:
        """Check one case in this process, and save its picture. Raises `OSError` if that cannot be written."""
        number, case = numbered
        reference = None if case.reference is None else self._from_base(case.reference)
        result, image = examine_case(self.model, Case(self._from_base(case.path), reference, case.id))
        if self.heatmaps and image is not None and result.heatmap is not None:
            from morphscan.screening.picture import picture

            with replacing(self._picture_path(self.heatmaps, case)) as scratch:
                picture(image, result).save(scratch, compress_level=1)
        return number, _with_given_paths(result, case)

    def refuse(self, numbered: NumberedCase, refusal: NotAssessed) -> NumberedResult:
        """Return the result of a case whose worker died or ran out of time."""
        number, case = numbered
        return number, refused(self.model, Case(case.path, case.reference, case.id), refusal).to_dict()

    def lacks_picture(self, case: FileCase) -> bool:
        """Return whether pictures are wanted, and this case has none yet."""
        return self.heatmaps is not None and not self._picture_path(self.heatmaps, case).exists()

    def _from_base(self, path: str) -> str:
        return path if self.base == Path.cwd() or "://" in path else os.path.join(self.base, path)

    def _picture_path(self, folder: Path, case: FileCase) -> Path:
        """The photo's name, then a hash that keeps apart photos of one name, and one photo's references."""
        files = [os.path.normpath(self.base / path) for path in (case.path, case.reference) if path is not None]
        name = os.fsencode(os.path.basename(files[0]))[:_NAME_BYTES].decode(errors="ignore")
        return self.base / folder / f"{name}-{content_key(*files)[:12]}.png"


def _with_given_paths(result: Result, case: FileCase) -> ResultDict:
    values = result.to_dict()
    values["path"] = case.path
    if values["comparison"] is not None:
        values["comparison"]["reference"] = case.reference
    return values
