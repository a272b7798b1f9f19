"""Times inference workloads in ONNX Runtime, and prints a line for each as `fovea bench` does."""

import argparse
import io
import json
import statistics
from functools import partial

import torch  # isort: skip  # First, as conda's build needs its own C++ library.

import onnxruntime
from torch_bench import WARM_UP_STEPS, build_model, time_step
from workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    options = parser.parse_args()

    settings = onnxruntime.SessionOptions()  # All of its graph optimisations are on by default.
    settings.intra_op_num_threads = options.threads
    for name in options.workloads:
        workload = WORKLOADS[name]
        images = torch.randn(workload.batch, 3, workload.side, workload.side)
        file = io.BytesIO()
        torch.onnx.export(build_model(name), (images,), file, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(file.getvalue(), settings, ["CPUExecutionProvider"])
        step = partial(session.run, None, {"x": images.numpy()})
        times = [time_step(step, "cpu") for _ in range(WARM_UP_STEPS + options.steps)]
        times = times[WARM_UP_STEPS:]
        print(json.dumps({"workload": name, "ms": statistics.median(times), "min_ms": min(times)}))


if __name__ == "__main__":
    main()
