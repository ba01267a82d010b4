"""The benchmark's results, as Markdown tables and as JSON."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version

from bench import ferrule
from bench.machine import cpu_name
from bench.peers import PEERS
from bench.race import Race

NAMES = (ferrule.Ferrule.name, *(peer.name for peer in PEERS))


def versions() -> dict[str, str]:
    ours = ferrule.command("--version").split()[-1]
    return dict(zip(NAMES, [ours, *(version(peer.package) for peer in PEERS)], strict=True))


def mean_speedups(races: Sequence[Race]) -> dict[int, float]:
    """The geometric mean for each thread count."""
    speedups: dict[int, list[float]] = {}
    for race in races:
        if race.speedup:
            speedups.setdefault(race.threads, []).append(race.speedup)
    return {threads: statistics.geometric_mean(each) for threads, each in speedups.items()}


def as_json(races: Sequence[Race]) -> dict[str, object]:
    return {
        "cpu": cpu_name(),
        "versions": versions(),
        "results": [asdict(r) | {"median_ms": r.median_ms, "speedup": r.speedup} for r in races],
        "mean_speedup": mean_speedups(races),
    }


def as_text(races: Sequence[Race]) -> str:
    races = sorted(races, key=lambda race: race.threads)
    times = [
        [*_row(r, r.median_ms, ".2f"), f"{r.speedup:.2f}x" if r.speedup else ""] for r in races
    ]
    for threads, mean in mean_speedups(races).items():
        times.append(["Geometric mean", str(threads), *[""] * len(NAMES), f"{mean:.2f}x"])
    failures = {
        f"{name} cannot run {r.model}: {r.failures[name]}" for r in races for name in r.failures
    }
    header = ["Model", "Threads", *NAMES]
    paragraphs = [
        f"{cpu_name()}; " + ", ".join(f"{name} {number}" for name, number in versions().items()),
        "Median milliseconds, and the fastest peer's time over Ferrule's:",
        _table([*header, "Speed-up"], times),
        "Relative L2 error against Ferrule's reference backend:",
        _table(header, [_row(race, race.errors, ".1e") for race in races]),
        *sorted(failures),
    ]
    return "\n\n".join(paragraphs)


def _row(race: Race, figures: Mapping[str, float], spec: str) -> list[str]:
    cells = dict.fromkeys(NAMES, "-") | dict.fromkeys(race.failures, "cannot run")
    cells |= {name: format(figure, spec) for name, figure in figures.items()}
    return [race.model, str(race.threads), *cells.values()]


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *rest = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    rule = ["-" * first, *(":".rjust(width, "-") for width in rest)]
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], rest)] for row in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
