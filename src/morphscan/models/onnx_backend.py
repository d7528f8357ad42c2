"""Running a graph with ONNX Runtime."""

import ctypes
import os
import re
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from morphscan.errors import MorphscanError
from morphscan.workers import thread_count

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# ONNX Runtime's own builds report usage to Microsoft, unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_graphs: "weakref.WeakSet[Graph]" = weakref.WeakSet()


class Graph:
    """An ONNX file with one input. Threads may share it, and a forked process may go on using it.

    Args:
        path: The graph.
        device: `cpu`, `cuda` or `cuda:N`.
        weights: The files that the graph points into; a dict gives each the name that the graph knows it by.
            By default, the `.safetensors` file of the graph's own name, if there is one.

    Raises:
        MorphscanError: The graph cannot run on that device. It never falls back to another.
    """

    def __init__(self, path: Path, device: str = "cpu", weights: list[Path] | dict[str, Path] | None = None) -> None:
        if weights is None:
            beside = path.with_suffix(".safetensors")
            weights = [beside] if beside.exists() else []
        if isinstance(weights, list):
            weights = {file.name: file for file in weights}
        self._path, self._device, self._weights = path, device, weights
        self._written = self._write_times()
        self._session: InferenceSession | None = self._start()
        self._input = self._session.get_inputs()[0].name
        _graphs.add(self)

    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        """Return the graph's outputs for a batch of one crop."""
        if self._session is None:
            if self._write_times() != self._written:
                raise MorphscanError(f"{self._path} changed during the run. Start again.")
            self._session = self._start()
        return self._session.run(None, {self._input: np.ascontiguousarray(crops)})

    def abandon_session(self) -> None:
        """Give up a session that came through a fork, without its threads. The next call starts another."""
        # Freeing it would wait for those threads for ever, even at exit. An extra reference keeps it from being freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
        self._session = None

    def _write_times(self) -> list[int]:
        return [file.stat().st_mtime_ns for file in (self._path, *self._weights.values())]

    def _start(self) -> "InferenceSession":
        import onnxruntime  # A process that only hands photos to workers never needs it.

        onnxruntime.disable_telemetry_events()
        providers = _providers(self._device, onnxruntime.get_available_providers())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = 3
        # A model runs several graphs in turn, and one's spinning threads would starve the next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # The graph and its weights go in as bytes, since the runtime refuses some paths and links.
        contents = [file.read_bytes() for file in self._weights.values()]
        if contents:
            sizes = [len(data) for data in contents]
            options.add_external_initializers_from_files_in_memory(list(self._weights), contents, sizes)
        try:
            session = onnxruntime.InferenceSession(self._path.read_bytes(), options, providers, enable_fallback=0)
        except (RuntimeError, ValueError) as error:
            if self._device == "cpu":
                raise
            raise _did_not_start(self._device, " ".join(str(error).split())) from None
        # When CUDA's libraries are missing, the runtime only logs it, and goes on with the CPU.
        if self._device != "cpu" and _CUDA not in session.get_providers():
            raise _did_not_start(self._device, "ONNX Runtime could not load CUDA or cuDNN")
        return session


def _providers(device: str, available: list[str]) -> list[object]:
    if device == "cpu":
        return [_CPU]
    cuda = re.fullmatch(r"cuda(?::(\d+))?", device)
    if not cuda:
        raise MorphscanError(f"This model's networks cannot run on device '{device}'. Use cpu or cuda.")
    if _CUDA not in available:
        raise MorphscanError(f"Device '{device}' needs onnxruntime-gpu installed in place of onnxruntime.")
    # TF32 would move scores away from those that the thresholds were set on.
    return [(_CUDA, {"device_id": int(cuda[1] or 0), "use_tf32": 0}), _CPU]


def _did_not_start(device: str, cause: str) -> MorphscanError:
    return MorphscanError(f"Device '{device}' did not start: {cause}. Repair it, or use the device cpu.")


def _abandon_sessions() -> None:
    for graph in _graphs:
        graph.abandon_session()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)
