"""Says what nvcc made of the kernels that the workloads use by default. It needs no GPU.

A dry run of each workload names its kernels, with their threads and shared memory. Their registers
and instructions come from the program's machine code. See docs/gpu-cost.md.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import sass
from workloads import REFERENCE

HERE = Path(__file__).resolve().parent
PRECISIONS = ["fp32", "tf32", "bf16", "fp16"]  # In the order of the C++ enum.

# What --check holds the main tile to.
MAIN_TILE = "Shape<128, 128"
FEWEST_BLOCKS = 2
PLAIN_STORE_LIMIT = 300
HOPPER_KERNELS = ("wgmma_kernel", "tma_kernel", "persistent_kernel")


class Multiprocessor(NamedTuple):
    """From the table of compute capabilities in NVIDIA's CUDA C++ Programming Guide."""

    threads: int
    blocks: int
    shared_bytes: int
    reserved_bytes: int  # Of shared memory, for each block.


CARDS = {
    "sm_75": Multiprocessor(1024, 16, 64 << 10, 0),
    "sm_80": Multiprocessor(2048, 32, 164 << 10, 1024),
    "sm_86": Multiprocessor(1536, 16, 100 << 10, 1024),
    "sm_89": Multiprocessor(1536, 24, 100 << 10, 1024),
    "sm_90": Multiprocessor(2048, 32, 228 << 10, 1024),
}


class Launched(NamedTuple):
    threads: int
    shared_bytes: int


class Row(NamedTuple):
    kernel: str
    registers: int
    spills: int  # Instructions that store to local memory or load from it.
    blocks: int
    main_loop: int
    mma: int
    epilogue: int | None
    plain_store: int | None


def names_of(symbols: list[str]) -> list[str]:
    """Without their namespaces, in which the emulator's and nvcc's copies of a kernel differ."""
    text = subprocess.run(
        ["c++filt"], input="\n".join(symbols), check=True, capture_output=True, text=True
    ).stdout
    text = re.sub(r"(\(anonymous namespace\)|fovea|kernels|gpu|emu)::|^void ", "", text, flags=re.M)
    text = re.sub(r"\(Precision\)(\d)", lambda match: PRECISIONS[int(match[1])], text)
    return text.splitlines()


def default_kernels(options: argparse.Namespace, card: str) -> dict[str, Launched]:
    precision = options.precision or ("fp16" if card == "sm_75" else "bf16")
    where = ["--device", "emu", "--emu-card", card, "--precision", precision]
    found = {}
    # At their usual batches, some layers are too small for the largest tile.
    for workload, batch in itertools.product(options.workloads, ([], ["--batch", "256"])):
        command = [options.fovea, "profile", workload, *batch, "--dry-run", "--json", *where]
        output = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout
        if not output:
            sys.exit(1)  # Fovea has said why.
        for kernel in json.loads(output)["kernels"]:
            found[kernel["symbol"]] = Launched(kernel["threads"], kernel["shared_bytes"])
    if "" in found:
        sys.exit("error: the kernels' names need a build with libdw, and one that is not stripped")
    return dict(zip(names_of(list(found)), found.values(), strict=True))


