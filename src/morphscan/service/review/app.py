"""The routes of `morphscan review`. They are the page's own, and change with it. None of them takes a path."""

import json
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

from morphscan.photos.limits import MAX_BYTES
from morphscan.service.capacity import Capacity
from morphscan.service.pool import Workers
from morphscan.service.review.cases import StoredCase, view_case
from morphscan.service.review.verdicts import Entry, VerdictsFile
from morphscan.service.site import create_site
from morphscan.service.upload import admitted_form

# The page uploads one reference at a time. This leaves room for a few tabs.
_MOST_UPLOADS = 4


@dataclass(frozen=True)
class Review:
    """One sitting: the results file's name, its cases by key, their verdicts, and who decides."""

    name: str
    cases: dict[str, StoredCase]
    verdicts: VerdictsFile
    examiner: str


def create_review_app(review: Review, workers: Workers) -> FastAPI:
    """Return the app that shows `review`, with pictures from `workers`."""
    app = create_site(workers, "reviewing")
    capacity = Capacity(_MOST_UPLOADS, 2 * MAX_BYTES)

    def case_of(key: str) -> StoredCase:
        if key not in review.cases:
            raise HTTPException(404, "The results file has no such case now. Reload the page.")
        return review.cases[key]

    @app.get("/v1/page")
    def page_settings() -> Response:
        # A copy, since another thread may add a verdict meanwhile.
        verdicts = {key: verdict.model_dump() for key, verdict in review.verdicts.latest.copy().items()}
        cases = [
            {"key": key, "result": case.result, "verdict": verdicts.get(key)} for key, case in review.cases.items()
        ]
        sitting = {"name": review.name, "examiner": review.examiner, "verdicts_file": review.verdicts.path.name}
        return _json({"can_compare": workers.model.matcher is not None, "review": sitting | {"cases": cases}})

    @app.get("/v1/review/{key}/view")
    async def view(key: str) -> Response:
        return _json(await workers.run(view_case, case_of(key), None))

    @app.post("/v1/review/{key}/view")
    async def view_with_another_reference(key: str, request: Request) -> Response:
        async with admitted_form(request, capacity, ["reference"], []) as form:
            return _json(await workers.run(view_case, case_of(key), form["reference"].data))

    @app.put("/v1/review/{key}/verdict")
    def record_verdict(key: str, entry: Entry) -> Response:
        entry.examiner = entry.examiner or review.examiner
        try:
            return _json(review.verdicts.add(key, case_of(key).result, entry).model_dump())
        except OSError as error:
            raise HTTPException(507, f"Cannot write {review.verdicts.path.name}: {error.strerror}.") from None

    return app


def _json(content: Any) -> Response:
    """Unlike `JSONResponse`, this escapes to ASCII, and so can carry a file name that is not valid Unicode."""
    return Response(json.dumps(content), media_type="application/json")
