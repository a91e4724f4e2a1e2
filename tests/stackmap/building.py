"""Compiling and running programs against a build of Tenure."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=None, status=0, **variables):
    done = subprocess.run([str(part) for part in command], cwd=cwd, env=os.environ | variables,
                          capture_output=True, text=True, errors="replace", timeout=600)
    assert done.returncode == status, f"{done.args} gave {done.returncode}:\n" \
        f"{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout + done.stderr


def compile_program(build, compiler, flags, source, output, static=False):
    """A program links the shared libraries unless it is a test that needs the static ones."""
    lib = build / "lib"
    libraries = [lib / "libtest_support.a", lib / "libtenure-stackmap.a", lib / "libtenure.a",
                 "-lcmocka", "-lZydis", "-ldw", "-lelf", "-lm"] if static \
        else [f"-L{lib}", f"-Wl,-rpath={lib}", "-ltenure-stackmap", "-ltenure"]
    run(compiler, *flags.split(), "-w", "-D_GNU_SOURCE", f"-I{ROOT}/include",
        f"-I{ROOT}/tests/support", source, *libraries, "-o", output)
