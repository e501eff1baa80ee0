"""This package has the interface of `regex`, on top of `re`. What `re` cannot be made to do fails with that reason."""

import enum
import functools
import re
import sys
from collections.abc import Callable, Iterator
from re import Match
from re import error as error
from types import GenericAlias
from typing import Any

from . import _syntax
from ._compiler import Program
from ._syntax import Alphabet

#: This is the release of regex whose behaviour the package has.
__version__ = "2026.12.32"


class RegexFlag(enum.IntFlag):
    IGNORECASE, LOCALE, MULTILINE, DOTALL, UNICODE, VERBOSE, ASCII = 0x2, 0x4, 0x8, 0x10, 0x20, 0x40, 0x80
    VERSION1, REVERSE, WORD, BESTMATCH, VERSION0 = 0x100, 0x400, 0x800, 0x1000, 0x2000
    FULLCASE, ENHANCEMATCH, POSIX = 0x4000, 0x8000, 0x10000


IGNORECASE, LOCALE, MULTILINE, DOTALL, UNICODE, VERBOSE, ASCII = I, L, M, S, U, X, A = [*RegexFlag][:7]  # noqa: E741
VERSION1, REVERSE, WORD, BESTMATCH, VERSION0, FULLCASE, ENHANCEMATCH, POSIX = V1, R, W, B, V0, F, E, P = [*RegexFlag][
    7:
]
DEFAULT_VERSION = VERSION0


