"""The one table of who listens to which signal from which sender."""

from __future__ import annotations

import typing
import weakref
from collections.abc import Callable
from types import MethodType

from .errors import DispatcherKeyError, DispatcherTypeError
from .robustapply import accepted_names

_Receiver = Callable[..., typing.Any]

#: As a signal or a sender, this matches every one.
Any = object()
#: The sender of a signal that names none.
Anonymous = object()


def _reference(target: typing.Any) -> Callable[[], typing.Any]:
    """Refers to an object weakly, if it allows that."""
    try:
        return weakref.WeakMethod(target) if isinstance(target, MethodType) else weakref.ref(target)
    except TypeError:
        return lambda: target


class Connection:
    """One receiver of one signal. Its parameters are looked up once, so that sending is cheap."""

    def __init__(self, receiver: Callable[[], typing.Any], signal: object, sender: object) -> None:
        self.receiver, self.signal, self.sender = receiver, signal, _reference(sender)
        self._names = accepted_names(receiver())

    def call(self, receiver: _Receiver, arguments: tuple[object, ...], named: dict[str, object]) -> typing.Any:
        if self._names is not None:
            named = {name: named[name] for name in self._names if name in named}
        return receiver(*arguments, **named)

    def close(self) -> None:
        if rest := tuple(other for other in _table.pop(self.signal, ()) if other is not self):
            _table[self.signal] = rest


#: Each signal's connections, with those to one sender before those to any.
_table: dict[object, tuple[Connection, ...]] = {}


def _find(receiver: _Receiver, signal: object, sender: object) -> Connection | None:
    return next(
        (each for each in _table.get(signal, ()) if each.sender() is sender and each.receiver() == receiver), None
    )


def connect(receiver: _Receiver, signal: object = Any, sender: object = Any, weak: bool = True) -> None:
    if signal is None:
        raise DispatcherTypeError(f"{receiver!r} cannot be connected to the signal None")
    if earlier := _find(receiver, signal, sender):
        earlier.close()
    added = Connection(_reference(receiver) if weak else lambda: receiver, signal, sender)
    _table[signal] = tuple(sorted((*_table.get(signal, ()), added), key=lambda each: each.sender() is Any))


def disconnect(receiver: _Receiver, signal: object = Any, sender: object = Any, weak: bool = True) -> None:
    if not (connection := _find(receiver, signal, sender)):
        raise DispatcherKeyError(f"{receiver!r} is not connected to the signal {signal!r} from {sender!r}")
    connection.close()


def is_heard(signal: object) -> bool:
    """Tells whether anything may be listening to a signal, from whatever sender."""
    return signal in _table or Any in _table


def listeners(signal: object, sender: object) -> list[tuple[_Receiver, Connection]]:
    """Returns each live receiver once, and forgets the dead."""
    found: list[tuple[_Receiver, Connection]] = []
    has_wildcard = False
    for connection in _table.get(signal, ()) + _table.get(Any, ()):
        receiver, source = connection.receiver(), connection.sender()
        if receiver is None or source is None:
            connection.close()
        elif source is sender or source is Any:
            has_wildcard = has_wildcard or source is Any or connection.signal is Any
            if not (has_wildcard and any(receiver == known for known, _ in found)):
                found.append((receiver, connection))
    return found


def send(
    signal: object = Any, sender: object = Anonymous, *arguments: object, **named: object
) -> list[tuple[_Receiver, typing.Any]]:
    """Calls the receivers. The first error ends the sending."""
    named.update(signal=signal, sender=sender)
    return [(receiver, each.call(receiver, arguments, named)) for receiver, each in listeners(signal, sender)]