def blocks_of(registers: int, launched: Launched, limits: Multiprocessor) -> int:
    """Each quarter of a multiprocessor has 16,384 registers, and a warp takes them in 256s."""
    warps = -(-launched.threads // 32)
    warps_with_registers = 4 * (16384 // (256 * -(-registers // 8)))
    return min(
        limits.blocks,
        limits.threads // 32 // warps,
        warps_with_registers // warps,
        limits.shared_bytes // max(1, launched.shared_bytes + limits.reserved_bytes),
    )


def row_of(name: str, kernel: sass.Kernel, launched: Launched, card: str) -> Row:
    loop = kernel.main_loop()
    epilogue = plain_store = None
    if tile := re.search(r"Shape<(\d+), (\d+), [\d, ]+>, (\w+), (\w+)>", name):
        epilogue = len(kernel.code) - loop.stop - kernel.count("NOP")
        tile_bytes = int(tile[1]) * int(tile[2]) * (4 if tile[3] == "tf32" else 2)
        if tile[4] != "WeightGradientProduct":
            plain_store = kernel.shortest_exit(loop.stop, tile_bytes // 16 // launched.threads)
    return Row(
        name,
        kernel.registers,
        kernel.count("STL", "LDL"),
        blocks_of(kernel.registers, launched, CARDS[card]),
        len(loop),
        kernel.count(*sass.MULTIPLIES, within=loop),
        epilogue,
        plain_store,
    )


def rows_for(options: argparse.Namespace, card: str) -> list[Row]:
    # Machine code for sm_80 serves every sm_8x.
    for code in (card, card[:-1] + "0"):
        if kernels := sass.read_kernels(options.cuobjdump, Path(options.fovea), code):
            break
    else:
        sys.exit(f"error: {options.fovea} has no machine code for {card}: see docs/gpu.md")
    if card == "sm_90":
        kernels |= sass.read_kernels(options.cuobjdump, Path(options.fovea), "sm_90a")
    by_name = dict(zip(names_of(list(kernels)), kernels.values(), strict=True))
    wanted = sorted(default_kernels(options, card).items())
    return [row_of(name, by_name[name], launched, card) for name, launched in wanted]


def print_table(card: str, rows: list[Row]) -> None:
    headings = "Registers", "Spills", "Blocks", "Main loop", "mma", "Epilogue", "Plain store"
    print(f"| Kernel on {card} | {' | '.join(headings)} |")
    print("|" + " --- |" * (1 + len(headings)))
    names = [row.kernel.split("(")[0] for row in rows]
    for name, row in zip(names, rows, strict=True):
        cells = ["" if cell is None else str(cell) for cell in row[1:]]
        print(f"| `{row.kernel if names.count(name) > 1 else name}` | {' | '.join(cells)} |")
    print()


def faults_of(card: str, rows: list[Row]) -> list[str]:
    main = [row for row in rows if MAIN_TILE in row.kernel]
    faults = [] if len(main) == 3 else [f"{card}: the main tile does not serve all three passes"]
    for row in main:
        name = f"{card}: {row.kernel.split('(')[0]}"
        if row.spills > 0 or row.blocks < FEWEST_BLOCKS:
            faults.append(f"{name} has {row.spills} spills and fits {row.blocks} blocks")
        is_lean = row.plain_store is not None and row.plain_store < PLAIN_STORE_LIMIT
        if "WeightGradient" not in row.kernel and not is_lean:
            faults.append(f"{name} takes {row.plain_store} instructions for a plain store")
    return faults


def hopper_faults(options: argparse.Namespace) -> list[str]:
    """Where ptxas serialises wgmma, it waits after each one, and not once for a stage."""
    kernels = sass.read_kernels(options.cuobjdump, Path(options.fovea), "sm_90a")
    faults = []
    missing = set(HOPPER_KERNELS)
    for name, kernel in zip(names_of(list(kernels)), kernels.values(), strict=True):
        # In tf32 the weight gradient has mma, as wgmma cannot transpose floats.
        if not name.startswith(HOPPER_KERNELS) or ("tf32" in name and "WeightGradient" in name):
            continue
        missing.discard(name.split("<")[0])
        loop = kernel.main_loop()
        products = kernel.count("HGMMA", within=loop)
        waits = kernel.count("WARPGROUP.DEPBAR", within=loop)
        if products < 4 or waits > 1 or kernel.count("STL", "LDL") > 0:
            faults.append(f"{name} spills, or its loop has {products} HGMMA and {waits} waits")
    return faults + [f"there is no {name} for sm_90a" for name in sorted(missing)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(REFERENCE))
    parser.add_argument("--fovea", default=str(HERE.parent / "build" / "fovea"))
    parser.add_argument("--cards", nargs="+", default=["sm_80", "sm_90"], choices=CARDS)
    parser.add_argument("--precision", choices=PRECISIONS, help="bf16, or fp16 on sm_75")
    parser.add_argument("--check", action="store_true", help="fail unless the main tile is lean")
    options = parser.parse_args()
    options.cuobjdump = shutil.which("cuobjdump")
    if options.cuobjdump is None or shutil.which("nvdisasm") is None:
        sys.exit("error: the CUDA toolkit's cuobjdump and nvdisasm must be on the PATH")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tables = list(pool.map(lambda card: (card, rows_for(options, card)), options.cards))
    for card, rows in tables:
        print_table(card, rows)
    if not options.check:
        return
    faults = [one for table in tables for one in faults_of(*table)]
    if faults := faults + (hopper_faults(options) if "sm_90" in options.cards else []):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
