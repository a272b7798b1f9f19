"""Compares the PTX of each fovea_NAME kernel with cute_NAME's: the same instructions, on the same
values in the same order, with their results stored in the same places."""

import re
import sys
from pathlib import Path

REGISTER = re.compile(r"%[a-z]+\d+")


def effects(body):
    """The kernel's instructions, with each register replaced by where its value came from."""
    origins, lines = {}, []
    for statement in re.sub(r"//.*", "", body).split(";"):
        text = " ".join(statement.split()).strip("{} ")
        opcode, operands = re.fullmatch(r"([\w.:]*) ?(.*)", text).groups()
        registers = REGISTER.findall(operands)
        sources = REGISTER.sub(lambda m: origins.get(m[0], "?"), operands.partition(",")[2])
        sources = re.sub(r"\w*(param_\d|row)\b|\s", r"\1", sources)
        if opcode.startswith(("mma", "ldmatrix")):
            results, _, inputs = operands.partition("}")
            inputs = REGISTER.sub(lambda m: origins[m[0]], inputs)
            lines.append(opcode + inputs.replace(" ", ""))
            for i, name in enumerate(REGISTER.findall(results)):
                origins[name] = f"result{i}"
        elif opcode.startswith(("st.", "cp.")):
            lines.append(opcode + REGISTER.sub(lambda m: origins[m[0]], operands).replace(" ", ""))
        elif opcode.startswith(("ld.", "mov.", "cvt")):
            origins[registers[0]] = sources
    return lines


def main():
    ptx = Path(sys.argv[1]).read_text()
    kernels = dict(re.findall(r"\.entry (\w+)\(.*?\)\s*\{(.*?)\n\}", ptx, re.DOTALL))
    names = [name.removeprefix("fovea_") for name in kernels if name.startswith("fovea_")]
    failures = 0
    for name in names:
        ours, theirs = effects(kernels[f"fovea_{name}"]), effects(kernels[f"cute_{name}"])
        if ours != theirs or all(line.startswith("st.") for line in ours):
            failures += 1
            print(name, "differs:", *ours, "against:", *theirs, sep="\n  ")
    print(f"{failures} of {len(names)} wrappers differ from CuTe's")
    sys.exit(1 if failures or not names else 0)


if __name__ == "__main__":
    main()
