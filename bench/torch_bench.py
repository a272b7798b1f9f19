"""Times reference workloads in PyTorch, and prints a line for each as `fovea bench --json` does."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import torch_models
from workloads import FURTHER, WORKLOADS

WARM_UP_STEPS = 2
NARROW = {"bf16": torch.bfloat16, "fp16": torch.float16}


def fold_batchnorm(model: torch.nn.Module) -> torch.nn.Module:
    from torch.fx.experimental.optimization import fuse

    return fuse(model.eval())


def build_model(name: str) -> torch.nn.Module:
    workload = WORKLOADS[name]
    model = torch_models.build(workload.architecture, workload.classes)
    if name.startswith("train"):
        return model
    if name in FURTHER:
        return model.eval()  # TorchScript folds its batchnorms later, as torch.fx cannot.
    return fold_batchnorm(model.features if name == "infer-vgg19" else model)


def make_step(name: str, options: argparse.Namespace) -> Callable[[], None]:
    workload, device = WORKLOADS[name], options.device
    workload = workload._replace(
        batch=options.batch or workload.batch, side=options.side or workload.side
    )
    layout = torch.contiguous_format if options.channels_first else torch.channels_last

    def random_images(side: int) -> torch.Tensor:
        shape = (workload.batch, 3, side, side)
        return torch.randn(shape, device=device).contiguous(memory_format=layout)

    model = build_model(name).to(device, memory_format=layout)
    if options.compile:
        model.compile()
    images = random_images(workload.side)
    narrow = NARROW.get(options.precision)

    def infer() -> None:
        with torch.inference_mode():
            model(images)

    if name.startswith("infer"):
        model, images = model.to(narrow), images.to(narrow)
        if name in FURTHER:
            model = torch.jit.freeze(torch.jit.trace(model, images, check_trace=False))
        return infer

    if workload.classes > 0:
        loss_of = torch.nn.functional.cross_entropy
        target = torch.randint(workload.classes, (workload.batch,), device=device)
    else:
        scale = 4 if workload.architecture == "srresnet" else 1
        loss_of, target = torch.nn.functional.mse_loss, random_images(scale * workload.side)
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=options.graph)

    def train() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, narrow, enabled=narrow is not None, cache_enabled=False):
            loss = loss_of(model(images), target)
        loss.backward()
        optimizer.step()

    return train


def captured(step: Callable[[], None]) -> Callable[[], None]:
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # Capture wants its warm-up on a side stream.
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(_keeps_its_tensors_alive: object = step) -> None:
        graph.replay()

    return replay


def time_step(step: Callable[[], None], device: str) -> float:
    start = time.perf_counter()
    step()
    if device == "cuda":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--side", type=int)
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", *NARROW])
    parser.add_argument("--channels-first", action="store_true")
    parser.add_argument("--graph", action="store_true", help="replay each step as a CUDA graph")
    parser.add_argument("--compile", action="store_true", help="go through torch.compile")
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = options.precision != "fp32"
    for name in options.workloads:
        step = make_step(name, options)
        step = captured(step) if options.graph else step
        times = [time_step(step, options.device) for _ in range(WARM_UP_STEPS + options.steps)]
        times = times[WARM_UP_STEPS:]
        result = {"workload": name, "ms": statistics.median(times), "min_ms": min(times)}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
