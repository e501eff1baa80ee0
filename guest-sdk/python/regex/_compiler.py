"""This module compiles with `re`'s own parts, so as to add `\\G` and looking behind for more than one length.

Those parts are private, which is safe here because the interpreter's version is fixed.
"""

import importlib
import re
from collections import defaultdict
from typing import Any

from ._syntax import ANCHOR_DISTANCE, unsupported

_sre, _parser, _generator, _op = map(importlib.import_module, ("_sre", "re._parser", "re._compiler", "re._constants"))

#: In a look behind, a repeat with no bound is followed for this many more than its least.
LONGEST_REPEAT = 8
_REPEATS = (_op.MAX_REPEAT, _op.MIN_REPEAT, _op.POSSESSIVE_REPEAT)

Items = list[tuple[Any, Any]]


class _Rewriter:
    def __init__(self, state: Any) -> None:
        self._state = state

    def _group(self, items: Items) -> Any:
        return _parser.SubPattern(self._state, items)

    def _either(self, choices: list[Items]) -> Items:
        return choices[0] if len(choices) == 1 else [(_op.BRANCH, (None, [*map(self._group, choices)]))]

    def _by_length(self, items: Items) -> dict[int, Items]:
        """Returns a pattern of one length for each length that the items can match."""
        least, most = self._group(items).getwidth()
        if least == most:
            return {least: items}
        choices: defaultdict[int, list[Items]] = defaultdict(list)
        code, value = items[0]
        if len(items) > 1:
            rests = self._by_length(items[1:])
            for length, first in self._by_length(items[:1]).items():
                for more, rest in rests.items():
                    choices[length + more].append(first + rest)
        elif code is _op.BRANCH:
            for branch in value[1]:
                for length, fixed in self._by_length(branch.data).items():
                    choices[length].append(fixed)
        elif code is _op.SUBPATTERN:
            inner = self._by_length(value[3].data).items()
            return {length: [(code, (*value[:3], self._group(fixed)))] for length, fixed in inner}
        elif code in _REPEATS and (value[1] == 1 or len({*value[2].getwidth()}) == 1):
            for times in range(value[0], (value[0] + LONGEST_REPEAT if value[1] is _op.MAXREPEAT else value[1]) + 1):
                repeated = [(_op.MAX_REPEAT, (times, times, value[2]))] if times > 1 else value[2].data * times
                for length, fixed in self._by_length(repeated).items():
                    choices[length].append(fixed)
        else:
            raise unsupported("in a look behind, a reference or a repeat of something that varies in length")
        return {length: self._either(alike) for length, alike in choices.items()}

    def _preceded_by(self, items: Items) -> Items:
        """Returns a test, made of looks behind for one length each, that the items end here."""
        least, most = self._group(items).getwidth()
        if least == most:
            return [(_op.ASSERT, (-1, self._group(items)))] if items else []
        earlier, lasts = self._preceded_by(items[:-1]), self._by_length(items[-1:]).values()
        return self._either([[(_op.ASSERT, (-1, self._group(earlier + last)))] for last in lasts])

    def rewrite(self, part: Any) -> None:
        if isinstance(part, tuple | list):
            for inner in part:
                self.rewrite(inner)
        elif isinstance(part, _parser.SubPattern):
            for place, (code, value) in enumerate(part.data):
                if code is not _op.LITERAL and code is not _op.IN:
                    self.rewrite(value)
                if code in (_op.ASSERT, _op.ASSERT_NOT) and value[0] < 0 and len({*value[1].getwidth()}) > 1:
                    part[place] = code, (1, self._group(self._preceded_by(value[1].data)))


class _Groups(_parser.State):  # type: ignore[misc, name-defined]
    """Groups that share a name are one group."""

    def opengroup(self, name: str | None = None) -> Any:
        return self.groupdict[name] if name in self.groupdict else super().opengroup(name)


class Program:
    def __init__(self, source: Any, flags: int) -> None:
        try:
            tree = _parser.parse(source, flags, _Groups())
        except re.error as error:
            if error.msg.startswith(("unknown extension", "unknown flag", "global flags")):
                raise unsupported(f"this syntax ({error.msg})", source) from None
            raise
        if "(?<" in str(source):
            _Rewriter(tree.state).rewrite(tree)
        self.source, self._state, self._code = source, tree.state, _generator._code(tree, flags)
        self._is_anchored = str(ANCHOR_DISTANCE) in str(source)
        self._compiled: dict[int, re.Pattern[Any]] = {}

    def starting_at(self, pos: int | None) -> re.Pattern[Any]:
        if pos is None and self._is_anchored:
            raise unsupported(r"\G in anything but match, fullmatch or search")
        pos = pos if pos and self._is_anchored else 0
        if pos not in self._compiled:
            if len(self._compiled) > 64:
                self._compiled.clear()
            code = (
                [pos if word == ANCHOR_DISTANCE else word for word in self._code] if self._is_anchored else self._code
            )
            names = {number: name for name, number in self._state.groupdict.items()}
            by_number = tuple(map(names.get, range(self._state.groups)))
            groups = self._state.groups - 1, self._state.groupdict, by_number
            self._compiled[pos] = _sre.compile(self.source, self._state.flags, code, *groups)
        return self._compiled[pos]
