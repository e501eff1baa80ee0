"""This module defines the response whose text is HTML."""

from .text import TextResponse


class HtmlResponse(TextResponse):
    """This response's selector reads it as HTML."""
