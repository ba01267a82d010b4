"""Prints how near the Arm kernels' inner loops come to each core's peak, by llvm-mca.

The loops are those that the compiler made: they are read from the objects of the cross build.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CORES = {"A53": "cortex-a53", "A55": "cortex-a55", "A76": "cortex-a76", "N2": "neoverse-n2"}
ITERATIONS = 500
BRANCH = re.compile(r"(b|b\.\w+|cbn?z \w+,|tbn?z \w+, #\w+,) ([0-9a-f]+) <")


@dataclass(frozen=True)
class Loop:
    """The innermost loop, of the functions that match, with the most arithmetic."""

    title: str
    isa: str
    function: str
    arithmetic: tuple[str, ...]  # The beginnings of its mnemonics.
    products: float  # Multiply-accumulates for each of those instructions, on average.
    cores: tuple[str, ...]
    timed_as: str | None = None  # A mnemonic that stands in for the arithmetic.


WIDENING = ("smull", "smlal", "sadalp")
LATER = ("A55", "A76", "N2")
LOOPS = (
    Loop("8-bit GEMM", "neon", "gemm_panels.*ByteMath", WIDENING, 16 / 3, ("A53",)),
    Loop("8-bit GEMM", "neon_dot", "gemm_panels.*ByteMath", ("sdot",), 16, LATER),
    Loop("8-bit GEMM", "neon_i8mm", "gemm_panels.*ByteMath", ("smmla",), 32, ("N2",)),
    Loop("Float GEMM", "neon", "gemm_panels.*FloatMath", ("fmla",), 4, ("A53",)),
    Loop("Float GEMM", "neon_dot", "gemm_panels.*FloatMath", ("fmla",), 4, LATER),
    Loop("Float GEMM", "neon_dot", "gemm_panels.*FloatMath", ("fmla",), 4, ("A55",), "mla"),
    Loop("fp16 GEMM", "neon_fp16", "sum_tile", ("fmla",), 8, LATER),
    Loop("fp16 GEMM", "neon_fp16", "sum_tile", ("fmla",), 8, ("A55",), "mla"),
    Loop("Winograd, int16", "neon", "multiply_point.*Integer", ("smlal",), 4, ("A53", *LATER)),
    Loop("Winograd, float", "neon", "multiply_point.*Float", ("fmla",), 4, ("A53",)),
    Loop("Winograd, float", "neon_dot", "multiply_point.*Float", ("fmla",), 4, LATER),
    Loop("Winograd, float", "neon_dot", "multiply_point.*Float", ("fmla",), 4, ("A55",), "mla"),
)


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, check=True, text=True, stdout=subprocess.PIPE).stdout


def inner_loops(listing: str, function: str) -> Iterator[list[str]]:
    """Each run of instructions that has no branch but one back to its start."""
    for section in listing.split("\n\n"):
        if not re.search(function, section.partition("\n")[0]):
            continue
        straight: dict[int, str] = {}
        for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", section, re.MULTILINE):
            instruction = " ".join(text.partition("//")[0].split())
            if branch := BRANCH.match(instruction):
                if (start := int(branch[2], 16)) in straight:
                    yield [*(i for at, i in straight.items() if at >= start), f"{branch[1]} 0"]
                straight = {}
            else:
                straight[int(address, 16)] = instruction


def statistic(name: str, instructions: list[str], core: str) -> float:
    report = output_of(
        "llvm-mca-16",
        "-mtriple=aarch64",
        f"-mcpu={CORES[core]}",
        "-mattr=+dotprod,+i8mm,+fullfp16",
        f"-iterations={ITERATIONS}",
        text="\n".join(instructions),
    )
    return float(report.partition(f"{name}:")[2].split()[0])


def row(loop: Loop, build: Path) -> list[str]:
    (built,) = build.glob(f"**/kernels_{loop.isa}.dir/**/*.o")
    listing = output_of("aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", built)

    def arithmetic(instructions: list[str]) -> list[str]:
        return [i for i in instructions if i.startswith(loop.arithmetic)]

    body = max(inner_loops(listing, loop.function), key=lambda found: len(arithmetic(found)))
    alone = arithmetic(body)
    title = loop.title
    if loop.timed_as:
        title += f", `{loop.arithmetic[0]}` timed as `{loop.timed_as}`"
        body, alone = (
            [i.replace(loop.arithmetic[0], loop.timed_as) for i in part] for part in (body, alone)
        )

    def cell(core: str) -> str:
        cycles = statistic("Total Cycles", body, core) / ITERATIONS
        peak = statistic("Block RThroughput", alone, core)
        return f"{peak / cycles:.0%} ({len(alone) * loop.products / cycles:.1f})"

    cells = (cell(core) if core in loop.cores else "" for core in CORES)
    return [title, f"`{loop.isa}`", f"{len(alone)} of {len(body)}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the aarch64 preset")
    build = parser.parse_args().build
    header = ["Loop", "Set", "Arithmetic", *CORES]
    print("Share of the peak (multiply-accumulates a cycle)\n")
    for cells in header, ["---"] * len(header), *(row(loop, build) for loop in LOOPS):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
