"""Runs clang-tidy on everything that build/ compiles as C++, which includes the emulated CUDA.

A pass is remembered under a hash of all that could change it, so only changed files are linted.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fovea" / "tidy"
TIDY = "clang-tidy-22"  # The first that skips system headers, which makes it five times as fast.

# g++'s own switches, which clang refuses, and those that a lint has no use for.
UNWANTED = re.compile(r"-fno-tree-.*|-fno-ipa-sra|--param=.*|-Wno-restrict|-Werror|-O\d")

# Highway would parse each kernel once for each instruction set; one is enough for a lint.
ONE_TARGET = "-DHWY_COMPILE_ONLY_STATIC"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, capture_output=True, text=True).stdout


@functools.cache
def content_hash(file: str) -> str:
    return hashlib.sha256((BUILD / file).read_bytes()).hexdigest()


def fingerprint(compiler: str, flags: list[str], file: str) -> str:
    rule = output_of([compiler, *flags, "-M", "-MT", "inputs", file])
    inputs = shlex.split(rule.replace("\\\n", " "))[1:] + [str(ROOT / ".clang-tidy")]
    parts = [output_of([TIDY, "--version"]), *flags, *map(content_hash, inputs)]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def passes(entry: dict[str, str]) -> bool:
    compiler, *words = shlex.split(entry["command"])
    flags = [word for word in words[: words.index("-o")] if not UNWANTED.fullmatch(word)]
    flags.append(ONE_TARGET)
    note = PASSES / fingerprint(compiler, flags, entry["file"])
    if note.exists():
        return True
    command = [
        TIDY,
        "--quiet",
        f"--config-file={ROOT / '.clang-tidy'}",
        entry["file"],
        "--",
        *flags,
    ]
    result = subprocess.run(command, cwd=BUILD, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    note.touch()
    return True


def main() -> None:
    PASSES.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entries = [entry for entry in entries if entry["file"].endswith(".cpp")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy found faults in {failures} of {len(entries)} files")
    sys.exit(1 if failures or not entries else 0)


if __name__ == "__main__":
    main()
