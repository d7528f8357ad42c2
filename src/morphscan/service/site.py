"""What `serve` and `review` share: the page's files, the probes, and the form of an error."""

from pathlib import Path
from typing import Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from morphscan import __version__
from morphscan.errors import NotAssessed
from morphscan.service.capacity import busy
from morphscan.service.pool import Workers
from morphscan.service.schema import problems

_PAGE = Path(__file__).parent / "page"
# Not asked of the system: Windows can map .js to plain text, and a browser then refuses to run it.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


def create_site(workers: Workers, mode: Literal["uploading", "reviewing"]) -> FastAPI:
    """Return an app that serves the examiner's page in `mode`, and says whether `workers` can answer."""
    # FastAPI's own documentation pages would load scripts from outside.
    app = FastAPI(title="morphscan", version=__version__, docs_url=None, redoc_url=None)
    html = (_PAGE / "index.html").read_text("utf-8").replace('<body class="uploading">', f'<body class="{mode}">')
    files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Liveness: 200 while the service runs, also under load."""
        return {"status": "ok"}

    @app.get("/readyz", responses=problems(503))
    async def readiness() -> dict[str, str]:
        """Readiness: 200 if a worker answers within three seconds."""
        if not await workers.can_answer():
            raise busy("No worker is answering.")
        return {"status": "ready"}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html)

    @app.get("/page/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], media_type=_MEDIA_TYPES[Path(name).suffix])

    # FastAPI's own answer holds a list, where every other error has a plain message.
    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)

    @app.exception_handler(NotAssessed)
    async def too_slow_to_show(_request: Request, refusal: NotAssessed) -> JSONResponse:
        return JSONResponse({"detail": refusal.message}, 422)

    return app
