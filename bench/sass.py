"""Reads the machine code that nvcc made, through NVIDIA's cuobjdump."""

import heapq
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

INSTRUCTION = re.compile(r"\s+/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+ )?([A-Z][\w.]*)([^;]*);")
INSTRUCTION_BYTES = 16
MULTIPLIES = ("HMMA", "HGMMA")  # From mma and wgmma.


@dataclass
class Instruction:
    opcode: str
    is_conditional: bool
    target: int | None  # Of a branch, as a place in the kernel's list.


@dataclass
class Kernel:
    registers: int = 0
    code: list[Instruction] = field(default_factory=list)

    def count(self, *opcodes: str, within: range | None = None) -> int:
        places = range(len(self.code)) if within is None else within
        return sum(self.code[place].opcode.startswith(opcodes) for place in places)

    def main_loop(self) -> range:
        """The loop with the most multiplies on tensor cores, or with none the longest. A jump back
        with no condition is the return from a rare case that nvcc has moved out of the way."""
        loops = [
            range(one.target, place + 1)
            for place, one in enumerate(self.code)
            if one.target is not None and one.target < place and one.is_conditional
        ]
        if self.count(*MULTIPLIES) == 0:
            return max(loops, key=len, default=range(0))
        return max(loops, key=lambda loop: (self.count(*MULTIPLIES, within=loop), -len(loop)))

    def shortest_exit(self, start: int, wide_stores: int) -> int | None:
        """The fewest instructions from `start` to an exit, by a way that is sure to make so many
        16-byte stores to global memory. A loop counts each time that the way goes round it."""
        waiting = [(0, start, 0)]
        seen = set()
        while waiting:
            length, place, stores = heapq.heappop(waiting)
            if (place, stores) in seen or place >= len(self.code):
                continue
            seen.add((place, stores))
            one = self.code[place]
            if one.opcode == "EXIT" and stores == wide_stores:
                return length + 1
            if re.match(r"STG.*\.128", one.opcode) and not one.is_conditional:
                stores = min(stores + 1, wide_stores)
            if one.target is not None:
                heapq.heappush(waiting, (length + 1, one.target, stores))
            if one.is_conditional or (one.target is None and one.opcode != "EXIT"):
                heapq.heappush(waiting, (length + 1, place + 1, stores))
        return None


def parse_instruction(line: str) -> Instruction | None:
    match = INSTRUCTION.match(line)
    if match is None:
        return None
    _, guard, opcode, operands = match.groups()
    if not opcode.startswith("BRA"):
        return Instruction(opcode, guard is not None, None)
    target = int(operands.split()[-1], 16) // INSTRUCTION_BYTES
    return Instruction(opcode, guard is not None or "," in operands, target)


def read_kernels(cuobjdump: Path, program: Path, card: str) -> dict[str, Kernel]:
    """By their symbols. Empty if the program has no machine code for the card."""
    command = [str(cuobjdump), "-sass", "-res-usage", "-arch", card, str(program)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    kernels: dict[str, Kernel] = {}
    kernel = Kernel()
    for line in text.splitlines():
        if name := re.match(r"\s*Function\s*:?\s*([^\s:]+)", line):
            kernel = kernels.setdefault(name[1], Kernel())
        elif registers := re.match(r"\s*REG:(\d+)", line):
            kernel.registers = int(registers[1])
        elif instruction := parse_instruction(line):
            kernel.code.append(instruction)
    return kernels
