"""The routes."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from morphscan.photos.decode import MAX_BYTES
from morphscan.screening.screener import Ticket
from morphscan.service.access import Access, Guard
from morphscan.service.capacity import Capacity
from morphscan.service.meters import Meters
from morphscan.service.pool import Pool
from morphscan.service.schema import UPLOAD, CheckResult, problems
from morphscan.service.upload import read_photo

_PAGE = Path(__file__).parent / "page"
_FORM_OVERHEAD = 65_536


def create_app(ticket: Ticket, access: Access, capacity: Capacity, workers: int) -> FastAPI:
    pool, meters = Pool(ticket, workers), Meters(capacity)
    # The interactive docs would load scripts from outside.
    app = FastAPI(title="morphscan", version=version("morphscan"), lifespan=pool.running, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, access=access)
    # `Guard` checks the key; this only puts it in the description.
    api = APIRouter(
        dependencies=[Depends(HTTPBearer(auto_error=False))] if access.key else [],
        responses=problems(401, 403),
    )

    @api.post(
        "/v1/check",
        response_model=CheckResult,
        response_model_exclude_unset=True,
        responses=problems(400, 408, 413, 415, 422, 503),
        openapi_extra=UPLOAD,
    )
    async def check(request: Request, heatmap: bool = False) -> dict[str, Any]:
        """Screen one photo. A photo that cannot be assessed is a normal result."""
        start = time.perf_counter()
        try:
            with capacity.admit() as claim:
                name, photo = await read_photo(request, min(MAX_BYTES + _FORM_OVERHEAD, capacity.most_bytes), claim)
                row = await pool.check(photo, heatmap)
        except HTTPException as refusal:
            meters.refused.labels(refusal.status_code).inc()
            raise
        meters.record(row, time.perf_counter() - start)
        return row | {"path": name}

    @api.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model's name, hash and card."""
        return ticket.folder.description

    @api.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        return Response(generate_latest(meters.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)

    app.include_router(api)
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app
