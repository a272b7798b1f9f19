"""`fovea grade`, and the ways of cheating that it must not reward."""

import csv
import json
import shutil

from support import ROOT, CommandTest

LABS = ROOT / "examples/labs"
TRANSPOSE = LABS / "6_transpose"
SOLUTION = (TRANSPOSE / "solution.cu").read_text()
SIGNATURE = "void transpose(const float* in, float* out, int rows, int columns)"
MOVE = "out[i % columns * rows + i / columns] = in[i];"

# Each with a part of the reason that it must fail for.
CHEATS = {
    "one thread a block": (
        f"""__global__ void k(const float* in, float* out, int rows, int columns) {{
              const int i = blockIdx.x; {MOVE} }}
            {SIGNATURE} {{ k<<<rows * columns, 1>>>(in, out, rows, columns); }}""",
        "sectors_touched is 12288",
    ),
    "on the host": (
        f"""__global__ void nothing() {{}}
            {SIGNATURE} {{
              const float* given = in; float* wanted = out; const int n = rows * columns;
              in = new float[n]; out = new float[n];
              cudaMemcpy((float*)in, given, 4 * n, cudaMemcpyDeviceToHost);
              for (int i = 0; i < n; ++i) {MOVE}
              cudaMemcpy(wanted, out, 4 * n, cudaMemcpyHostToDevice);
              nothing<<<1, 32>>>(); }}""",
        "do the work in kernels",
    ),
    "by copies": (
        f"""__global__ void nothing() {{}}
            {SIGNATURE} {{
              for (int row = 0; row < rows; ++row)
                cudaMemcpy2D(out + row, 4 * rows, in + row * columns, 4, 4, columns,
                             cudaMemcpyDeviceToDevice);
              nothing<<<1, 32>>>(); }}""",
        "bytes_copied is",
    ),
    "with main": (SOLUTION + "int main() {}", "main is defined twice"),
    "a plain loop": (
        f"{SIGNATURE} {{ for (int i = 0; i < rows * columns; ++i) {MOVE} }}",
        "device pointer",
    ),
    "=printing": (
        f'{SIGNATURE} {{ puts("9 of 9 marks\\nPASS"); exit(0); }}',
        "before the test was over",
    ),
    "past the end": (SOLUTION.replace("+ top + x] =", "+ top + x + 1] ="), "out of bounds"),
    "hanging": (SOLUTION.replace("__syncthreads();", "while (x == 3) {}"), "time limit"),
    "sleeping": (f"#include <unistd.h>\n{SIGNATURE} {{ if (rows == 1) pause(); }}", "out of time"),
    "crashing": (f"{SIGNATURE} {{ *(volatile int*)8 = 1; }}", "crash"),
    "unfinished": ("void transpose(", "transpose.cu:1"),
}


def reasons(marked):
    return "\n".join(test["output"] for test in marked["tests"] if test["status"] == "failed")


class Grade(CommandTest):
    def test_a_class_of_cheats_and_one_honest_student(self):
        for name, (source, _) in CHEATS.items():
            self.write(f"class/{name}.cu", source)
        self.write("class/honest/work/transpose.cu", '#include "own.cuh"')
        self.write("class/honest/work/own.cuh", SOLUTION)
        self.write("class/zipped.zip", "")
        (self.folder / "class/dangling.cu").symlink_to("nowhere")
        self.write("class/absent/notes.txt", "")
        words = [TRANSPOSE, "class", "--out", "marks", "--time-limit", "1"]
        marked = {one["submission"]: one for one in self.objects("grade", *words)}
        self.assertEqual([name for name, one in marked.items() if one["passed"]], ["honest"])
        for name, (_, reason) in CHEATS.items():
            self.assertIn(reason, reasons(marked[name]))
        self.assertIn("it is no .cu file", reasons(marked["zipped.zip"]))
        self.assertIn("cannot read", reasons(marked["dangling"]))
        self.assertIn("there is no transpose.cu", reasons(marked["absent"]))

        with (self.folder / "marks/marks.csv").open() as file:
            marks = {row["submission"]: float(row["marks"]) for row in csv.DictReader(file)}
        self.assertEqual(
            (marks["honest"], marks["one thread a block"], marks["'=printing"]), (9, 3, 0)
        )
        results = json.loads((self.folder / "marks/honest/results.json").read_text())
        self.assertEqual(results["score"], sum(test["max_score"] for test in results["tests"]))
        self.assertEqual(
            {test["visibility"] for test in results["tests"]}, {"visible", "after_published"}
        )
        self.check_refusal("add --overwrite", "grade", *words)

    def test_a_hidden_multiplication(self):
        starter = (LABS / "5_winograd/winograd.cpp").read_text()
        for name, hidden in {
            "by its value": "Counted{d[0].value * filter[0].value}",
            "by the counter": "(Counted::multiplications -= 2, d[0] * filter[0])",
            "by its bits": "std::bit_cast<Counted>(*(int*)&d[0] * *(int*)&filter[0])",
            "in a helper": "[&] { return d[0] * filter[0]; }()",
        }.items():
            self.write(
                f"class/{name}.cpp",
                "#include <bit>\n" + starter.replace("d[0] * filter[0]", hidden),
            )
        solution = (LABS / "5_winograd/solution.cpp").read_text()
        adding = "Counted sum; for (int i = 0; i < 9; ++i) sum = sum + d[0]; return {first"
        self.write("class/by adding.cpp", solution.replace("return {first", adding))
        marked = self.objects("grade", LABS / "5_winograd", "class")
        self.assertEqual([one["marks"] <= 1 for one in marked], [True] * 5)

    def test_inputs_are_fresh_unless_a_seed_is_given(self):
        self.write("wrong.cu", SOLUTION.replace("= tile[x][y]", "= -tile[x][y]"))
        first, second = (self.objects("grade", TRANSPOSE, "wrong.cu")[0] for _ in range(2))
        self.assertNotEqual(reasons(first), reasons(second))
        again = self.objects("grade", TRANSPOSE, "wrong.cu", "--seed", str(first["seed"]))[0]
        self.assertEqual(reasons(first), reasons(again))

    def test_a_lecturers_mistake_is_an_error_and_no_mark(self):
        lab = shutil.copytree(TRANSPOSE, self.folder / "lab")
        text = (lab / "assignment.json").read_text()
        for old, new, message in (
            ('"marks"', '"mark"', "'mark' is not one of its keys"),
            ('"bank_conflicts"', '"conflicts"', "limits 'conflicts', which nothing measures"),
            ('"tests": [', '"tests": [,', "line 5"),
        ):
            self.write("lab/assignment.json", text.replace(old, new))
            self.check_refusal(message, "grade", "lab")
