"""The shapes in the OpenAPI description."""

from typing import Any

from pydantic import BaseModel, Field

from morphscan.errors import Reason
from morphscan.screening.result import Decision


class Face(BaseModel):
    box: list[int] = Field(description="Left, top, right and bottom, in the upright photo's pixels.")
    eye_distance: float


class Photo(BaseModel):
    url: str = Field(description="The decoded photo, reduced, as a JPEG data URL.")
    width: int
    height: int


class CheckResult(BaseModel):
    path: str | None = Field(description="The upload's file name.")
    decision: Decision
    reason: Reason | None
    message: str | None
    score: float | None = Field(description="0 to 1, higher is more like a morph. Not a probability.")
    thresholds: dict[str, float]
    detectors: dict[str, float]
    face: Face | None
    model: dict[str, str]
    photo: Photo | None = Field(None, description="Only with heatmap=true.")
    heatmap: str | None = Field(None, description="Only with heatmap=true: a PNG data URL to lay over the photo.")


class Problem(BaseModel):
    detail: str


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem} for status in statuses}


UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["photo"],
                    "properties": {"photo": {"type": "string", "format": "binary"}},
                }
            }
        },
    }
}
