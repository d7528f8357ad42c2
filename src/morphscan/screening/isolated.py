"""Checking a caller's photos in worker processes, whatever form they come in."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from morphscan.errors import OUT_OF_MEMORY, MorphscanError, NotAssessed
from morphscan.models.model import Model
from morphscan.photos.decode import decode
from morphscan.photos.sources import Source, read_bytes
from morphscan.screening.checking import check_case, examine_case, naming_the_photo, refused
from morphscan.screening.measure import Case, about_the_reference
from morphscan.screening.model_reference import ModelReference, load_model
from morphscan.screening.result import Result
from morphscan.workers import Pool, map_in_order

_ONE_PHOTO = str | os.PathLike | bytes | bytearray | memoryview | Image.Image | Case


def check_in_workers(
    model: ModelReference, loaded: Model, photos: Iterable[Source | Case], workers: int, time_limit: float | None
) -> Iterator[Result]:
    """Do `Screener.check_many`, which describes the other arguments, the result and the errors.

    `loaded` is `model` as this process holds it. It screens the few photos that cannot be sent to a worker.
    """
    if _is_one_photo(photos):
        raise MorphscanError("check_many takes a list of photos. For one photo, call check, or write [photo].")
    prepare = partial(load_model, model)
    tasks = (_task(model, loaded, photo if isinstance(photo, Case) else Case(photo)) for photo in photos)
    if workers == 1:
        return _one_by_one(Pool(1, prepare, time_limit), model, tasks)
    return map_in_order(partial(_run, model), tasks, workers, partial(_failed, model), time_limit, prepare)


def _is_one_photo(photos: object) -> bool:
    if isinstance(photos, np.ndarray) and photos.dtype == np.uint8:
        # Height x width, or height x width x colours. Other shapes are stacks of photos.
        return photos.ndim == 2 or (photos.ndim == 3 and photos.shape[2] in (3, 4))
    return isinstance(photos, _ONE_PHOTO) or hasattr(photos, "read")


def _one_by_one(pool: Pool, model: ModelReference, tasks: Iterable[Case | Result]) -> Iterator[Result]:
    """Nothing is read ahead: a caller's generator may wait for its next photo, or reuse one temporary file."""
    with pool:
        for task in tasks:
            yield from pool.map(partial(_run, model), [task], partial(_failed, model))


def _task(model: ModelReference, loaded: Model, case: Case) -> Case | Result:
    """The case in a form that can be sent to a worker. One that has no such form gets its result here."""
    if any(getattr(photo, "is_animated", False) for photo in (case.photo, case.reference)):
        return examine_case(model, case, loaded)[0]  # A copy of a PIL image would hold only one of its frames.
    try:
        photo = _portable(case.photo)
        with about_the_reference():
            reference = None if case.reference is None else _portable(case.reference)
        return Case(photo, reference, case.id)
    except NotAssessed as refusal:
        return refused(model, case, naming_the_photo(refusal, case))
    except MemoryError:
        return refused(model, case, OUT_OF_MEMORY)


def _portable(photo: Any) -> Any:
    """A copy that no longer depends on an open file, or on a buffer that the caller may fill again."""
    if isinstance(photo, Image.Image):
        return decode(photo)[0]
    if isinstance(photo, np.ndarray):
        return photo.copy()
    return photo if isinstance(photo, str | os.PathLike) else read_bytes(photo)


def _run(model: ModelReference, task: Case | Result) -> Result:
    return check_case(model, task) if isinstance(task, Case) else task


def _failed(model: ModelReference, task: Case | Result, refusal: NotAssessed) -> Result:
    return refused(model, task, refusal) if isinstance(task, Case) else task
