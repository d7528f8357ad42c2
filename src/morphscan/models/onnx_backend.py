"""Running a graph with ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from morphscan.errors import MorphscanError
from morphscan.workers import thread_count

# ONNX Runtime's own builds report usage to Microsoft, unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


class Graph:
    """Called with a batch of one crop."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = 3
        # A model runs several graphs in turn, and one's spinning threads would starve the next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers: list[object] = ["CPUExecutionProvider"]
        if device == "cuda":
            if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
                raise MorphscanError("--device cuda needs onnxruntime-gpu installed in place of onnxruntime.")
            # TF32 would move scores away from those that the thresholds were set on.
            providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
        if (weights := path.with_suffix(".safetensors")).exists():
            # A graph points into this file. Both go in as bytes, since the runtime refuses some paths and links.
            data = weights.read_bytes()
            options.add_external_initializers_from_files_in_memory([weights.name], [data], [len(data)])
        self._session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=providers)

    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"crop": np.ascontiguousarray(crops)})
