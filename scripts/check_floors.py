"""Checks that each folder of src/ uses only the floors below it, and that only the platform tests
the target."""

import re
import sys
from pathlib import Path

FLOORS = [
    {"platform"},
    {"heap", "thread"},
    {"roots"},
    {"collect"},
    {"control"},
    {"sync"},
    {"fiber"},
    {"runtime"},
]
FLOOR_OF = {folder: floor for floor, folders in enumerate(FLOORS) for folder in folders}

INCLUDE = re.compile(r'^#include "([^/"]+)/', re.MULTILINE)
DEFINITION = re.compile(r"^(?!static|typedef|TNR_INLINE)\w[^;(=]*?\b(tnr_\w+)\([^;{]*\)\n\{", re.M)
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
TARGET_TEST = re.compile(r"__(?:x86_64|i386|aarch64|linux)__")


def faults(source: Path) -> list[str]:
    files = {path: path.read_text(encoding="utf-8") for path in sorted(source.rglob("*.[ch]"))}
    folder_of = {path: path.relative_to(source).parts[0] for path in files}
    # A function that a public header declares can be called without including its folder.
    home = {name: folder_of[path] for path in files for name in DEFINITION.findall(files[path])}
    found = []
    for path, text in files.items():
        folder = folder_of[path]
        if folder not in FLOOR_OF:
            found.append(f"{path}: {folder} is on no floor")
            continue
        code = COMMENT_OR_STRING.sub("", text)
        uses = {(other, f"{other}/") for other in INCLUDE.findall(text)}
        uses |= {(home[name], name) for name in re.findall(r"\btnr_\w+", code) if name in home}
        found += [
            f"{path}: uses {what}, which is not on a floor below {folder}"
            for other, what in sorted(uses)
            if other != folder and FLOOR_OF.get(other, len(FLOORS)) >= FLOOR_OF[folder]
        ]
        if folder != "platform" and TARGET_TEST.search(code):
            found.append(f"{path}: tests the target outside platform/")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parent.parent / "src")) or 0)
