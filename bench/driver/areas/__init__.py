"""One module for each area, with a function `workloads(setup)`. They run in the order of AREAS."""

from ..model import Setup, Workload
from . import clients, exact, fibers, gc, pause, threads

AREAS = (gc.workloads, threads.workloads, fibers.workloads, exact.workloads,
         pause.workloads, clients.workloads)


def all_workloads(setup: Setup) -> list[Workload]:
    return [workload for area in AREAS for workload in area(setup)]
