#!/usr/bin/env python3
"""Prints the licences of the crates in the binary, and fails if one is not permissive."""

import json
import re
import subprocess
import sys
from pathlib import Path

ALLOWED = {"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "ISC", "MIT", "MIT-0"}
ALLOWED |= {"Unicode-3.0", "Zlib"}
#: Its terms reach only a crate's own files, which are used unchanged.
ALLOWED |= {"MPL-2.0"}


def is_allowed(expression: str) -> bool:
    """Reads SPDX. An exception after WITH only grants more."""
    while group := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(group[0], "MIT" if is_allowed(group[1]) else "other")
    choices = re.split(r" OR |/", re.sub(r" WITH \S+", "", expression))
    return any(all(name.strip() in ALLOWED for name in choice.split(" AND ")) for choice in choices)


def run(*words: str) -> str:
    return subprocess.check_output(words, cwd=Path(__file__).parent.parent, text=True)


def main() -> None:
    tree = run("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    platform = run("rustc", "--print", "host-tuple").strip()
    crates = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", platform))
    texts: dict[str, list[str]] = {}
    for crate in crates["packages"]:
        if (crate["name"], f"v{crate['version']}") in linked:
            title = f"{crate['name']} {crate['version']} ({crate['license']}) {crate['repository'] or ''}"
            if not is_allowed(crate["license"] or ""):
                sys.exit(f"this licence is not allowed: {title}")
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            notices = [file for file in files if file.is_file() and re.match("(?i)licen[cs]e|copy|notice", file.name)]
            texts.setdefault("\n".join(file.read_text(errors="replace") for file in notices), []).append(title)
    for text, titles in texts.items():
        print("=" * 79, *titles, "", text, sep="\n")


if __name__ == "__main__":
    main()
