"""What the OpenAPI description adds to the one result type."""

from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from morphscan.screening.result import ResultDict

# Far more than any application number needs.
MOST_ID_BYTES = 1024
_STATUSES = {
    400: "The form is malformed, or does not hold exactly one photo.",
    401: "The API key is missing or wrong.",
    403: "The Host is not allowed, or the Origin is another site's.",
    408: "The upload was too slow.",
    413: "The upload is too large.",
    415: "The body is not multipart/form-data.",
    422: "A field is unknown, a value is bad, or there is a reference and the service has no matcher.",
    503: "The queue is full, or no worker answered. Wait for Retry-After, and try again.",
}
_FIELDS: dict[str, dict[str, Any]] = {
    "photo": {"format": "binary", "description": "The photo, or a PDF, ZIP or ANSI/NIST file that holds one."},
    "reference": {"format": "binary", "description": "A photo that is trusted to show the applicant."},
    "id": {"maxLength": MOST_ID_BYTES, "description": "Your own text. It comes back unchanged, and is not logged."},
}


class Photo(TypedDict):
    """The decoded photo."""

    url: Annotated[str, Field(description="A reduced copy, as a JPEG data URL.")]
    width: Annotated[int, Field(description="Of the original.")]
    height: Annotated[int, Field(description="Of the original.")]


class CheckResult(ResultDict):
    """The result for one photo. `photo` and `heatmap` come only with heatmap=true."""

    photo: NotRequired[Photo | None]
    heatmap: NotRequired[Annotated[str | None, Field(description="A transparent PNG data URL to lay over the photo.")]]


class Problem(TypedDict):
    """Why a request was refused."""

    detail: str


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe the error answers with these statuses, for a route's `responses`."""
    return {status: {"model": Problem, "description": _STATUSES[status]} for status in statuses}


def form_body() -> dict[str, Any]:
    """Describe the form of `/v1/check`, for the route's `openapi_extra`. FastAPI does not see it being read."""
    schema = {
        "type": "object",
        "required": ["photo"],
        "properties": {name: {"type": "string", **field} for name, field in _FIELDS.items()},
        "additionalProperties": False,
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}
