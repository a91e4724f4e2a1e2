"""Builds the peers, runs the programs and takes the medians."""

import os
import shlex
import statistics
import subprocess
from pathlib import Path

from .model import WALL_TIME, BenchError, Command, Medians, Report, Result, Setup, Workload

# Every system runs on its default settings, whatever the user's shell has set.
TUNING_PREFIXES = ("TENURE_", "GC_", "MIMALLOC_")
TUNING_VARIABLES = ("GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG",
                    "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")

# The memory that Tenure aims to stay within: a multiple of the peak live data, plus a constant.
BOUND_FACTOR = 2
BOUND_ALLOWANCE_MB = 16


def execute(argv: tuple[str, ...], folder: Path | None = None) -> str:
    """Returns what the program printed, its standard output before its standard error."""
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(TUNING_PREFIXES) and name not in TUNING_VARIABLES}
    try:
        done = subprocess.run(argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BenchError(f"cannot run {argv[0]}: {error.strerror}") from error
    output = f"{done.stdout}\n{done.stderr}"
    if done.returncode != 0:
        raise BenchError(f"`{shlex.join(argv)}` failed with status {done.returncode}:\n"
                         + output.strip())
    return output


def median(reports: list[Report], key: str) -> float | None:
    try:
        values = [float(report[key]) for report in reports if key in report]
    except ValueError as error:
        raise BenchError(f"a program printed a bad {key}: {error}") from error
    return statistics.median(values) if values else None


def take_medians(workload: Workload, system: str, reports: list[Report]) -> Medians:
    time = median(reports, workload.figure.key)
    if time is None:
        raise BenchError(f"{workload.name}: {system} printed no {workload.figure.key}")
    # The CPU time of a whole process says nothing about a figure that covers only part of it.
    cpu_s = median(reports, "cpu_s") if workload.figure == WALL_TIME else None
    return Medians(time, cpu_s, median(reports, "rss_mb"), median(reports, "max_pause_ms"),
                   reports[0].get("version"),
                   {key: median(reports, key) for key in workload.details})


def check_answers(workload: Workload, reports: dict[str, list[Report]]) -> None:
    answers = {system: {report.get("checksum") or "none" for report in runs}
               for system, runs in reports.items()}
    distinct = {answer for given in answers.values() for answer in given}
    if len(distinct) > 1 or "none" in distinct:
        lines = [f"  {system}: {', '.join(sorted(given))}" for system, given in answers.items()]
        problem = "the checksums disagree" if len(distinct) > 1 else "no checksum was printed"
        raise BenchError("\n".join([f"{workload.name}: {problem}", *lines]))


class Runner:
    def __init__(self, setup: Setup) -> None:
        self.launcher = setup.built / "tools" / "measure"
        self.peak_live_mb: dict[Command, float] = {}
        if not self.launcher.is_file():
            raise BenchError(f"{self.launcher} is missing: build with -DTENURE_BENCH=ON")

    def build(self, workloads: list[Workload]) -> None:
        """Always rebuilds, because PATH may name other compilers than it did last time."""
        builds = [c.build for workload in workloads for c in workload.commands.values() if c.build]
        for build in dict.fromkeys(builds):
            print(f"Building {build.output}", flush=True)
            build.output.mkdir(parents=True, exist_ok=True)
            execute(build.argv, build.sources)

    def run(self, command: Command) -> Report:
        return command.read(execute((str(self.launcher), *command.argv)))

    def memory_bound_mb(self, workload: Workload) -> float | None:
        probe = workload.live_probe
        if probe is None:
            return None
        if probe not in self.peak_live_mb:
            self.peak_live_mb[probe] = float(self.run(probe)["peak_live_mb"])
        return BOUND_FACTOR * self.peak_live_mb[probe] * workload.threads + BOUND_ALLOWANCE_MB

    def measure(self, workload: Workload, runs: int) -> Result:
        """The systems take turns, so that a drift in the machine's speed falls on all alike."""
        reports: dict[str, list[Report]] = {system: [] for system in workload.commands}
        for _ in range(max(runs, workload.least_runs)):
            for system, command in workload.commands.items():
                reports[system].append(self.run(command))
            if workload.has_checksum:
                check_answers(workload, reports)
        medians = {system: take_medians(workload, system, reports[system]) for system in reports}
        return Result(workload, medians, self.memory_bound_mb(workload))
