"""The benchmark's results, as Markdown tables and as JSON."""

import math
import statistics
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version

from bench import ferrule
from bench.end_to_end import EndToEnd
from bench.groups import GROUPS
from bench.machine import cpu_name
from bench.peers import PEERS
from bench.plugins import Plugged
from bench.race import Race, advantage
from bench.runtime import Startup

OURS = ferrule.Ferrule.name
Rows = list[list[str]]


@dataclass
class Results:
    call_ms: dict[str, float] = field(default_factory=dict)  # By the name of the peer.
    races: list[Race] = field(default_factory=list)
    bundles: dict[str, Startup] = field(default_factory=dict)  # By model, on the fewest threads.
    end_to_end: list[EndToEnd] = field(default_factory=list)
    plugins: list[Plugged] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """Of the runtimes that were tried."""
        tried = {name for x in self.races for name in (*x.rounds_ms, *x.errors, *x.failures)}
        return [OURS, *(peer.name for peer in PEERS if peer.name in tried)]

    def by_threads(self) -> dict[int, list[Race]]:
        counts = sorted({race.threads for race in self.races})
        return {n: [race for race in self.races if race.threads == n] for n in counts}

    def versions(self) -> dict[str, str]:
        theirs = {peer.name: version(peer.package) for peer in PEERS if peer.name in self.names}
        return {OURS: ferrule.command("--version").split()[-1]} | theirs


@dataclass(frozen=True)
class Summary:
    """The speed-ups of the models of a group that both Ferrule and a peer ran."""

    group: str
    threads: int
    models: int
    mean: float
    worst: float
    worst_model: str


def summaries(results: Results) -> Iterator[Summary]:
    """Of each group that was timed whole, and of all the models."""
    for threads, races in results.by_threads().items():
        timed = {race.model for race in races}
        groups = {group: set(names) for group, names in GROUPS.items() if timed >= set(names)}
        if timed not in groups.values():
            groups["all"] = timed
        for group, names in groups.items():
            ratios = [(x.speedup, x.model) for x in races if x.speedup and x.model in names]
            if ratios:
                mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
                yield Summary(group, threads, len(ratios), mean, *min(ratios))


def as_json(results: Results) -> dict[str, object]:
    def entry(race: Race) -> dict[str, object]:
        errors = {name: x if math.isfinite(x) else None for name, x in race.errors.items()}
        return asdict(race) | {
            "errors": errors,
            "median_ms": race.median_ms,
            "speedup": race.speedup,
        }

    return {
        "cpu": cpu_name(),
        "versions": results.versions(),
        "call_ms": results.call_ms,
        "results": [*map(entry, results.races)],
        "bundles": {model: asdict(startup) for model, startup in results.bundles.items()},
        "groups": [*map(asdict, summaries(results))],
        "end_to_end": [*map(asdict, results.end_to_end)],
        "plugins": [*map(asdict, results.plugins)],
    }


def as_text(results: Results) -> str:
    names, by_threads = results.names, results.by_threads()
    fewest = min(by_threads, default=1)
    first = by_threads.get(fewest, [])
    versions = ", ".join(f"{name} {number}" for name, number in results.versions().items())
    sections = [
        ("The fastest peer's time over Ferrule's:", _groups(results)),
        *(
            (f"Median milliseconds on {_threads(n)}:", _speeds(races, first, names))
            for n, races in by_threads.items()
        ),
        (
            f"Milliseconds to load and run once, on {_threads(fewest)}:",
            _startups(first, names, results.bundles),
        ),
        (
            f"Peak memory in MiB, on {_threads(fewest)}:",
            _costs(first, names, lambda race: race.memory_mb, "Times less"),
        ),
        ("Milliseconds from a JPEG file to boxes, and the objects found:", _pipelines(results)),
        ("Milliseconds through the delegate or the execution provider:", _plugins(results)),
        ("An empty call, which is taken off the peers' times:", _calls(results)),
        (
            "Relative L2 error against Ferrule's reference backend:",
            [
                ["Model", *names],
                *(_row(race, names, race.errors, "{:.1e}".format) for race in first),
            ],
        ),
    ]
    failures = {
        f"- {name} cannot run {race.model}: {textwrap.shorten(reason, 150)}"
        for race in results.races
        for name, reason in race.failures.items()
    }
    tables = (f"{title}\n\n{_table(rows)}" for title, rows in sections if len(rows) > 1)
    return "\n\n".join([f"{cpu_name()}; {versions}", *tables, "\n".join(sorted(failures))]).strip()


