"""Trained modules to files: safetensors for torch, ONNX for everything else."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save
from torch import nn


def round_to_half(module: nn.Module) -> None:
    """Files hold weight matrices as float16. Rounding first makes every later figure that of the files."""
    for parameter in module.parameters():
        if parameter.ndim > 1:
            parameter.data = parameter.data.half().float()


def write_weights(module: nn.Module, path: Path) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in module.state_dict().items()}
    path.write_bytes(save({name: v.half() if _fits_half(v.numpy()) else v for name, v in tensors.items()}))


def write_graph(module: nn.Module, size: int, outputs: list[str], path: Path) -> None:
    """A graph that takes one crop, as bytes."""
    crop = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Left unoptimised, since folding batch norms would undo the rounding. ONNX Runtime folds at load.
        program = torch.onnx.export(
            module.cpu().eval(),
            (crop,),
            input_names=["crop"],
            output_names=outputs,
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _store_as_half(model.graph)
    _drop_annotations(model.graph)
    onnx.save(model, path)


def _fits_half(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return values.dtype == np.float32 and values.ndim > 1 and np.array_equal(values.astype(np.float16), values)


def _store_as_half(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if _fits_half(values):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def _drop_annotations(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, with this machine's paths, on every node."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del part.metadata_props[:]
