from typing import Annotated

from typer import Option

from morphscan.cli.options import Device, DeviceOption, ModelOption, WorkersOption
from morphscan.errors import require_extra


def serve(
    host: Annotated[
        str, Option(help="Anything but loopback needs MORPHSCAN_API_KEY in the environment.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    model: ModelOption = "default",
    workers: WorkersOption = None,
    queue: Annotated[int, Option(min=1, help="The most requests held at once; more get 503.")] = 32,
    queue_mb: Annotated[int, Option(min=1, help="The most megabytes of uploads held at once.")] = 256,
    allow_host: Annotated[list[str] | None, Option(help="A further host name that clients use; repeatable.")] = None,
    device: DeviceOption = Device.cpu,
) -> None:
    """Run the HTTP service and the examiner's page."""
    require_extra("serve")
    from morphscan.models.folder import open_folder
    from morphscan.screening.screener import Ticket
    from morphscan.service.access import Access
    from morphscan.service.capacity import Capacity
    from morphscan.service.server import run
    from morphscan.workers import usable_cores

    access = Access.from_environment(host, allow_host or [])
    run(
        Ticket(open_folder(model), device.value),
        access,
        Capacity(queue, queue_mb * 10**6),
        workers or usable_cores(),
        host,
        port,
    )
