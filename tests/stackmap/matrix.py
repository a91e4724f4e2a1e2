"""Exact frames under many compilers and flags: matrix.py BUILD [--whole].

Without --whole, each set of flags is tried with one of the compilers. TEST_COMPILERS names more
compilers, and TEST_SEED repeats a run.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from building import ROOT, compile_program, run
from generate import program

COMPILERS = ["gcc", "clang", "clang-19", *os.environ.get("TEST_COMPILERS", "").split()]
FLAGS = ["-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -flto", "-O2 -fPIC -fno-plt",
         "-O2 -fstack-protector-all", "-O2 -fcf-protection=full -fno-omit-frame-pointer",
         "-O2 -fno-pie -no-pie -ffunction-sections -Wl,--gc-sections -s"]

build = Path(sys.argv[1]).resolve()
seed = int(os.environ.get("TEST_SEED", time.time()))
print(f"TEST_SEED={seed}", flush=True)


def check_generated(folder, compiler, flags, number):
    source, binary = folder / "generated.c", folder / "generated"
    source.write_text(program(seed + number, 24))
    compile_program(build, compiler, flags, source, binary)
    expected, _, moved = run(binary).split()
    assert moved == "0"
    checksum, exact, moved = run(binary, TENURE_STRESS="1", TENURE_VERIFY="1").split()
    assert checksum == expected and int(moved) > 0, (compiler, flags, checksum, expected)
    return binary, int(exact)


def check(number, compiler, flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        binary, exact_frames = check_generated(folder, compiler, flags, number)
        summary = run(build / "bin/tenure-maps", "--quiet", binary).splitlines()[-1]
        exact, sites = map(int, re.match(r"(\d+) of (\d+)", summary).groups())
        assert exact_frames > 0 and exact >= 0.99 * sites > 50, (compiler, flags, summary)
        compile_program(build, compiler, flags, ROOT / "tests/stackmap/test_exact.c",
                        folder / "written", static=True)
        run(folder / "written", cwd=build / "lib")
    print(f"{compiler} {flags}: {summary}", flush=True)


def check_root_stack(compiler, flags):
    with tempfile.TemporaryDirectory() as name:
        assert check_generated(Path(name), compiler, flags, 0)[1] == 0


builds = [(compiler, flags) for i, flags in enumerate(FLAGS) for j, compiler in enumerate(COMPILERS)
          if "--whole" in sys.argv or (i + j + seed) % len(COMPILERS) == 0]
with ThreadPoolExecutor(os.cpu_count()) as pool:
    jobs = [pool.submit(check, number, *each) for number, each in enumerate(builds)]
    jobs += [pool.submit(check_root_stack, "tcc", ""),
             pool.submit(check_root_stack, "gcc", "-O2 -DTNR_ROOT_STACK")]
failures = [(each, job.exception()) for each, job in zip_longest(builds, jobs) if job.exception()]
for failure in failures:
    print(*failure)
sys.exit(len(failures) != 0)
