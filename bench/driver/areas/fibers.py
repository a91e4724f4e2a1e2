"""Fibers beside goroutines and Boost.Fiber, on one worker and on two, and the example server."""

from dataclasses import replace

from .. import languages
from ..model import OURS, Command, Figure, Setup, Workload

WITH_BOOST = ("spawn", "spawn-1000", "yield", "yield-1000", "round-trip", "buffered")
OTHERS = ("tree", "select", "pool", "blocking")
OPERATION = Figure("ns", "ns", 1e-9)


def jobs(setup: Setup) -> list[Workload]:
    built = setup.built / "fibers"
    programs = {name: languages.native(built / name) for name in (OURS, "tenure-shared")}
    programs["go"] = languages.go(setup.sources / "fibers" / "go", built / "go")

    def job(name: str, workers: int, figure: Figure = OPERATION, *details: str) -> Workload:
        boost = {"boost": languages.native(built / "boost")} if name in WITH_BOOST else {}
        commands = {system: program.with_arguments(name, str(workers))
                    for system, program in (programs | boost).items()}
        return Workload(f"fibers/{name}-{workers}w", commands, figure, has_checksum=False,
                        in_mean=False, details=details)

    lateness = Figure("late_p99_ms", "ms", 1e-3)
    return [*(job(name, workers) for name in WITH_BOOST + OTHERS for workers in (1, 2)),
            *(job("wake", workers, lateness, "late_p50_ms") for workers in (1, 2)),
            job("parked", 2, OPERATION, "bytes_each")]


def servers(setup: Setup) -> list[Workload]:
    go = languages.go(setup.sources / "fibers" / "server", setup.built / "fibers" / "server")
    programs: dict[str, Command] = {
        OURS: languages.native(setup.built.parent / "examples" / "server"),
        "go": go,
        "go-bare": go.with_arguments("bare"),
    }
    load = str(setup.sources / "fibers" / "load.sh")
    return [Workload(f"server/{connections}",
                     {system: replace(program, argv=(load, str(connections), *program.argv))
                      for system, program in programs.items()},
                     Figure("us", "us", 1e-6), has_checksum=False, in_mean=False,
                     details=("requests_per_s", "p99_ms"))
            for connections in (4, 64, 1000)]


def workloads(setup: Setup) -> list[Workload]:
    return jobs(setup) + servers(setup)
