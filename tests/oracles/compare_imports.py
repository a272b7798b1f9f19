"""Imports ONNX files, runs them on a batch of three, and exports them again. Both results must
match ONNX Runtime's for the original to a relative 1e-4. With no arguments it builds small graphs
that have the forms of node that exporters write; otherwise it takes the files that are named."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file

BUILD = Path(__file__).resolve().parents[2] / "build"
RANDOM = np.random.default_rng(0)


class Graph:
    """g.Relu(x) adds a node and returns its output. An input that is no name becomes a constant."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, kind):
        def add(*inputs, count=1, **attributes):
            outputs = [f"v{len(self.nodes)}_{i}" for i in range(count)]
            names = [self.name_of(value) for value in inputs]
            self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
            return outputs[0] if count == 1 else outputs

        return add


def w(*shape):
    return RANDOM.normal(size=shape) / np.sqrt(np.prod(shape[1:]))


def convolutions(g, x):
    x = g.Conv(x, w(8, 4, 3, 3), w(8), strides=[2, 2], auto_pad="SAME_UPPER")
    x = g.Conv(x, w(8, 1, 2, 3), group=8, pads=[1, 0, 0, 2], dilations=[2, 1])
    x = g.ConvTranspose(x, w(8, 3, 3, 3), w(6), group=2, strides=[2, 2], pads=[0, 0, 1, 1])
    x = g.ConvTranspose(x, w(6, 4, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER")
    x = g.BatchNormalization(x, w(4), w(4), w(4), abs(w(4)) + 0.5, epsilon=0.01)
    return g.PRelu(x, w(4, 1, 1))


def pooling(g, x):
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    x = g.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1)
    x = g.MaxPool(x, kernel_shape=[2, 3], auto_pad="SAME_UPPER")
    x = g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1])
    return g.Add(g.Mul(x, g.GlobalMaxPool(x)), g.GlobalAveragePool(x))


def activations(g, x):
    x = g.Mul(g.Conv(x, w(4, 4, 1, 1)), 4.0)
    gelu = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)
    hardswish = g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0)
    gated = g.Mul(x, g.Sigmoid(x)), g.Mul(g.Tanh(g.Softplus(x)), x), g.Mul(x, g.HardSigmoid(x))
    plain = g.Elu(x), g.LeakyRelu(x, alpha=0.2), g.Clip(x, "", 1.0), g.Sub(2.0, g.Abs(x))
    return g.Sum(gelu, hardswish, *gated, *plain, g.Max(x, g.Neg(x), 0.5))


def normalisations(g, x):
    instances = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), np.ones(2), np.zeros(2))
    x = g.Add(g.Mul(g.Reshape(instances, g.Shape(x)), w(4, 1, 1)), w(4, 1, 1))
    x = g.Transpose(g.InstanceNormalization(x, w(4), w(4)), perm=[0, 2, 3, 1])
    x = g.Add(w(6), g.MatMul(g.LayerNormalization(x, w(4), w(4)), w(4, 6)))
    return g.Transpose(g.Mul(w(6), x), perm=[0, 3, 1, 2])


def resizing(g, x):
    x = g.Pad(g.Pad(x, [0, 0, 1, 2, 0, 0, 0, -1], mode="reflect"), [0, 1, 0, 0, 0, 3, 0, 0], 0.5)
    x = g.Resize(x, "", [1.0, 1.0, 2.0, 3.0], mode="nearest")
    half = g.Div(g.Slice(g.Shape(x), [2], [4]), 3)
    x = g.Resize(x, "", "", g.Concat(g.Shape(x, end=2), half, axis=0), mode="linear")
    x = g.SpaceToDepth(g.DepthToSpace(x, blocksize=2), blocksize=2)
    return g.DepthToSpace(
        g.Slice(x, [-1, 1], [-100, 100], [2, 3], [-1, 2]), blocksize=2, mode="CRD"
    )


def fixed_batch_head(g, x):
    x = g.Reshape(g.Relu(g.Conv(x, w(3, 4, 5, 5))), [1, -1])
    return g.Softmax(g.Gemm(g.Dropout(x), w(5, 3 * 7 * 5), w(5), transB=1, alpha=0.5, beta=2.0))


