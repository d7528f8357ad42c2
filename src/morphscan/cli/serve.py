"""The `serve` verb. Each option can also come from the environment, for containers and service managers."""

import sys
from typing import Annotated

from typer import BadParameter, Option

from morphscan.cli.options import MatcherOption
from morphscan.errors import require_extra
from morphscan.workers import TIME_LIMIT

_DEFAULT_PORT = 8000


def _port(given: str | int) -> int:
    text = str(given)
    # Kubernetes sets MORPHSCAN_PORT=tcp://... in every pod beside a Service that is named morphscan.
    if text.startswith("tcp://"):
        return _DEFAULT_PORT
    if not text.isdecimal() or int(text) > 65535:
        raise BadParameter(f"{text!r} is not a number from 0 to 65535.")
    return int(text)


def serve(
    host: Annotated[
        str, Option(envvar="MORPHSCAN_HOST", help="Anything but loopback needs MORPHSCAN_API_KEY in the environment.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="MORPHSCAN_PORT", parser=_port, metavar="PORT", help="0 takes a free one.")
    ] = _DEFAULT_PORT,
    model: Annotated[
        str, Option(envvar="MORPHSCAN_MODEL", help="A shipped model's name, or a model folder.")
    ] = "default",
    matcher: MatcherOption = None,
    workers: Annotated[
        int | None, Option(envvar="MORPHSCAN_WORKERS", min=1, show_default="one a core", help="Worker processes.")
    ] = None,
    time_limit: Annotated[
        float, Option(envvar="MORPHSCAN_TIME_LIMIT", help="Seconds for one photo; a slower one is too_slow.")
    ] = TIME_LIMIT,
    queue: Annotated[
        int, Option(envvar="MORPHSCAN_QUEUE", min=1, help="The most requests held at once; more get 503.")
    ] = 32,
    queue_mb: Annotated[
        int, Option(envvar="MORPHSCAN_QUEUE_MB", min=1, help="The most megabytes of uploads held at once.")
    ] = 256,
    allow_host: Annotated[
        list[str] | None,
        Option(envvar="MORPHSCAN_ALLOW_HOST", help="A further host name that clients use; repeatable."),
    ] = None,
    device: Annotated[
        str, Option(envvar="MORPHSCAN_DEVICE", help="Where the detectors run: cpu, cuda or cuda:N.")
    ] = "cpu",
) -> None:
    """Run the HTTP service and the examiner's page. Each request is logged as one JSON line on standard output."""
    require_extra("serve")
    from morphscan.display import say
    from morphscan.screening.model_reference import open_model
    from morphscan.service.access import Access
    from morphscan.service.app import create_app
    from morphscan.service.capacity import Capacity
    from morphscan.service.log_writer import LogWriter
    from morphscan.service.pool import Workers
    from morphscan.service.server import listen, run
    from morphscan.workers import usable_cores

    host_names = [name for names in allow_host or [] for name in names.split(",") if name]
    access = Access.from_environment(host, host_names)
    screeners = Workers(open_model(model, device, matcher), workers or usable_cores(), time_limit)
    with screeners.pool:
        # Every worker loads the model now, so that a bad model, matcher or device stops the start.
        screeners.pool.start()
        app = create_app(screeners, Capacity(queue, queue_mb * 10**6), needs_key=access.key is not None)
        listener, url = listen(host, port)
        say(f"Serving on {url}")
        with LogWriter(sys.stdout.fileno()) as log:
            run(app, access, listener, log.write)
