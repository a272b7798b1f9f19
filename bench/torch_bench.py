"""Times one reference workload in PyTorch, and prints a line as `fovea bench --json` does."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import torch_models
from workloads import WORKLOADS

WARM_UP_STEPS = 2


def fold_batchnorm(model: torch.nn.Module) -> torch.nn.Module:
    from torch.fx.experimental.optimization import fuse

    return fuse(model.eval())


def make_step(name: str, device: str, channels_last: bool) -> Callable[[], None]:
    workload = WORKLOADS[name]
    layout = torch.channels_last if channels_last else torch.contiguous_format

    def random_images(side: int) -> torch.Tensor:
        shape = (workload.batch, 3, side, side)
        return torch.randn(shape, device=device).contiguous(memory_format=layout)

    model = torch_models.build(workload.architecture, workload.classes)
    if name.startswith("infer"):
        model = fold_batchnorm(model.features if name == "infer-vgg19" else model)
    model = model.to(device, memory_format=layout)
    images = random_images(workload.side)

    def infer() -> None:
        with torch.inference_mode():
            model(images)

    if name.startswith("infer"):
        return infer

    if workload.classes > 0:
        loss = torch.nn.functional.cross_entropy
        target = torch.randint(workload.classes, (workload.batch,), device=device)
    else:
        loss, target = torch.nn.functional.mse_loss, random_images(4 * workload.side)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def train() -> None:
        optimizer.zero_grad()
        loss(model(images), target).backward()
        optimizer.step()

    return train


def time_step(step: Callable[[], None], device: str) -> float:
    start = time.perf_counter()
    step()
    if device == "cuda":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--channels-last", action="store_true")
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # Both sides compute in fp32.
    step = make_step(options.workload, options.device, options.channels_last)
    times = [time_step(step, options.device) for _ in range(WARM_UP_STEPS + options.steps)]
    times = times[WARM_UP_STEPS:]
    result = {"ms": statistics.median(times), "min_ms": min(times), "version": torch.__version__}
    print(json.dumps({"workload": options.workload, **result}))


if __name__ == "__main__":
    main()
