"""This module defines the response whose text is JSON."""

from .text import TextResponse


class JsonResponse(TextResponse):
    """This response's selector reads it as JSON."""
