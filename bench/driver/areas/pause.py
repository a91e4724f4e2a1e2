"""Pauses as the client sees them, and giving memory back. mimalloc shows the machine's noise."""

from .. import languages
from ..model import OURS, Command, Figure, Setup, Workload

MANAGERS = (OURS, "libgc", "mimalloc")
STALLS = ("stall_p999_ms", "least_share", "step_ns")


def workloads(setup: Setup) -> list[Workload]:
    sources, built = setup.sources / "pause", setup.built / "pause"

    def in_c(name: str) -> dict[str, Command]:
        return {m: languages.native(built / f"{name}-{m}").with_arguments("1") for m in MANAGERS}

    peers = {
        "go": languages.go(sources / "go", built / "go"),
        "java-zgc": languages.java(sources / "java", built / "java", "-XX:+UseZGC"),
    }
    return [
        Workload("pause/ring", in_c("ring") | peers, in_mean=False, least_runs=11),
        Workload("pause/graph-200m", in_c("graph-200"), in_mean=False, details=STALLS),
        Workload("pause/graph-2g", in_c("graph-2000"), in_mean=False, details=STALLS),
        Workload("pause/drop", {OURS: languages.native(built / "drop")},
                 Figure("seconds", "s", 1), has_checksum=False, in_mean=False),
    ]
