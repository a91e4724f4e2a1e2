"""Debian's programs that link libgc, unchanged, on it and on Tenure's."""

import hashlib

from ..model import OURS, Build, Command, Figure, Report, Setup, Workload, read_report

SIZES = {"guile": 2, "ecl": 4, "crystal": 1, "neko": 3, "nix": 3, "w3m": 6, "poke": 10,
         "asymptote": 3}


def read_output(output: str) -> Report:
    """The launcher's lines follow all that the program printed."""
    printed, key, rest = output.rpartition("\nwall_s ")
    return read_report(key + rest) | {"checksum": hashlib.sha256(printed.encode()).hexdigest()}


def workloads(setup: Setup) -> list[Workload]:
    job = str(setup.sources / "clients" / "job.sh")
    built = setup.built / "clients"
    prefixes = {OURS: ("env", f"LD_LIBRARY_PATH={setup.built.parent / 'lib' / 'tenure'}"),
                "libgc": ("env",)}

    def commands(client: str, size: str) -> dict[str, Command]:
        folder = built / client
        prepare = Build((job, "prepare", client, size), folder, folder)
        argv = ("env", "-C", str(folder), job, "run", client, size)
        return {system: Command(prefix + argv, prepare, read_output)
                for system, prefix in prefixes.items()}

    malloc = {system: Command((*prefix, str(built / "malloc")))
              for system, prefix in prefixes.items()}
    return [
        *(Workload(f"clients/{client}", commands(client, str(size)))
          for client, size in SIZES.items()),
        Workload("clients/malloc", malloc, Figure("ns", "ns", 1e-9), has_checksum=False,
                 in_mean=False),
    ]
