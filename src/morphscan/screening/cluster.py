"""Running a batch with Ray Data. Photos, heat maps, and a model or matcher of the user's must be on shared storage."""

import json
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from math import ceil
from typing import Any

from morphscan.errors import MorphscanError
from morphscan.screening.case_list import FileCase
from morphscan.screening.job import CheckJob, NumberedCase, NumberedResult
from morphscan.workers import Pool

# Cases are handed over a round at a time, so that the driver's memory stays flat.
_ROUND = 200_000
# Cases in one Ray task: a few seconds of work, which is all that a lost worker costs.
_BLOCK = 32
# Ray Data would retry for ever a block whose workers keep dying. After these retries, the driver checks it itself.
_RETRIES = 3
# More lost blocks than this in one round mean that the cluster is failing.
_MOST_LOST_BLOCKS = 8

# Each of Ray's workers checks its photos in a child process, which it keeps from block to block. A photo that crashes
# or stalls then fails alone, as it does without Ray. Ray gives each run workers of its own, so one pool is enough.
_pool: Pool | None = None


def run_on_ray(
    address: str, job: CheckJob, time_limit: float, cases: Iterable[NumberedCase]
) -> Iterator[NumberedResult]:
    """Check cases on a Ray cluster.

    Args:
        address: The cluster's `HOST:PORT`, or `auto`.
        job: What to do with each case.
        time_limit: Seconds that each case may take.
        cases: The cases.

    Yields:
        Each case's result once, in the order that they finish.

    Raises:
        MorphscanError: The cluster cannot be reached, or fails.
    """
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
    check_block = partial(_check_block, job, time_limit)
    cases = iter(cases)
    try:
        while waiting := dict(islice(cases, _ROUND)):
            # As JSON, because a file name need not be valid Unicode.
            items = [{"case": json.dumps(numbered)} for numbered in waiting.items()]
            blocks = ray.data.from_items(items, override_num_blocks=ceil(len(items) / _BLOCK))
            checked = blocks.map_batches(check_block, batch_size=None, max_retries=_RETRIES)
            # With prefetching, a finished block would wait for the next one before it is written.
            for block in checked.iter_batches(batch_size=None, prefetch_batches=0):
                for number, result in map(json.loads, block["result"]):
                    if waiting.pop(number, None) is not None:
                        yield number, result
            with Pool(1, job.load, time_limit) as pool:
                yield from job.run(pool, waiting.items())
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise MorphscanError(f"The cluster failed: {cause} Run the same command to resume.") from None
    finally:
        ray.shutdown()


def _check_block(job: CheckJob, time_limit: float, block: dict[str, Any]) -> dict[str, list[str]]:
    global _pool
    if _pool is None:
        _pool = Pool(1, job.load, time_limit, threads=1)
    cases = [(number, FileCase(*fields)) for number, fields in map(json.loads, block["case"])]
    return {"result": [json.dumps(numbered) for numbered in job.run(_pool, cases)]}
