"""Write src/morphscan/matching/dlib.onnx: the layers of dlib's face descriptor, without their weights.

    python tools/dlib_graph.py dlib_face_recognition_resnet_model_v1.dat

dlib's own build has no fast matrix library, and ONNX Runtime runs the same network several times sooner. The graph
points into the user's .dat file by offsets, which hold because that file is known by its checksum.
"""

import math
import re
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from morphscan.files import file_hash
from morphscan.matching.align import DLIB
from morphscan.matching.file import DLIB_FILE, DLIB_SHA256
from morphscan.matching.matchers import DLIB_GRAPH

# dlib's input layer subtracts these from red, green and blue, and divides by 256.
MEAN_COLOUR = [122.782, 117.001, 104.298]
# Each residual block's channels and stride.
BLOCKS = [
    *[(32, 1)] * 3,
    *[(64, 2), (64, 1), (64, 1), (64, 1)],
    *[(128, 2), (128, 1), (128, 1)],
    *[(256, 2), (256, 1), (256, 1)],
    (256, 2),
]
EMBEDDING = 128
FLOAT_BYTES = 4


class Builder:
    """Adds layers in the order in which the .dat file stores them."""

    def __init__(self, data: bytes) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []
        self._data = data
        self._layers = re.finditer(rb"con_4|affine_|fc_2", data)

    def node(self, operation: str, *inputs: str, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    def constant(self, values: np.ndarray) -> str:
        self.tensors.append(numpy_helper.from_array(values, f"t{len(self.tensors)}"))
        return self.tensors[-1].name

    def stored(self, *shapes: tuple[int, ...], integers: int = 5) -> list[str]:
        """The next layer's weights. Its floats follow `integers` numbers, each led by its length in bytes."""
        offset = next(self._layers).end()
        for _ in range(integers):
            offset += 1 + self._data[offset]
        names = []
        for shape in shapes:
            tensor = TensorProto(name=f"t{len(self.tensors)}", data_type=TensorProto.FLOAT, dims=shape)
            tensor.data_location = TensorProto.EXTERNAL
            length = FLOAT_BYTES * math.prod(shape)
            for key, value in (("location", DLIB_FILE), ("offset", offset), ("length", length)):
                tensor.external_data.add(key=key, value=str(value))
            self.tensors.append(tensor)
            names.append(tensor.name)
            offset += length
        return names

    def convolution(self, source: str, inputs: int, outputs: int, kernel: int, stride: int) -> str:
        """With the affine layer that follows it. dlib pads only where the stride is 1."""
        weights = self.stored((outputs, inputs, kernel, kernel), (outputs,))
        padding = kernel // 2 if stride == 1 else 0
        convolved = self.node("Conv", source, *weights, strides=[stride] * 2, pads=[padding] * 4)
        gain, shift = self.stored((outputs, 1, 1), (outputs, 1, 1))
        return self.node("Add", self.node("Mul", convolved, gain), shift)

    def padded(self, source: str, channels: int, pixels: int) -> str:
        """dlib adds maps of unlike shapes by filling the smaller one's far ends with zeros."""
        return self.node("Pad", source, self.constant(np.array([0, 0, 0, 0, 0, channels, pixels, pixels])))


def build(data: bytes) -> onnx.ModelProto:
    """Return the graph from one 150 x 150 x RGB crop of bytes to its 128 numbers."""
    net = Builder(data)
    x = net.node("Sub", net.node("Cast", "crop", to=TensorProto.FLOAT), net.constant(np.float32(MEAN_COLOUR)))
    x = net.node("Transpose", net.node("Div", x, net.constant(np.float32([256]))), perm=[0, 3, 1, 2])
    x = net.node("Relu", net.convolution(x, 3, 32, kernel=7, stride=2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])
    channels, side = 32, 35
    for width, stride in BLOCKS:
        residual = net.node("Relu", net.convolution(x, channels, width, kernel=3, stride=stride))
        residual = net.convolution(residual, width, width, kernel=3, stride=1)
        if stride == 2:
            x = net.padded(net.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]), width - channels, 0)
            residual = net.padded(residual, 0, side // 2 - (side - 1) // 2)
            channels, side = width, side // 2
        x = net.node("Relu", net.node("Add", x, residual))
    # The last layer stores its numbers of outputs and inputs before its weights' five.
    (weights,) = net.stored((channels, EMBEDDING), integers=7)
    embedding = net.node("MatMul", net.node("Flatten", net.node("GlobalAveragePool", x)), weights)
    graph = helper.make_graph(
        net.nodes,
        "dlib_descriptor",
        [helper.make_tensor_value_info("crop", TensorProto.UINT8, [1, DLIB.size, DLIB.size, 3])],
        [helper.make_tensor_value_info(embedding, TensorProto.FLOAT, [1, EMBEDDING])],
        net.tensors,
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    source = Path(sys.argv[1])
    if file_hash(source) != DLIB_SHA256:
        sys.exit(f"{source} is not dlib's descriptor.")
    DLIB_GRAPH.write_bytes(build(source.read_bytes()).SerializeToString())
