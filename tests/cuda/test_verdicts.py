"""The emulator's verdicts on programs of ordinary CUDA."""

import os
import re
import subprocess

from support import HERE, ROOT, CommandTest

EXAMPLES = sorted((ROOT / "examples/cuda").rglob("*.cu"))
BARRIER = re.compile(r"\s*(__syncthreads|__syncwarp|\w+\.sync)\(\);")


class Verdicts(CommandTest):
    def test_each_kernel_gets_its_verdict_at_its_line(self):
        source = (HERE / "verdicts.cu").read_text()
        names = set(re.findall(r'(?:KERNEL\(|name == "|\{")(\w+)', source)) - {"kernel"}
        marks = {
            name: (kind, number + 1)
            for number, line in enumerate(source.splitlines())
            for name, kind in re.findall(r"(\w+): ([a-z ]+)", line.partition(";  // ")[2])
        }
        self.assertLess(set(marks), names)
        program = self.folder / "verdicts"
        self.assertEqual(self.fovea("cuda", HERE / "verdicts.cu", "--program", program).stderr, "")
        for name in sorted(names):
            with self.subTest(name):
                limit = {"FOVEA_CUDA_TIME_LIMIT": "0.2"} if name == "endless" else {}
                run = subprocess.run(
                    [program, name],
                    env=os.environ | limit,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                kind, line = marks.get(name, (None, 0))
                if kind is None:
                    self.assertEqual(run.stderr, "fovea: no fault in 1 launch\n")
                else:
                    verdict = "warning" if kind == "warning" else f"fault: {kind}"
                    self.assertIn(f"verdicts.cu:{line}: {verdict}: ", run.stderr)
                self.assertEqual(run.returncode, 0 if kind in (None, "warning") else 1)

    def test_a_hang_says_where_the_other_threads_stand(self):
        result = self.cuda(HERE / "verdicts.cu", "--time-limit", "0.3", "--", "endless")
        (fault,) = result["faults"]
        self.assertEqual(fault["kind"], "time limit")
        self.assertRegex(
            fault["message"], rf"thread \(5, 0, 0\).* waits at \S+:{fault['line'] + 1}"
        )

    def test_races_can_be_allowed(self):
        result = self.cuda(HERE / "verdicts.cu", "--allow-races", "--", "many_values_to_a_flag")
        self.assertEqual((result["faults"], result["warnings"][0]["kind"]), ([], "race"))

    def test_the_corners_of_the_language(self):
        result = self.cuda(HERE / "language.cu")
        self.assertEqual(result["faults"] + result["warnings"], [])
        self.assertEqual(
            result["output"], "thread 0 of 1\nthread 1 of 1\ncudaErrorMemoryAllocation\n"
        )
        self.assertEqual(result["status"], 2)


class Examples(CommandTest):
    def test_each_is_right(self):
        self.assertGreaterEqual(len(EXAMPLES), 12)
        for file in EXAMPLES:
            with self.subTest(file.name):
                result = self.cuda(file)
                self.assertEqual(result["faults"] + result["warnings"], [])
                self.assertEqual(result["status"], 0)
                self.assertTrue(result["output"].endswith("right\n"), result["output"])

    def test_each_barrier_is_missed(self):
        removed = 0
        for file in EXAMPLES:
            lines = file.read_text().splitlines()
            for index in [i for i, line in enumerate(lines) if BARRIER.match(line)]:
                with self.subTest(f"{file.name}:{index + 1}"):
                    broken = self.write(
                        file.name, "\n".join([*lines[:index], ";", *lines[index + 1 :]])
                    )
                    (fault,) = self.cuda(broken)["faults"]
                    self.assertRegex(fault["kind"], "race|unwritten")
                    self.assertEqual(fault["file"], str(broken))
                    self.assertRegex(lines[fault["line"] - 1], r"\[| = |is_last")
                    removed += 1
        self.assertGreaterEqual(removed, 20)
