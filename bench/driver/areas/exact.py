"""Exact frames beside conservative ones and a shadow stack, and walking them beside libgcc."""

from .. import languages
from ..model import OURS, Figure, Setup, Workload

PROGRAMS = ("takl", "fibonacci", "sort", "tree", "derive", "closures")
BUILDS = {OURS: "exact", "conservative": "conservative", "shadow-stack": "shadow"}


def workloads(setup: Setup) -> list[Workload]:
    built = setup.built / "exact"
    walk = languages.native(built / "walk")
    calls = [Workload(f"exact/{program}",
                      {system: languages.native(built / name).with_arguments(program)
                       for system, name in BUILDS.items()},
                      Figure("client_s", "s", 1))
             for program in PROGRAMS]
    return [*calls, Workload("exact/walk", {OURS: walk, "libgcc": walk.with_arguments("libgcc")},
                             Figure("ns", "ns", 1e-9), has_checksum=False, in_mean=False)]
