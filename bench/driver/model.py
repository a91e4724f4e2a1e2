"""What an area lists, and what comes of running it.

A program reports by printing lines of the form `key value`. The driver reads `checksum`,
`max_pause_ms`, `version` and the key of the workload's figure. It measures `wall_s`, `cpu_s` and
`rss_mb` from outside, unless the program prints its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OURS = "tenure"

Report = dict[str, str]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def read_report(output: str) -> Report:
    """Collects the `key value` lines. The first of each key wins."""
    report: Report = {}
    for line in output.splitlines():
        key, _, value = line.partition(" ")
        report.setdefault(key, value.strip())
    return report


@dataclass(frozen=True)
class Setup:
    """The folder bench/ in the checkout, and its counterpart in the build."""

    sources: Path
    built: Path


@dataclass(frozen=True)
class Build:
    """A compiler's command, run once however many workloads need it."""

    argv: tuple[str, ...]
    sources: Path
    output: Path


@dataclass(frozen=True)
class Command:
    """How one system runs one workload. With no `build`, the program must exist already."""

    argv: tuple[str, ...]
    build: Build | None = None
    read: Callable[[str], Report] = read_report

    def with_arguments(self, *arguments: str) -> "Command":
        return Command(self.argv + arguments, self.build, self.read)


@dataclass(frozen=True)
class Figure:
    """The time by which systems are compared, and how many seconds its unit is."""

    key: str
    unit: str
    seconds: float


WALL_TIME = Figure("wall_s", "s", 1)


@dataclass(frozen=True)
class Workload:
    """One job, named area/name, and the command that does it on each system."""

    name: str
    commands: dict[str, Command]
    figure: Figure = WALL_TIME
    has_checksum: bool = True
    in_mean: bool = True
    threads: int = 1
    # Prints `peak_live_mb` for one thread, from which the memory bound follows.
    live_probe: Command | None = None
    # The name of this workload's program in a folder given with --extra.
    extra_program: str | None = None
    least_runs: int = 1
    # More keys, whose medians are printed after the row.
    details: tuple[str, ...] = ()

    @property
    def area(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class Medians:
    """One system's medians on one workload. `time` is in the unit of the workload's figure."""

    time: float
    cpu_s: float | None
    rss_mb: float | None
    max_pause_ms: float | None
    version: str | None
    details: dict[str, float | None]


@dataclass(frozen=True)
class Result:
    workload: Workload
    systems: dict[str, Medians]
    memory_bound_mb: float | None

    def ratio(self, system: str) -> float | None:
        """How many times as long as Tenure the system took."""
        ours, theirs = self.systems.get(OURS), self.systems[system]
        return theirs.time / ours.time if ours and ours.time and theirs.time else None
