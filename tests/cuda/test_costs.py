"""What `fovea cuda --inspect` counts."""

import html
import re
import shutil
import subprocess
import unittest
from itertools import pairwise

from support import HERE, ROOT, CommandTest, marked_line

COUNTS = HERE / "counts.cu"


def sectors_in(ptx, stride):
    """For a warp whose lane t has the item t of an array."""
    total = 0
    pattern = r"(?:ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)\s.*?\[%\w+(?:\+(\d+))?\]"
    for vector, bits, offset in re.findall(pattern, ptx):
        size = int(vector or 1) * int(bits) // 8
        starts = [lane * stride + int(offset or 0) for lane in range(32)]
        total += len({byte // 32 for start in starts for byte in range(start, start + size)})
    return total


class Costs(CommandTest):
    def kernels(self, file):
        result = self.cuda(file, "--inspect")
        self.assertEqual(result["faults"], [])
        return {kernel["name"]: kernel for kernel in result["kernels"]}

    def test_counts_that_are_known_by_hand(self):
        kernels = self.kernels(COUNTS)
        sectors = {"ptx_copy<Three>": 72, "ptx_copy<Four>": 128, "ptx_copy<float4>": 32}
        for name, count in (sectors | {"ptx_store_braces": 16, "store_through_cast": 16}).items():
            self.assertEqual(kernels[name]["sectors_touched"], count, name)
        shared = kernels["store_to_shared"]
        self.assertEqual((shared["shared_accesses"], shared["bank_conflicts"]), (1, 0))

        lines = {line["line"]: line for line in kernels["triangle"]["lines"]}
        loads = lines[marked_line(COUNTS, "The loads.")]
        self.assertEqual((loads["sectors_touched"], loads["active_lanes"]), (80, 16.5))
        self.assertEqual(lines[marked_line(COUNTS, "The branch.")]["divergent_branches"], 31)

        self.assertEqual(kernels["add_to_one"]["atomic_conflicts"], 31)
        self.assertEqual(kernels["add_to_own"]["atomic_conflicts"], 0)
        self.assertGreater(
            kernels["add_to_one"]["estimate"], 1.5 * kernels["add_to_own"]["estimate"]
        )
        self.assertEqual(kernels["fill<1>"]["active_lanes"], 1)
        self.assertGreater(kernels["fill<1>"]["estimate"], 4 * kernels["fill<128>"]["estimate"])
        # Four blocks of 40 KiB fit, each with one of the 64 warps.
        self.assertEqual(kernels["much_shared"]["occupancy"], 4 / 64)

    @unittest.skipUnless(shutil.which("nvcc"), "there is no nvcc")
    def test_structs_and_vectors_move_as_in_ptx(self):
        command = ["nvcc", "-arch=sm_80", "-ptx", "-o", "-", COUNTS]
        ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        ptx = subprocess.run(
            ["c++filt"], input=ptx, capture_output=True, text=True, check=True
        ).stdout
        bodies = dict(re.findall(r"\.entry (?:void )?(ptx_[\w<>]+)\((.*?)\n}", ptx, re.DOTALL))
        self.assertEqual(len(bodies), 15)
        kernels = self.kernels(COUNTS)
        for name, body in bodies.items():
            stride = int(re.search(r"mul\.wide\.\w+\s+%\w+, %\w+, (\d+)", body)[1])
            self.assertEqual(kernels[name]["sectors_touched"], sectors_in(body, stride), name)

    def test_the_ladders_rank_as_published(self):
        for name, steps in (("reduction", 7), ("transpose", 4)):
            kernels = self.kernels(ROOT / f"examples/cuda/{name}_ladder.cu").values()
            self.assertEqual(len(kernels), steps)
            for slower, faster in pairwise(kernels):
                self.assertGreater(slower["estimate"], faster["estimate"], faster["name"])

    def test_the_page_keeps_source_as_text(self):
        kernel = "__global__ void k(int* x) { x[threadIdx.x * 8] = 1; }  // <script>\n"
        self.write("a.cu", kernel + "int main() { int* x; cudaMalloc(&x, 1024); k<<<1, 32>>>(x); }")
        self.assertEqual(self.fovea("cuda", "a.cu", "--page", "out/a.html").returncode, 0)
        page = (self.folder / "out/a.html").read_text()
        self.assertNotIn("<script>", page)
        self.assertIn("// <script>", html.unescape(page))
        self.assertIn("sectors touched: 32, needed: 4", page)
