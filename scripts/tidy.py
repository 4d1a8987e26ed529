#!/usr/bin/python3
"""Runs clang-tidy on the C files of a build that have changed, or whose headers have.

usage: scripts/tidy.py BUILD_FOLDER

A file that passes leaves a hash of its inputs in $XDG_CACHE_HOME/wirefft-tidy, so with that folder
empty every file is checked.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "wirefft-tidy")
# The analyser walks a large graph, which is quicker in huge pages.
ENVIRONMENT = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def read_dependencies(build: Path) -> dict[str, list[str]]:
    """Maps each object file to the source and headers that it was compiled from."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    entries = [entry.splitlines() for entry in listing.split("\n\n") if entry.strip()]
    return {head.partition(": ")[0]: [line.strip() for line in rest] for head, *rest in entries}


def main(build: Path, scratch: str) -> int:
    settings = subprocess.check_output(["clang-tidy", "--version"])
    settings += Path(".clang-tidy").read_bytes()
    dependencies = read_dependencies(build)
    # Tests that start meanwhile reconfigure the build, which writes this file anew.
    database = Path(shutil.copy(build / "compile_commands.json", scratch))
    commands = json.loads(database.read_text())
    sources = {c["file"]: c["output"] for c in commands if c["file"].startswith("../")}

    def check(source: str) -> bool:
        inputs = b"".join((build / name).read_bytes() for name in dependencies[sources[source]])
        mark = PASSED / hashlib.sha256(settings + inputs).hexdigest()
        if mark.exists():
            return True
        command = ["clang-tidy", "-p", scratch, "--quiet", source.removeprefix("../")]
        result = subprocess.run(
            command, capture_output=True, text=True, check=False, env=ENVIRONMENT
        )
        if result.returncode:
            print(result.stdout, result.stderr, sep="")
        else:
            mark.touch()
        return result.returncode == 0

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check, sources))) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), folder))
