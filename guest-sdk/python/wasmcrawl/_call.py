"""This module tracks what lives in the host only for the current call: its response and its parsed documents."""

from typing import Protocol
from weakref import ref


class Borrower(Protocol):
    def _detach(self) -> None:
        """Copies what it still needs from the host, which is about to forget it."""


_borrowers: list[ref[Borrower]] = []


def borrow(borrower: Borrower) -> None:
    """Has `_detach` called as the call ends, if anything still refers to the borrower then."""
    _borrowers.append(ref(borrower))


def end() -> None:
    """Detaches the borrowers that outlive the call, the latest first. Each export calls this as it ends."""
    while _borrowers:
        if (borrower := _borrowers.pop()()) is not None:
            borrower._detach()
