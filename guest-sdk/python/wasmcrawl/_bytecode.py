"""This module compiles sources for the host's cache of bytecode, and imports modules from that cache."""

import _imp
import marshal
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType

from wit_world.imports import bytecode


def compiled(source: bytes) -> bytes | None:
    """A source with a mistake gives nothing, and is compiled again by the instance that can report that."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return marshal.dumps(compile(source, "", "exec", dont_inherit=True))
    except Exception:
        return None


class CachedLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        try:
            code: CodeType = marshal.loads(bytecode.get(self.path) or b"")
        except (EOFError, ValueError, TypeError):
            pass
        else:
            # Files with the same content share their bytecode, so it names none of them.
            _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
            return code
        return super().get_code(fullname)
