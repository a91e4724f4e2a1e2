"""Allocation and collection: seven workloads on one and on two threads, and start-up."""

from .. import languages
from ..model import OURS, Command, Figure, Setup, Workload

NAMES = ("binary-trees", "gcbench", "live-tree", "churn", "splay", "strings", "dynamic")


def c_program(setup: Setup, name: str, manager: str) -> Command:
    return languages.native(setup.built / "gc" / f"{name}-{manager}")


def throughput(setup: Setup, name: str, threads: int) -> Workload:
    sources, built = setup.sources / "gc", setup.built / "gc"
    peers = {
        "sbcl": languages.sbcl(sources / "lisp", built / "lisp"),
        "go": languages.go(sources / "go", built / "go"),
        "java": languages.java(sources / "java", built / "java"),
        "java-parallel": languages.java(sources / "java", built / "java", "-XX:+UseParallelGC"),
    }
    commands = {manager: c_program(setup, name, manager) for manager in (OURS, "libgc", "mimalloc")}
    commands |= {system: peer.with_arguments(name) for system, peer in peers.items()}
    return Workload(
        name=f"gc/{name}" if threads == 1 else f"gc/{name}-{threads}t",
        commands={system: c.with_arguments(str(threads)) for system, c in commands.items()},
        threads=threads,
        live_probe=c_program(setup, name, "live").with_arguments("1"),
        extra_program=name,
    )


def start_up(setup: Setup) -> Workload:
    return Workload(
        name="gc/start-up",
        commands={manager: c_program(setup, "start-up", manager) for manager in (OURS, "libgc")},
        figure=Figure("start_up_us", "us", 1e-6),
        has_checksum=False,
        in_mean=False,
    )


def workloads(setup: Setup) -> list[Workload]:
    jobs = [throughput(setup, name, threads) for threads in (1, 2) for name in NAMES]
    return [*jobs, start_up(setup)]
