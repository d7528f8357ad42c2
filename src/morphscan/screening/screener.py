"""The library's entry point for screening."""

from collections.abc import Iterable, Iterator

from PIL import Image

from morphscan.matching.file import MatcherName
from morphscan.models.folder import ModelName
from morphscan.models.model import Model
from morphscan.photos.sources import Source
from morphscan.screening.checking import examine_case
from morphscan.screening.isolated import check_in_workers
from morphscan.screening.measure import Case
from morphscan.screening.model_reference import load_matcher, open_model
from morphscan.screening.result import Result
from morphscan.workers import TIME_LIMIT


class Screener:
    """Screens photos with one model. Load it once: threads may share it, and a forked process may go on using it.

    Args:
        model: A shipped model's name, or a model folder.
        device: Where the detectors run: `cpu`, `cuda`, `cuda:N` or `mps`.
        matcher: The face matcher's file, for comparisons. With None, the one that `MORPHSCAN_MATCHER` names, if any.

    Raises:
        MorphscanError: The model or the matcher is unfit, the model has no thresholds for `matcher`, or the device
            cannot be used.
    """

    def __init__(self, model: ModelName = "default", device: str = "cpu", matcher: MatcherName | None = None) -> None:
        self.model_reference = open_model(model, device, matcher)
        self.model = Model(self.model_reference.folder, device)
        self.card = self.model.card
        self.locator = self.model.locator
        if matcher:
            load_matcher(self.model_reference)

    def check(self, photo: Source, reference: Source | None = None, id: str | None = None) -> Result:
        """Screen one photo, in this process and with no time limit.

        Args:
            photo: A path, bytes, a binary stream, a PIL image or an RGB array.
            reference: A photo that is trusted to show the applicant, in any of the same forms.
            id: Your own text, which comes back unchanged in the result.

        Returns:
            The result. A bad photo gives one that is `not_assessed`.

        Raises:
            MorphscanError: There is a reference, but no matcher that the model has thresholds for.
        """
        return self.examine(photo, reference, id)[0]

    def examine(
        self, photo: Source, reference: Source | None = None, id: str | None = None
    ) -> tuple[Result, Image.Image | None]:
        """As `check`, and also return the upright photo that the result speaks of, if it could be decoded."""
        return examine_case(self.model_reference, Case(photo, reference, id), self.model)

    def check_many(
        self, photos: Iterable[Source | Case], workers: int = 1, time_limit: float | None = TIME_LIMIT
    ) -> Iterator[Result]:
        """Screen photos in worker processes, so that one that crashes or stalls its worker fails alone.

        Each call starts its own workers, so pass many photos at once. It needs no `__main__` guard.

        Args:
            photos: Photos in any form that `check` takes, or `Case`s, which add a reference or an id.
            workers: The most processes to run. With more than one, `photos` is read ahead of the results.
            time_limit: Seconds after which a photo is `not_assessed`, as `too_slow`. None means no limit.

        Returns:
            The results, in the order of `photos`.

        Raises:
            MorphscanError: `photos` is one photo, a number is not positive, or as for `check`.
        """
        return check_in_workers(self.model_reference, self.model, photos, workers, time_limit)