def _groups(results: Results) -> Rows:
    return [
        ["Models", "Count", "Threads", "Geometric mean", "Worst", "On"],
        *(
            [x.group, str(x.models), str(x.threads), _ratio(x.mean), _ratio(x.worst), x.worst_model]
            for x in summaries(results)
        ),
    ]


def _speeds(races: Sequence[Race], first: Sequence[Race], names: list[str]) -> Rows:
    """With Ferrule's gain over the `first` races, which had the fewest threads."""
    rows = _costs(races, names, lambda race: race.median_ms, "Speed-up")
    if races is not first:
        rows[0].append(f"Over {_threads(first[0].threads)}")
        earlier = {race.model: race.median_ms.get(OURS) for race in first}
        for row, race in zip(rows[1:], races, strict=True):
            before, after = earlier.get(race.model), race.median_ms.get(OURS)
            row.append(_ratio(before and after and before / after))
    return rows


def _startups(races: Sequence[Race], names: list[str], bundles: Mapping[str, Startup]) -> Rows:
    rows = _costs(races, names, lambda race: race.startup_ms, "Speed-up")
    rows[0] += "Bundle", "Its load alone"
    for row, race in zip(rows[1:], races, strict=True):
        bundle = bundles.get(race.model)
        row += (_figure(bundle.total_ms), _figure(bundle.load_ms)) if bundle else ("-", "-")
    return rows


def _costs(
    races: Sequence[Race], names: list[str], cost: Callable[[Race], Mapping[str, float]], ratio: str
) -> Rows:
    rows = ([*_row(x, names, cost(x), _figure), _ratio(advantage(cost(x)))] for x in races)
    return [["Model", *names, ratio], *rows]


def _pipelines(results: Results) -> Rows:
    return [
        ["Model", "Threads", OURS, "Script", "Over", "Speed-up", "Objects"],
        *(
            [
                x.model,
                str(x.threads),
                _figure(x.ms),
                _figure(x.script_ms),
                x.peer,
                _ratio(x.script_ms / x.ms),
                f"{x.objects} and {x.script_objects}",
            ]
            for x in results.end_to_end
        ),
    ]


def _plugins(results: Results) -> Rows:
    return [
        ["Model", "Threads", "ferrule bench", "Plugin", "Longer by", "Set-up", "From the cache"],
        *(
            [
                x.model,
                str(x.threads),
                *map(_figure, (x.command_ms, x.plugin_ms)),
                f"{x.ratio - 1:+.1%}",
                *map(_figure, (x.set_up_ms, x.cached_set_up_ms)),
            ]
            for x in results.plugins
        ),
    ]


def _calls(results: Results) -> Rows:
    rows = ([name, f"{1000 * ms:.1f}"] for name, ms in results.call_ms.items())
    return [["Peer", "Microseconds"], *rows]


def _row(
    race: Race, names: list[str], figures: Mapping[str, float], show: Callable[[float], str]
) -> list[str]:
    cells = dict.fromkeys(names, "-") | dict.fromkeys(race.failures, "fails")
    cells |= dict.fromkeys(race.errors, "wrong") | {name: show(x) for name, x in figures.items()}
    return [race.model, *cells.values()]


def _figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _ratio(value: float | None) -> str:
    return f"{value:.2f}x" if value else "-"


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def _table(rows: Rows) -> str:
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *(":".rjust(width, "-") for width in rest)]
    header, *body = rows
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], rest)] for row in (header, rule, *body))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
