"""Times inference workloads in ONNX Runtime or OpenVINO, both in fp32, and prints a line for each
as `fovea bench` does. With --write it only writes a workload's network as an ONNX file."""

import argparse
import io
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch  # First, as conda's build needs its own C++ library.
from torch_bench import WARM_UP_STEPS, build_model, time_step
from workloads import WORKLOADS


def exported(name: str, images: torch.Tensor) -> bytes:
    """A network that is to train keeps its batchnorms."""
    file = io.BytesIO()
    torch.onnx.export(
        build_model(name),
        (images,),
        file,
        input_names=["x"],
        dynamo=False,
        do_constant_folding=name.startswith("infer"),
    )
    return file.getvalue()


def onnxruntime_step(model: bytes, images: torch.Tensor, threads: int) -> Callable[[], None]:
    import onnxruntime

    settings = onnxruntime.SessionOptions()  # All of its graph optimisations are on by default.
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    return partial(session.run, None, {"x": images.numpy()})


def openvino_step(model: bytes, images: torch.Tensor, threads: int) -> Callable[[], None]:
    import openvino

    core = openvino.Core()
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would take bf16 where the CPU has that.
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(images.numpy()))
    return partial(request.infer, share_outputs=True)


def main() -> None:
    runtimes = {"onnxruntime": onnxruntime_step, "openvino": openvino_step}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--runtime", default="onnxruntime", choices=runtimes)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--write", type=Path, metavar="FILE")
    options = parser.parse_args()

    for name in options.workloads:
        workload = WORKLOADS[name]
        images = torch.randn(workload.batch, 3, workload.side, workload.side)
        model = exported(name, images)
        if options.write:
            options.write.write_bytes(model)
            continue
        step = runtimes[options.runtime](model, images, options.threads)
        times = [time_step(step, "cpu") for _ in range(WARM_UP_STEPS + options.steps)]
        times = times[WARM_UP_STEPS:]
        print(json.dumps({"workload": name, "ms": statistics.median(times), "min_ms": min(times)}))


if __name__ == "__main__":
    main()
