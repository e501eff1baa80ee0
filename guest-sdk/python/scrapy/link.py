"""This module holds what a link extractor finds."""

from dataclasses import dataclass


@dataclass(unsafe_hash=True, init=False)
class Link:
    """A link is an absolute URL, with its element's text and whether its `rel` has `nofollow`."""

    url: str
    text: str = ""
    fragment: str = ""
    nofollow: bool = False

    def __init__(self, url: str, text: str = "", fragment: str = "", nofollow: bool = False) -> None:
        if not isinstance(url, str):
            raise TypeError(f"Link urls must be str objects, got {type(url).__name__}")
        self.url, self.text, self.fragment, self.nofollow = url, text, fragment, nofollow
