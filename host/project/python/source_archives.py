"""This module makes a wheel of a pure package's source archive, from its metadata and without running any of it."""

from __future__ import annotations

import hashlib
import io
import re
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path

#: A package with one of these files has something to compile.
NATIVE = re.compile(r"\.(c|cc|cpp|cxx|pyx|rs|f|f90|go|so|pyd|dll|dylib)$")
LARGEST_BYTES = 256 << 20


def files_in(archive: bytes) -> dict[str, bytes]:
    """Returns the regular files by their paths below the archive's one folder, or none if it is far too large."""
    if zipfile.is_zipfile(io.BytesIO(archive)):
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            listed = [one for one in zipped.infolist() if not one.is_dir()]
            fits = sum(one.file_size for one in listed) < LARGEST_BYTES
            files = {one.filename: zipped.read(one) for one in listed if fits}
    else:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tarred:
            members = [one for one in tarred if one.isfile()]
            fits = sum(one.size for one in members) < LARGEST_BYTES
            files = {one.name: file.read() for one in members if fits and (file := tarred.extractfile(one))}
    return {path.partition("/")[2]: content for path, content in files.items() if ".." not in path.split("/")}


class SourceMetadata(metadata.Distribution):
    """This class reads setuptools' `.egg-info` folder, or else the `PKG-INFO` that every source archive has."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self._files = files
        folders = [path.rpartition("/")[0] for path in files if path.endswith(".egg-info/PKG-INFO")]
        self._folder = min(folders, key=len, default="")

    def read_text(self, filename: str) -> str | None:
        content = self._files.get(f"{self._folder}/{filename}".lstrip("/"))
        return None if content is None else content.decode("utf-8", "replace")

    def locate_file(self, path: object) -> Path:
        return Path(str(path))

    def contents(self, name: str) -> dict[str, bytes]:
        """Returns what would be installed, or nothing if that is not certain."""
        modules = (self.read_text("top_level.txt") or name.replace("-", "_")).split()
        is_declared = self._folder or self.requires or not re.search(b"requires", self._files.get("setup.py", b""))
        for root in ("", "src/", "lib/") if is_declared else ():
            inside = {path[len(root) :]: data for path, data in self._files.items() if path.startswith(root)}
            chosen = {path: data for path, data in inside.items() if path.split("/")[0].removesuffix(".py") in modules}
            if {path.split("/")[0].removesuffix(".py") for path in chosen} == set(modules):
                return chosen
        return {}


def as_wheel(archive: bytes, digest: tuple[str, str] | None, name: str, version: str, folder: Path) -> Path | None:
    """Writes the wheel in a folder. There is none if the archive is damaged, or needs a build to say what it holds."""
    if digest and hashlib.new(digest[0], archive).hexdigest() != digest[1]:
        return None
    try:
        files = files_in(archive)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError):
        return None
    source = SourceMetadata(files)
    is_plain = not any(map(NATIVE.search, files)) and b"use_2to3" not in files.get("setup.py", b"")
    if not is_plain or source.read_text("PKG-INFO") is None or not (contents := source.contents(name)):
        return None
    stem = f"{name.replace('-', '_')}-{version}"
    needs = source.requires or []
    extras = sorted({extra for line in needs for extra in re.findall(r"""extra == ["'](.+?)["']""", line)})
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {line}" for line in needs] + [f"Provides-Extra: {extra}" for extra in extras]
    contents[f"{stem}.dist-info/METADATA"] = "\n".join([*fields, ""]).encode()
    contents[f"{stem}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    contents[f"{stem}.dist-info/RECORD"] = "".join(f'"{path}",,\n' for path in contents).encode()
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as zipped:
        for path, content in contents.items():
            zipped.writestr(path, content)
    return wheel
