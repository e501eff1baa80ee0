"""This module defines the response whose text is XML."""

from .text import TextResponse


class XmlResponse(TextResponse):
    """This response's selector reads it as XML."""
