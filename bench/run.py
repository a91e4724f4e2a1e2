#!/usr/bin/env python3
"""Runs Tenure and its peers in turn, checks that their answers agree, and compares them."""

import argparse
import sys
from pathlib import Path

from driver import areas, plan, report
from driver.model import BenchError, Setup
from driver.runner import Runner


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def extra_system(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not name or not folder:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=DIR")
    if not Path(folder).is_dir():
        raise argparse.ArgumentTypeError(f"{folder} is not a folder")
    return name, Path(folder).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR",
                        help="a CMake build with TENURE_BENCH=ON (default: build)")
    parser.add_argument("--only", metavar="NAME",
                        help="one workload, such as gc/splay, or one area, such as gc")
    parser.add_argument("--systems", metavar="A,B", help="the systems to run (default: all)")
    parser.add_argument("--runs", type=positive, default=5, metavar="N",
                        help="how many runs to take the median of (default: 5)")
    parser.add_argument("--extra", type=extra_system, action="append", default=[],
                        metavar="NAME=DIR",
                        help="also run `DIR/WORKLOAD THREADS` as the system NAME; may be repeated")
    return parser.parse_args()


def benchmark(arguments: argparse.Namespace) -> None:
    setup = Setup(Path(__file__).resolve().parent, arguments.build.resolve() / "bench")
    workloads = plan.add_extras(areas.all_workloads(setup), arguments.extra)
    if arguments.systems:
        systems = arguments.systems.split(",") + [name for name, _ in arguments.extra]
        workloads = plan.choose_systems(workloads, systems)
    if arguments.only:
        workloads = plan.choose_workloads(workloads, arguments.only)
    runner = Runner(setup)
    workloads = plan.skip_missing(workloads)
    runner.build(workloads)

    report.print_heading(arguments.runs)
    results = []
    for workload in workloads:
        results.append(runner.measure(workload, arguments.runs))
        report.print_result(results[-1])
    report.print_means(results)
    report.print_versions(results)
    report.write_json(results, arguments.build / "bench.json")


def main() -> int:
    try:
        benchmark(parse_arguments())
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
