"""How to build and run a folder of sources in each peer's language, with the tools on PATH."""

import re
from pathlib import Path

from .model import Build, Command, Report, read_report

# SBCL's heap cannot grow past this, and it collects each time a twentieth of it has been allocated.
SBCL_DYNAMIC_SPACE = "2GB"

JAVA_PAUSE = re.compile(r"\bPause .* (\d+[.,]\d+)ms$", re.MULTILINE)


def native(program: Path) -> Command:
    return Command((str(program),))


def go(sources: Path, output: Path) -> Command:
    program = str(output / "main")
    build = Build(("go", "build", "-buildvcs=false", "-o", program, "."), sources, output)
    return Command((program,), build)


def sbcl(sources: Path, output: Path) -> Command:
    program = str(output / "main")
    argv = ("sbcl", "--dynamic-space-size", SBCL_DYNAMIC_SPACE, "--script", "build.lisp", program)
    return Command((program,), Build(argv, sources, output))


def java(sources: Path, output: Path, *options: str) -> Command:
    files = sorted(path.name for path in sources.glob("*.java"))
    build = Build(("javac", "-d", str(output), *files), sources, output)
    # Pauses come from the log, as loading the management beans would add to the time measured.
    argv = ("java", *options, "-Xlog:gc:stderr:none", "-cp", str(output), "Main")
    return Command(argv, build, read_java_report)


def read_java_report(output: str) -> Report:
    """Adds what the collector's log tells: the longest pause, and which collector the JVM chose."""
    report = read_report(output)
    pauses = [float(pause.replace(",", ".")) for pause in JAVA_PAUSE.findall(output)]
    report.setdefault("max_pause_ms", str(max(pauses, default=0)))
    if "version" in report and "Using" in report:
        report["version"] += f" ({report['Using']})"
    return report
