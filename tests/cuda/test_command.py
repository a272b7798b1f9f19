"""The command line of `fovea cuda`."""

from support import CommandTest


class Command(CommandTest):
    def test_files_headers_macros_arguments_and_status(self):
        self.write("my headers/k.cuh", "\n__global__ void k(int* x) { x[SIZE] = 1; }\n")
        self.write("a.cu", '\ufeff#include "k.cuh"\r\nvoid run(int* x) { k<<<1, 1>>>(x); }\r\n')
        self.write(
            "main.cu",
            "void run(int*);\n"
            "int main(int, char** words) {\n"
            "  int* x; cudaMalloc(&x, 8); run(x); puts(words[1]); return 3; }",
        )
        words = ["a.cu", "main.cu", "-I", "my headers"]
        outcome = self.fovea("cuda", *words, "-DSIZE=1", "--", "--json $HOME")
        self.assertEqual((outcome.stdout, outcome.returncode), ("--json $HOME\n", 3))
        self.assertEqual(outcome.stderr, "fovea: no fault in 1 launch\n")
        (fault,) = self.cuda(*words, "-DSIZE=2")["faults"]
        self.assertEqual((fault["file"], fault["line"]), (str(self.folder / "my headers/k.cuh"), 2))

    def test_what_it_lacks_takes_one_line(self):
        for line, name in (
            ("#include <thrust/sort.h>", "thrust/sort.h"),
            ("#include <cuComplex.h>", "cuComplex.h"),
            ("cudaGraph_t graph;", "cudaGraph_t"),
            ("__global__ void k(float* x) { *x = tex2D<float>(0, 1, 2); }", "tex2D"),
            ('__global__ void k() { asm volatile("bar.sync 1;"); }', "inline PTX"),
        ):
            self.write("a.cu", f"\n{line}\nint main() {{}}")
            errors = self.check_refusal(f"a.cu:2: the emulator has no {name}", "cuda", "a.cu")
            self.assertEqual(errors.count("\n"), 1)

    def test_no_verdict_is_not_no_fault(self):
        self.write("a.cu", "#include <unistd.h>\nint main() { _exit(0); }")
        self.assertNotIn("no fault", self.check_refusal("no verdict", "cuda", "a.cu"))
        self.check_refusal("leave --emu-fast out", "cuda", "a.cu", "--emu-fast")

    def test_bad_input(self):
        self.check_refusal("absent.cu", "cuda", "absent.cu")
        self.write("a.cu", "int main() {\n  return nothing;\n}")
        self.check_refusal("error: a.cu:2: 'nothing' was not declared", "cuda", "a.cu")
        self.check_refusal("must have no extension", "cuda", "a.cu", "--program", "a.cu")
        self.write("a.cu", "__global__ void k() {}\nint main() { k<<<1, 1>(); }")
        self.check_refusal("a.cu:2: this <<< has no >>>", "cuda", "a.cu")
        (self.folder / "a.cu").write_text("int main() {}", encoding="utf-16")
        self.check_refusal("save it in UTF-8", "cuda", "a.cu")
