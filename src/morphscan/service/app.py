"""The routes of `morphscan serve`."""

import hashlib
import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.screening.checking import refused
from morphscan.screening.measure import Case
from morphscan.service.answers import check_upload, to_answer
from morphscan.service.api_docs import render_api_docs
from morphscan.service.capacity import Capacity
from morphscan.service.meters import Meters
from morphscan.service.pool import Workers
from morphscan.service.schema import CheckResult, form_body, problems
from morphscan.service.site import create_site
from morphscan.service.upload import Form, admitted_form, caller_id
from morphscan.service.views import build_view


def create_app(workers: Workers, capacity: Capacity, needs_key: bool) -> FastAPI:
    """Return the service: `workers` screen the uploads that `capacity` admits.

    `needs_key` only puts the key in the description. It is `Guard` that checks it.
    """
    app = create_site(workers, "uploading")
    meters = Meters(capacity)
    folder = workers.model.folder
    api = APIRouter(
        dependencies=[Depends(HTTPBearer(auto_error=False))] if needs_key else [], responses=problems(401, 403)
    )

    @api.post("/v1/check", responses=problems(400, 408, 413, 415, 422, 503), openapi_extra=form_body())
    async def check(
        request: Request,
        heatmap: Annotated[bool, Query(description="Also return the decoded photo and its heat map.")] = False,
    ) -> CheckResult:
        """Screen one photo, alone or against a reference. A photo that cannot be assessed is a normal result."""
        start = time.perf_counter()
        try:
            async with admitted_form(request, capacity, ["photo"], ["reference", "id"]) as form:
                result = await _check_form(workers, form, heatmap)
        except HTTPException as refusal:
            meters.refused.labels(refusal.status_code).inc()
            raise
        meters.record(result, time.perf_counter() - start)
        request.state.decision, request.state.reason = result["decision"], result["reason"]
        return result

    @api.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model's name, hash and card."""
        return folder.description

    @api.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(meters.registry), media_type=CONTENT_TYPE_LATEST)

    # The next two routes are the page's own, and change with it.
    @api.get("/v1/page", include_in_schema=False)
    async def page_settings() -> JSONResponse:
        return JSONResponse({"model": folder.identity, "can_compare": workers.model.matcher is not None})

    @api.post("/v1/view", include_in_schema=False)
    async def view(request: Request) -> JSONResponse:
        async with admitted_form(request, capacity, ["photo"], ["reference"]) as form:
            reference = form["reference"].data if "reference" in form else None
            return JSONResponse(await workers.run(build_view, form["photo"].data, reference))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(render_api_docs(app.openapi()))

    app.include_router(api)
    return app


async def _check_form(workers: Workers, form: Form, with_pictures: bool) -> CheckResult:
    photo, reference = form["photo"], form.get("reference")
    if reference:
        try:
            workers.model.require_comparison()
        except MorphscanError as error:
            raise HTTPException(422, f"This service was started without a matcher. {error}") from None
    case = Case(photo.data, reference.data if reference else None, caller_id(form))
    try:
        result = await workers.run(check_upload, case, with_pictures)
    except NotAssessed as too_slow:
        hashes = [hashlib.sha256(upload.data).hexdigest() for upload in (photo, reference) if upload]
        result = to_answer(refused(workers.model, case, too_slow, *hashes), None, with_pictures)
    result["path"] = photo.name
    if reference and result["comparison"]:
        result["comparison"]["reference"] = reference.name
    return result
