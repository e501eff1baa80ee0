#!/usr/bin/env python3
"""Prints the licences of the crates in the binary and of the Python interpreter. Each crate's must be permissive."""

import json
import re
import subprocess
import sys
import sysconfig
import tempfile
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


def notices_among(files: list[Path]) -> str:
    notices = [file for file in sorted(files) if file.is_file() and re.match("(?i)licen[cs]e|copy|notice", file.name)]
    return "\n".join(file.read_text(errors="replace") for file in notices)


def interpreters_texts() -> dict[str, list[str]]:
    """Returns the titles of what the Python interpreter is made of, by the text of their licence."""
    python = notices_among([Path(folder, "LICENSE.txt") for folder in {sysconfig.get_path("stdlib"), sys.base_prefix}])
    texts = {python or "https://docs.python.org/3/license.html": ["CPython (PSF-2.0), in the Python interpreter"]}
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
        pure = ["--platform=any", "--ignore-requires-python"]
        run(*pip, *pure, "--target", folder, "-r", "guest-sdk/python/bundled.txt")
        for package in sorted(Path(folder).glob("*.dist-info")):
            title = f"{package.stem}, in the Python interpreter"
            texts.setdefault(notices_among(list(package.rglob("*"))), []).append(title)
    return texts


def main() -> None:
    tree = run("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    platform = run("rustc", "--print", "host-tuple").strip()
    crates = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", platform))
    texts = interpreters_texts()
    texts["The texts of these licences are among those of the crates below."] = [
        "OpenSSL (Apache-2.0) https://www.openssl.org",
        "componentize-py's runtime and wasi-libc (Apache-2.0 WITH LLVM-exception), in the Python interpreter",
    ]
    for crate in crates["packages"]:
        if (crate["name"], f"v{crate['version']}") in linked:
            title = f"{crate['name']} {crate['version']} ({crate['license']}) {crate['repository'] or ''}"
            if not is_allowed(crate["license"] or ""):
                sys.exit(f"this licence is not allowed: {title}")
            texts.setdefault(notices_among(list(Path(crate["manifest_path"]).parent.iterdir())), []).append(title)
    for text, titles in texts.items():
        print("=" * 79, *titles, "", text, sep="\n")


if __name__ == "__main__":
    main()
