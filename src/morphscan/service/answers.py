"""The workers' side of `/v1/check`. It is apart from the routes, so that workers do not import the web framework."""

from PIL import Image

from morphscan.photos.encode import data_url
from morphscan.screening.checking import examine_case
from morphscan.screening.measure import Case
from morphscan.screening.model_reference import ModelReference, load_matcher, load_model
from morphscan.screening.picture import photo_layer, preview
from morphscan.screening.result import Result
from morphscan.service.schema import CheckResult


def load(model: ModelReference) -> None:
    """Load `model` and its matcher, if it has one. Raises `MorphscanError` if either is unfit."""
    load_model(model)
    if model.matcher:
        load_matcher(model)


def check_upload(model: ModelReference, case: Case, with_pictures: bool) -> CheckResult:
    """Screen `case` with `model`, in a worker. `with_pictures` adds the photo and its heat map."""
    result, image = examine_case(model, case)
    return to_answer(result, image, with_pictures)


def to_answer(result: Result, image: Image.Image | None, with_pictures: bool) -> CheckResult:
    """Return `result` as the service sends it. `image` is the photo that it speaks of, if that was decoded."""
    answer = CheckResult(**result.to_dict())
    if not with_pictures:
        return answer
    answer["photo"] = answer["heatmap"] = None
    if image:
        answer["photo"] = {"url": data_url(preview(image), "jpeg"), "width": image.width, "height": image.height}
    if image and result.frame:
        answer["heatmap"] = data_url(photo_layer(result, image.size), "png")
    return answer
