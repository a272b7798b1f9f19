"""Times Fovea and its peers side by side. Run it with a Python that has torch and torchvision.

Each round runs every side in a fresh process. A side's time is the median step of its best round,
so that a noisy moment hurts neither. On the CPU, PyTorch gets the better of its memory formats, and
inference is also timed in ONNX Runtime and OpenVINO if they are installed. On a GPU, PyTorch runs
channels-last in Fovea's precision, both eagerly and as a CUDA graph. Each time is printed to
standard error as it comes, and the table at the end. The further workloads of workloads.py need
timm. Arguments after -- go to Fovea.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from workloads import REFERENCE, WORKLOADS

HERE = Path(__file__).resolve().parent

# With these, glibc keeps freed pages, so that a peer does not fault them in again at every step,
# and asks for huge pages, as Fovea does.
BEST_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1"
    f":glibc.malloc.trim_threshold={1 << 36}"
}
ONLY_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


# Quick workloads get this many times the steps.
MORE_STEPS = {
    **dict.fromkeys(["train-cnn18", "train-dog-cnn", "infer-resnet50"], 5),
    **dict.fromkeys(["infer-inception-v3", "infer-resnext50", "infer-unet"], 10),
    **dict.fromkeys(["infer-mobilenetv3", "infer-efficientnet-b0"], 100),
}
RUNTIMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
SCRATCH = tempfile.TemporaryDirectory()


class Side(NamedTuple):
    name: str  # Of several with one name, the fastest counts.
    command: list[str]
    environment: dict[str, str]


def for_fovea(workload: str, batch: int | None) -> list[str]:
    """Fovea has no U-Net of its own, so it imports PyTorch's."""
    architecture = WORKLOADS[workload].architecture
    own_batch = (
        [] if batch or workload in REFERENCE else ["--batch", str(WORKLOADS[workload].batch)]
    )
    if not architecture.endswith("unet"):
        return [workload, *own_batch]
    file = f"{SCRATCH.name}/{workload}.onnx"
    write = [sys.executable, str(HERE / "onnx_bench.py"), workload, "--write", file]
    subprocess.run(write, check=True, capture_output=True)
    return [workload.replace(architecture, file), *own_batch]


def sides_for(workloads: list[str], options: argparse.Namespace) -> list[Side]:
    steps = options.steps * MORE_STEPS.get(workloads[0], 1)
    timing = ["--threads", str(options.threads), "--steps", str(steps)]
    shared = [*timing, "--device", options.device, "--precision", options.precision]
    shared += ["--batch", str(options.batch)] if options.batch else []
    target = ["--vector-target", "AVX2"] if options.avx2 else []
    ours = [word for workload in workloads for word in for_fovea(workload, options.batch)]
    size = ["--image-size", str(options.side)] if options.side else []
    fovea = [options.fovea, "bench", *ours, *shared, *size, *target, *options.more, "--json"]
    sides = [Side("Fovea", fovea, {})]
    pytorch = [sys.executable, str(HERE / "torch_bench.py"), *workloads, *shared]
    pytorch += ["--side", str(options.side)] if options.side else []
    environment = BEST_MALLOC | (ONLY_AVX2 if options.avx2 else {})
    sides.append(Side("PyTorch", pytorch, environment))
    if options.device == "cuda":
        return [*sides, Side("PyTorch's graph", [*pytorch, "--graph"], environment)]
    sides.append(Side("PyTorch", [*pytorch, "--channels-first"], environment))
    # The runtimes cannot be held to AVX2, and are timed only at the usual sizes.
    if workloads[0].startswith("infer") and not (options.avx2 or options.batch or options.side):
        script = [sys.executable, str(HERE / "onnx_bench.py"), *workloads, *timing]
        sides += [
            Side(name, [*script, "--runtime", runtime], environment)
            for runtime, name in RUNTIMES.items()
            if importlib.util.find_spec(runtime)
        ]
    return sides


def run(side: Side) -> tuple[dict[str, float], float]:
    """Each workload's median step, and the process's peak resident memory in MB."""
    times = {}
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            side.command, env=os.environ | side.environment, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        for result in map(json.loads, process.stdout or []):
            name = Path(result["workload"]).stem  # An imported one is named by its file.
            times[name] = result["ms"]
            print(f"{side.name}, {name}: {result['ms']:.4g} ms", file=sys.stderr)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        if process.returncode != 0:
            print(f"{side.name} FAILED:\n{errors.read()}", file=sys.stderr)
    return times, usage.ru_maxrss * 1024 / 1e6


def best_times(options: argparse.Namespace) -> tuple[dict[str, dict[str, float]], bool]:
    """By side and workload, and whether every run succeeded."""
    best: dict[str, dict[str, float]] = defaultdict(dict)
    is_complete = True
    # A GPU is quiet, and there PyTorch takes longer to start than to run them all.
    groups = (
        [options.workloads] if options.device == "cuda" else [[one] for one in options.workloads]
    )
    for workloads in groups:
        sides = sides_for(workloads, options)
        for _ in range(options.rounds):
            results = [(side, run(side)[0]) for side in sides]
            for side, times in results:
                is_complete &= len(times) == len(workloads)
                for workload, ms in times.items():
                    best[side.name][workload] = min(ms, best[side.name].get(workload, ms))
            # A memory format that is far behind gets no more rounds.
            sides = [
                side
                for side, times in results
                if not any(ms > 1.25 * best[side.name][name] for name, ms in times.items())
                or side.command[-1] != "--channels-first"
            ]
    return best, is_complete


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_times(best: dict[str, dict[str, float]], workloads: list[str]) -> None:
    ours = best.pop("Fovea", {})
    ratios = {
        peer: {name: ms / ours[name] for name, ms in times.items() if name in ours}
        for peer, times in best.items()
    }
    print_row("Workload", "Fovea, ms", *(f"{peer}, ms | Fovea's speed over it" for peer in best))
    print_row(*["---"] * (2 + 2 * len(best)))
    for name in workloads:
        cells = [
            f"{best[peer][name]:.4g} | {ratios[peer][name]:.2f}" if name in ratios[peer] else " | "
            for peer in best
        ]
        print_row(f"`{name}`", f"{ours[name]:.4g}" if name in ours else "FAILED", *cells)
    print_row(
        "Geometric mean",
        "",
        *(
            f" | {statistics.geometric_mean(some.values()):.2f}" if some else " | "
            for some in ratios.values()
        ),
    )


def print_memory(options: argparse.Namespace) -> None:
    """PyTorch gets the lowest peak of its memory formats and of both settings of malloc."""
    print_row("Workload", "Fovea, MB", "PyTorch, MB", "Ratio")
    print_row(*["---"] * 4)
    for name in options.workloads:
        fovea, *peers = sides_for([name], options)[:3]
        peers += [peer._replace(environment={}) for peer in peers]
        ours, theirs = run(fovea)[1], min(run(peer)[1] for peer in peers)
        print_row(f"`{name}`", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(REFERENCE))
    parser.add_argument("--fovea", default=str(HERE.parent / "build" / "fovea"))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", "bf16", "fp16"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--batch", type=int, help="in place of each workload's own")
    parser.add_argument("--side", type=int, help="of the images, likewise")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument(
        "--memory", action="store_true", help="compare peak resident memory instead"
    )
    words = sys.argv[1:] + ["--"]
    options = parser.parse_args(words[: words.index("--")])
    options.more = words[words.index("--") + 1 : -1]

    if options.memory:
        print_memory(options)
        return
    best, is_complete = best_times(options)
    print_times(best, options.workloads)
    sys.exit(0 if is_complete else 1)


if __name__ == "__main__":
    main()
