"""Locks, bindings, timeouts, interrupts and stops, as the time of one operation."""

from .. import languages
from ..model import OURS, Figure, Setup, Workload

PEERS = {
    "lock": ("pthreads", "sbcl"),
    "lock-2t": ("pthreads", "sbcl"),
    "lock-8t": ("pthreads", "sbcl"),
    "bind": ("sbcl",),
    "timeout": ("sbcl",),
    "stop-512": ("libgc", "sbcl"),
    "crowd": ("pthreads",),
    "hand-over": ("pthreads", "sbcl"),
    "interrupt": ("sbcl",),
}


def workloads(setup: Setup) -> list[Workload]:
    sources, built = setup.sources / "threads", setup.built / "threads"
    ours = (OURS, "tenure-shared")
    programs = {name: languages.native(built / name) for name in (*ours, "pthreads", "libgc")}
    programs["sbcl"] = languages.sbcl(sources / "lisp", built / "lisp")
    return [
        Workload(
            name=f"threads/{job}",
            commands={system: programs[system].with_arguments(job) for system in ours + peers},
            figure=Figure("ns", "ns", 1e-9),
            has_checksum=False,
            in_mean=False,
        )
        for job, peers in PEERS.items()
    ]
