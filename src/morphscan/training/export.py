"""Trained modules to files: safetensors for torch, ONNX for everything else."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data
from onnxscript import ir, optimizer
from safetensors.torch import save
from torch import nn

_HALF = ".half"


def round_to_half(module: nn.Module) -> None:
    """Files hold weight matrices as float16. Rounding first makes every later figure that of the files."""
    for parameter in module.parameters():
        if parameter.ndim > 1:
            parameter.data = parameter.data.half().float()


def write_weights(module: nn.Module, path: Path) -> None:
    """Write a module's state as safetensors, in float16 wherever that loses nothing."""
    tensors = {name: value.cpu().contiguous() for name, value in module.state_dict().items()}
    path.write_bytes(save({name: v.half() if _fits_half(v.numpy()) else v for name, v in tensors.items()}))


def write_graph(module: nn.Module, size: int, outputs: list[str], path: Path, weights: Sequence[Path] = ()) -> None:
    """Write a graph that takes one crop, as bytes. It points into the `weights` files for what they hold."""
    crop = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Left unoptimised, since folding batch norms would undo the rounding. ONNX Runtime folds at load.
        program = torch.onnx.export(
            module.cpu().eval(),
            (crop,),
            input_names=["crop"],
            output_names=outputs,
            opset_version=20,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    _fold_shapes(program.model)
    model = program.model_proto
    _store_as_half(model.graph)
    for file in weights:
        _point_into(file, model.graph)
    _drop_annotations(model.graph)
    path.write_bytes(model.SerializeToString())


def _fold_shapes(model: ir.Model) -> None:
    """The exporter's arithmetic on shapes and types would keep ONNX Runtime from fusing layers."""
    optimizer.fold_constants(model, should_fold=lambda node: False if node.op_type == "Transpose" else None)
    optimizer.remove_unused_nodes(model)


def _fits_half(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return values.dtype == np.float32 and values.ndim > 1 and np.array_equal(values.astype(np.float16), values)


def _store_as_half(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if _fits_half(values):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _HALF))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def _point_into(weights: Path, graph: onnx.GraphProto) -> None:
    """A safetensors file is a length, a JSON index and plain arrays, which is all that ONNX's external data needs."""
    data = weights.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    index = json.loads(data[8:start])
    # By content, since a file may hold one part of the network, under shorter names than the graph's.
    spans = [(start + entry["data_offsets"][0], start + entry["data_offsets"][1]) for entry in index.values()]
    offsets = {data[first:last]: first for first, last in spans}
    for tensor in graph.initializer:
        if tensor.name.endswith(_HALF) and tensor.raw_data in offsets:
            set_external_data(tensor, weights.name, offsets[tensor.raw_data], len(tensor.raw_data))
            tensor.ClearField("raw_data")


def _drop_annotations(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, with this machine's paths, on every node."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del part.metadata_props[:]
