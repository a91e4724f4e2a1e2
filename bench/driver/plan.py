"""Narrows the list of workloads to what was asked for and can be run."""

import shutil
from dataclasses import replace
from pathlib import Path

from .model import OURS, BenchError, Command, Workload


def system_names(workloads: list[Workload]) -> list[str]:
    return list(dict.fromkeys(system for workload in workloads for system in workload.commands))


def add_extras(workloads: list[Workload], extras: list[tuple[str, Path]]) -> list[Workload]:
    for name, folder in extras:
        if name in system_names(workloads):
            raise BenchError(f"there is already a system named {name}")
        workloads = [with_extra(workload, name, folder) for workload in workloads]
    return workloads


def with_extra(workload: Workload, name: str, folder: Path) -> Workload:
    if workload.extra_program is None:
        return workload
    command = Command((str(folder / workload.extra_program), str(workload.threads)))
    return replace(workload, commands={**workload.commands, name: command})


def choose_workloads(workloads: list[Workload], name: str) -> list[Workload]:
    chosen = [workload for workload in workloads if name in (workload.name, workload.area)]
    if not chosen:
        known = [*dict.fromkeys(w.area for w in workloads), *(w.name for w in workloads)]
        raise BenchError(f"no workload or area is named {name}. The names are:\n  "
                         + "\n  ".join(known))
    return chosen


def choose_systems(workloads: list[Workload], names: list[str]) -> list[Workload]:
    known = system_names(workloads)
    for name in names:
        if name not in known:
            raise BenchError(f"no system is named {name}. The names are: {', '.join(known)}")
    return [replace(w, commands={s: c for s, c in w.commands.items() if s in names})
            for w in workloads]


def missing_program(command: Command) -> str | None:
    """The first program that the command needs, lacks and cannot build."""
    needed = [command.argv[0]]
    if command.build:
        if Path(command.argv[0]).is_relative_to(command.build.output):
            needed.clear()
        needed.insert(0, command.build.argv[0])
    return next((program for program in needed if not shutil.which(program)), None)


def skip_missing(workloads: list[Workload]) -> list[Workload]:
    """Leaves out the peers that are not installed, and says so. Tenure itself must be there."""
    skipped: dict[str, list[tuple[str, str]]] = {}
    runnable = []
    for workload in workloads:
        commands = {}
        for system, command in workload.commands.items():
            program = missing_program(command)
            if program is None:
                commands[system] = command
            elif system == OURS:
                raise BenchError(f"{program} is missing: build with -DTENURE_BENCH=ON")
            else:
                skipped.setdefault(system, []).append((workload.name, program))
        if commands:
            runnable.append(replace(workload, commands=commands))

    for system, gaps in skipped.items():
        names = ", ".join(name for name, _ in gaps)
        where = f" on {names}" if system in system_names(runnable) else ""
        print(f"Skipping {system}{where}: {gaps[0][1]} is missing")
    if not runnable:
        raise BenchError("none of the chosen systems can run any of the chosen workloads")
    return runnable
