"""What tenure-maps prints and returns: tool.py BUILD."""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from building import ROOT, compile_program, run

build = Path(sys.argv[1]).resolve()
tool = build / "bin/tenure-maps"
source = ROOT / "tests/stackmap/mistakes.c"
names = re.findall(r"^FUNCTION\((\w+)\)", source.read_text(), re.MULTILINE)


def functions_with(text, output):
    return {line.partition("+")[0] for line in output.splitlines() if text in line}


def starting(prefix):
    return {name for name in names if name.startswith(prefix)}


with tempfile.TemporaryDirectory() as name:
    binary, other = Path(name) / "mistakes", Path(name) / "other"
    for compiler in ("clang", "gcc"):
        for flags in ("-O0", "-O2 -fPIC -shared", "-O2 -g"):
            compile_program(build, compiler, flags, source, binary)
            output = run(tool, binary, status=1)
            assert functions_with(": error: ", output) == starting("wrong_"), (flags, output)
            assert functions_with(": warning: ", output) == starting("suspect_"), (flags, output)
            assert functions_with(": not exact: ", output) == starting("inexact_"), (flags, output)
    assert re.search(r"^right_marked\+0x\w+ \(.*mistakes.c:\d+\): frame rsp\+\d+; saves .*; "
                     r"pointer \w+, pointer \w+$", output, re.MULTILINE), output
    assert ": frame " not in run(tool, "--quiet", binary, status=1)

    example = build / "examples/interpreter"
    assert run(tool, "--strict", "--quiet", example).endswith("errors: 0; warnings: 0\n")
    assert "0 of 0" in run(tool, tool)
    assert "usage" in run(tool, status=2) and "usage" in run(tool, "--help")
    assert "No such file" in run(tool, other, status=2)
    assert "not an ELF file" in run(tool, source, status=2) + run(tool, name, status=2)
    run("gcc", "-c", f"-I{ROOT}/include", source, "-o", other)
    assert "link it first" in run(tool, other, status=2)
    other.write_bytes(binary.read_bytes()[:5000])
    assert "damaged" in run(tool, other, status=2)

    run("strip", binary)
    damage = random.Random(1)
    for _ in range(300):
        data = bytearray(binary.read_bytes())
        for _ in range(20):
            data[damage.randrange(len(data))] = damage.randrange(256)
        other.write_bytes(data)
        done = subprocess.run([tool, other], capture_output=True, timeout=60)
        assert done.returncode in (0, 1, 2)
