"""The table on the terminal, and bench.json."""

import json
import statistics
from pathlib import Path

from .model import OURS, Result

ROW = "{:<21} {:<14} {:>12} {:>8} {:>8} {:>8} {:>13} {:>9} {}"


def cell(value: float | None, decimals: int, suffix: str = "") -> str:
    return "-" if value is None else f"{value:.{decimals}f}{suffix}"


def print_row(*cells: str) -> None:
    print(ROW.format(*cells).rstrip(), flush=True)


def print_heading(runs: int) -> None:
    print(f"\nMedians of {runs} run{'s' if runs > 1 else ''}. "
          f"A ratio is a system's time over {OURS}'s, so above 1 {OURS} is faster.\n")
    print_row("workload", "system", "time", "ratio", "CPU s", "RSS MB", "max pause ms",
              "bound MB", "")


def print_result(result: Result) -> None:
    name, figure, bound = result.workload.name, result.workload.figure, result.memory_bound_mb
    print()
    for system, medians in result.systems.items():
        over = system == OURS and bound is not None and (medians.rss_mb or 0) > bound
        time = cell(medians.time, 3 if medians.time < 10 else 1, f" {figure.unit}")
        details = "  ".join(f"{key} {cell(value, 2)}" for key, value in medians.details.items())
        print_row(name, system, time, cell(result.ratio(system), 2, "x"), cell(medians.cpu_s, 2),
                  cell(medians.rss_mb, 1), cell(medians.max_pause_ms, 2), cell(bound, 1),
                  "over the bound" if over else details)


def print_means(results: list[Result]) -> None:
    ratios: dict[tuple[str, str], list[float]] = {}
    for result in results:
        for system in result.systems:
            ratio = result.ratio(system)
            if ratio is not None and system != OURS and result.workload.in_mean:
                ratios.setdefault((result.workload.area, system), []).append(ratio)
    if ratios:
        print("\nGeometric means of the ratios")
    for (area, system), values in ratios.items():
        print(f"  {area:<8} {system:<14} {statistics.geometric_mean(values):6.2f}x"
              f"  (lowest {min(values):.2f}x of {len(values)})")


def print_versions(results: list[Result]) -> None:
    versions = {system: medians.version for result in results
                for system, medians in result.systems.items() if medians.version}
    if versions:
        print("\nVersions")
    for system, version in versions.items():
        print(f"  {system:<14} {version}")


def write_json(results: list[Result], path: Path) -> None:
    """A workload's own figure stands in `wall_s`, in seconds, so that ratios follow from it."""
    rows = [{"workload": result.workload.name,
             "system": system,
             "wall_s": round(medians.time * result.workload.figure.seconds, 12),
             "cpu_s": medians.cpu_s,
             "rss_mb": medians.rss_mb,
             "max_pause_ms": medians.max_pause_ms}
            for result in results for system, medians in result.systems.items()]
    path.write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
    print(f"\nWrote {path}")