class Pattern:
    """A pattern is compiled for the characters that it meets, since classes of all Unicode are slow to compile."""

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __init__(self, pattern: Any, flags: int) -> None:
        if str(pattern).endswith("$") and not flags & MULTILINE:
            # A match at the very end is found from either side. dateparser sees from `flags` which way was taken.
            flags &= ~REVERSE.value
        if lacking := RegexFlag(flags) & (REVERSE | WORD | FULLCASE | POSIX):
            raise _syntax.unsupported(f"the flag {lacking.name}", pattern)
        self.pattern, self.flags = pattern, flags
        self._programs: dict[Alphabet, Program] = {}

    def _program(self, alphabet: Alphabet = None) -> Program:
        if alphabet not in self._programs:
            is_nesting = bool(self.flags & VERSION1)
            source = _syntax.for_re(self.pattern, None if self.flags & ASCII else alphabet, is_nesting=is_nesting)
            same = [program for program in self._programs.values() if program.source == source]
            self._programs[alphabet] = (
                same[0] if same else Program(source, self.flags & 0x7E | (self.flags & 0x80) << 1)
            )
        return self._programs[alphabet]

    def _for(self, string: Any, pos: int | None = None) -> re.Pattern[Any]:
        """Returns what to run on a string. Only a single match has a `pos`, which is where `\\G` matches."""
        return self._program(_syntax.alphabet_of(string)).starting_at(pos)

    def __getattr__(self, name: str) -> Any:
        if name in ("groups", "groupindex"):
            return getattr(self._for("", 0), name)
        raise AttributeError(f"a pattern has no attribute {name!r} in the sandbox, whose regex runs on re")

    def match(self, string: Any, pos: int | None = None, endpos: int | None = None, **options: Any) -> Any:
        return self._for(string, pos or 0).match(string, *_range(pos, endpos, options))

    def fullmatch(self, string: Any, pos: int | None = None, endpos: int | None = None, **options: Any) -> Any:
        return self._for(string, pos or 0).fullmatch(string, *_range(pos, endpos, options))

    def search(self, string: Any, pos: int | None = None, endpos: int | None = None, **options: Any) -> Any:
        return self._for(string, pos or 0).search(string, *_range(pos, endpos, options))

    def finditer(
        self, string: Any, pos: int | None = None, endpos: int | None = None, overlapped: bool = False, **options: Any
    ) -> Iterator[Match[Any]]:
        compiled, (start, end) = self._for(string), _range(pos, endpos, options)
        return _overlapping(compiled, string, start, end) if overlapped else compiled.finditer(string, start, end)

    def findall(
        self, string: Any, pos: int | None = None, endpos: int | None = None, overlapped: bool = False, **options: Any
    ) -> list[Any]:
        if not overlapped:
            return self._for(string).findall(string, *_range(pos, endpos, options))
        rows = (found.groups(string[:0]) or (found[0],) for found in self.finditer(string, pos, endpos, overlapped))
        return [row if len(row) > 1 else row[0] for row in rows]

    def split(self, string: Any, maxsplit: int = 0, **options: Any) -> list[Any]:
        _range(None, None, options)
        return self._for(string).split(string, maxsplit)

    def subn(self, repl: Any, string: Any, count: int = 0, **options: Any) -> tuple[Any, int]:
        _range(None, None, options)
        return self._for(string).subn(repl, string, count)

    def sub(self, repl: Any, string: Any, count: int = 0, **options: Any) -> Any:
        return self.subn(repl, string, count, **options)[0]

    def subf(self, format: Any, string: Any, count: int = 0, **options: Any) -> Any:
        def formatted(found: Match[Any]) -> Any:
            return format.format(found[0], *found.groups(""), **found.groupdict(""))

        return self.sub(format if callable(format) else formatted, string, count, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pattern, (self.pattern, self.flags)

    def __repr__(self) -> str:
        return f"regex.Regex({self.pattern!r}, flags={self.flags})"


def _range(pos: int | None, endpos: int | None, options: dict[str, Any]) -> tuple[int, int]:
    """Returns the part to search, and refuses other options. The sandbox has its own timeout, and no threads."""
    for name, value in options.items():
        if value and name not in ("concurrent", "timeout"):
            raise _syntax.unsupported(f"the argument {name}")
    return pos or 0, sys.maxsize if endpos is None else endpos


def _overlapping(compiled: re.Pattern[Any], string: Any, start: int, end: int) -> Iterator[Match[Any]]:
    while start <= len(string) and (found := compiled.search(string, start, end)):
        yield found
        start = found.start() + 1


@functools.lru_cache(512)
def _cached(pattern: Any, flags: int) -> Pattern:
    if isinstance(pattern, Pattern):
        return pattern
    if not isinstance(pattern, str | bytes):
        raise TypeError("first argument must be a string or compiled pattern")
    return Pattern(pattern, flags)


def compile(pattern: Any, flags: int = 0, **options: Any) -> Pattern:
    _range(
        None, None, {name: value for name, value in options.items() if name not in ("cache_pattern", "ignore_unused")}
    )
    compiled = _cached(pattern, int(flags))
    # dateparser makes hundreds of patterns, all of them valid, and uses few.
    if not sys._getframe(1).f_globals.get("__name__", "").startswith("dateparser"):
        compiled._program()
    return compiled


def _shortcut(method: Callable[..., Any], flags_at: int) -> Callable[..., Any]:
    """Returns a method as a function of a pattern, whose flags follow `flags_at` of the method's arguments."""

    def call(pattern: Any, *given: Any, flags: int = 0, **named: Any) -> Any:
        if len(given) > flags_at:
            flags, given = given[flags_at], given[:flags_at] + given[flags_at + 1 :]
        return method(_cached(pattern, int(flags)), *given, **named)

    return call


match, fullmatch, search = (_shortcut(method, 1) for method in (Pattern.match, Pattern.fullmatch, Pattern.search))
finditer, findall, split = _shortcut(Pattern.finditer, 1), _shortcut(Pattern.findall, 1), _shortcut(Pattern.split, 2)
sub, subn, subf = (_shortcut(method, 3) for method in (Pattern.sub, Pattern.subn, Pattern.subf))
purge, Regex = _cached.cache_clear, compile


def escape(pattern: Any, special_only: bool = True, literal_spaces: bool = False) -> Any:
    escaped = re.escape(pattern) if special_only else re.sub(r"[^A-Za-z0-9_]", r"\\\g<0>", pattern)
    return escaped.replace("\\ ", " ") if literal_spaces else escaped
