"""Running a batch with Ray Data. Photos, heat maps and a model of the user's must be on shared storage."""

import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from morphscan.errors import MorphscanError
from morphscan.screening.job import CheckJob
from morphscan.screening.results_file import Row
from morphscan.workers import keep_to_threads

# Paths are handed over a round at a time, so that the driver's memory stays flat.
_ROUND = 200_000
_BLOCK = 32
# Ray Data would retry for ever a block whose file kills its worker. The driver checks a lost block's files one by one.
_RETRIES = 3
_MOST_LOST_BLOCKS = 8


def run_on_ray(address: str, job: CheckJob, paths: Iterable[str]) -> Iterator[Row]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray.data

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError):
        raise MorphscanError(f"Cannot reach a Ray cluster at '{address}'. Check it with `ray status`.") from None
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # No other argument limits retries.
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.max_errored_blocks = _MOST_LOST_BLOCKS
    paths = iter(paths)
    try:
        while waiting := dict.fromkeys(islice(paths, _ROUND)):
            # As JSON, because a file name need not be valid Unicode.
            items = [{"path": json.dumps(path)} for path in waiting]
            blocks = ray.data.from_items(items, override_num_blocks=-(-len(items) // _BLOCK))
            checked = blocks.map_batches(partial(_check, job), batch_size=None, max_retries=_RETRIES)
            # With prefetching, a finished block would wait for the next one before it is written.
            for batch in checked.iter_batches(batch_size=None, prefetch_batches=0):
                for row in map(json.loads, batch["row"]):
                    waiting.pop(row["path"], None)
                    yield row
            yield from map(job.apart, waiting)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise MorphscanError(f"The cluster failed: {cause} Run the same command to resume.") from None
    finally:
        ray.shutdown()


def _check(job: CheckJob, batch: dict[str, Any]) -> dict[str, list[str]]:
    keep_to_threads(1)
    return {"row": [json.dumps(job(json.loads(path))) for path in batch["path"]]}