def channel_shuffle(g, x):
    first, second = g.Split(x, [1, 3], axis=1, count=2)
    x = g.Reshape(g.Concat(second, first, axis=1), [1, 2, 2, 11, 9])
    return g.Conv(g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3, 4]), [1, -1, 11, 9]), w(2, 4, 1, 1))


def channels_last(g, x):
    x = g.Conv(g.Transpose(g.Mul(x, w(4)), perm=[0, 3, 1, 2]), w(6, 4, 3, 3))
    gate = g.Reshape(g.Squeeze(g.GlobalAveragePool(x), [2, 3]), [-1, 6, 1, 1])
    x = g.Transpose(g.Mul(x, g.Sigmoid(gate)), perm=[0, 2, 3, 1])
    return g.MatMul(g.Reshape(x, [-1, 6 * 9 * 7]), w(6 * 9 * 7, 3))


def choosing(g, x):
    best = g.ArgMax(x, axis=1)
    x = g.Where(g.Greater(x, g.ReduceMean(x, axes=[2, 3])), x, g.GatherElements(x, best, axis=1))
    return g.Add(g.Gather(x, [3, 0], axis=1), g.Cast(best, to=onnx.TensorProto.FLOAT))


def attention(g, x):
    rows = g.Transpose(g.Reshape(x, [0, 4, -1]), perm=[0, 2, 1])
    scores = g.Softmax(g.MatMul(rows, g.Transpose(rows, perm=[0, 2, 1])), axis=1)
    return g.ReduceSum(g.MatMul(scores, rows), [1], keepdims=0)


# Each with the number of transposes that it cannot do without.
CASES = {
    **dict.fromkeys([convolutions, pooling, activations, normalisations, resizing], 0),
    **dict.fromkeys([fixed_batch_head, channels_last, choosing], 0),
    channel_shuffle: 1,
    attention: 3,
}


def write_case(case, file):
    graph = Graph()
    output = helper.make_tensor_value_info(case(graph, "x"), onnx.TensorProto.FLOAT, None)
    shape = [1, 11, 9, 4] if case is channels_last else [1, 4, 11, 9]
    image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    whole = helper.make_graph(graph.nodes, "case", [image], [output], graph.constants)
    onnx.save(
        helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file
    )


def run(session, images):
    """One at a time, as a file may have fixed its batch."""
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: image[None]})[0] for image in images])


def errors_and_transposes(file, folder):
    session = onnxruntime.InferenceSession(file)
    sizes = [size if isinstance(size, int) else 45 for size in session.get_inputs()[0].shape[1:]]
    images = RANDOM.normal(size=[3, *sizes]).astype(np.float32)
    expected = run(session, images)
    if sizes[2] < sizes[0]:  # The channels are last.
        images = images.transpose(0, 3, 1, 2)
        expected = expected.transpose(0, 3, 1, 2) if expected.ndim == 4 else expected
    save_file({"channels_last": images.transpose(0, 2, 3, 1).copy()}, folder / "inputs.safetensors")
    subprocess.run([BUILD / "fovea_export_all", folder, file], check=True)
    ours = load_file(folder / "cases.safetensors")
    again = run(onnxruntime.InferenceSession(folder / "again.onnx"), images)
    assert ours["output"].shape == again.shape == expected.shape
    errors = [np.abs(y - expected).max() / np.abs(expected).max() for y in (ours["output"], again)]
    # Random weights can drown the input, and then any graph would pass.
    spread = np.abs(expected[0] - expected[1]).max() / np.abs(expected).max()
    return errors, spread, int(ours["permutes"])


def main():
    onnxruntime.disable_telemetry_events()
    passed = True
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            file = Path(case) if isinstance(case, str) else folder / f"{case.__name__}.onnx"
            if case in CASES:
                write_case(case, file)
            errors, spread, transposes = errors_and_transposes(file, folder)
        is_right = np.max(errors) <= min(1e-4, spread / 100) and transposes <= CASES.get(
            case, transposes
        )
        passed &= is_right
        print(
            f"{file.stem:28} imported {errors[0]:.0e}, exported again {errors[1]:.0e}; two images "
            f"differ by {spread:.0e}; {transposes} transposes{'' if is_right else '; FAILED'}",
            flush=True,
        )
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
