"""This module reads a number or a price from text, in the spellings of most locales."""

from typing import Literal, TypedDict

from wit_world.imports import content

from ._json import whole

DecimalMark = Literal[".", ","] | None


class Price(TypedDict):
    """A price is an amount, with the sign or the code of the currency as the text writes it."""

    amount: float
    currency: str | None


def _for_host(decimal: DecimalMark) -> content.DecimalMark:
    if decimal is None:
        return content.DecimalMark.UNKNOWN
    if decimal not in (".", ","):
        raise ValueError(f'the decimal mark must be "." or ",", not {decimal!r}')
    return content.DecimalMark.POINT if decimal == "." else content.DecimalMark.COMMA


def parse_number(text: str | None, decimal: DecimalMark = None) -> float | None:
    """Returns the first number. `1.299` and `1,299` are both 1299, unless `decimal` says otherwise."""
    return content.find_number(whole(text or ""), _for_host(decimal))


def parse_price(text: str | None, decimal: DecimalMark = None) -> Price | None:
    """Returns the first number that has a currency beside it, such as `1.299,00 €`, or else the first number."""
    found = content.find_price(whole(text or ""), _for_host(decimal))
    return None if found is None else Price(amount=found.amount, currency=found.currency)
