"""This module chooses a response's class from its headers, its file name or its body."""

import mimetypes
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .http import HtmlResponse, JsonResponse, Response, TextResponse, XmlResponse
from .utils.python import binary_is_text, global_object_name, to_unicode

_MEDIA_TYPES: dict[type[Response], str] = {
    HtmlResponse: "text/html application/xhtml+xml application/vnd.wap.xhtml+xml",
    XmlResponse: "text/xml application/xml application/atom+xml application/rdf+xml application/rss+xml",
    JsonResponse: "application/json application/x-json application/json-amazonui-streaming",
    TextResponse: "text/* application/javascript application/x-javascript",
}

#: These are the extensions of text files that Python's own table lacks.
_EXTENSIONS = {
    "application/atom+xml": ".atom",
    "application/rss+xml": ".rss",
    "application/xhtml+xml": ".xhtml .xht",
    "application/xml": ".xsd",
    "text/calendar": ".ics .icz",
    "text/html": ".shtml",
    "text/plain": ".asc .text .diff .patch",
}

_SNIFFED_BYTES = 5000
_MARKS = ((b"<html>", HtmlResponse), (b"<?xml", XmlResponse), (b"<!doctype html>", HtmlResponse))


class ResponseTypes:
    """Each method returns plain `Response` if it cannot tell."""

    CLASSES = {name: global_object_name(kind) for kind, names in _MEDIA_TYPES.items() for name in names.split()}  # noqa: RUF012

    def __init__(self) -> None:
        self.classes = {name: kind for kind, names in _MEDIA_TYPES.items() for name in names.split()}
        for name, path in self.CLASSES.items() - ResponseTypes.CLASSES.items():
            from .utils.misc import load_object

            self.classes[name] = load_object(path)

    @cached_property
    def mimetypes(self) -> mimetypes.MimeTypes:
        table = mimetypes.MimeTypes()
        for name, extensions in _EXTENSIONS.items():
            for extension in extensions.split():
                table.add_type(name, extension)
        return table

    def from_mimetype(self, mimetype: str) -> type[Response]:
        return self.classes.get(mimetype) or self.classes.get(mimetype.partition("/")[0] + "/*", Response)

    def from_content_type(self, content_type: str | bytes, content_encoding: bytes | None = None) -> type[Response]:
        if content_encoding:
            return Response
        return self.from_mimetype(to_unicode(content_type, "latin-1").partition(";")[0].strip().lower())

    def from_content_disposition(self, content_disposition: str | bytes) -> type[Response]:
        parameter = to_unicode(content_disposition, "latin-1").partition(";")[2].partition(";")[0]
        return self.from_filename(parameter.partition("=")[2].strip("\"'"))

    def from_headers(self, headers: Mapping[bytes, Any]) -> type[Response]:
        kind = self.from_content_type(headers.get(b"Content-Type") or "", headers.get(b"Content-Encoding"))
        return self.from_content_disposition(headers.get(b"Content-Disposition") or "") if kind is Response else kind

    def from_filename(self, filename: str) -> type[Response]:
        media_type, compression = self.mimetypes.guess_type(filename)
        return self.from_mimetype(media_type) if media_type and not compression else Response

    def from_body(self, body: bytes) -> type[Response]:
        start = body[:_SNIFFED_BYTES].lower()
        if not binary_is_text(start):
            return Response
        return next((kind for mark, kind in _MARKS if mark in start), TextResponse)

    def from_args(
        self,
        headers: Mapping[bytes, Any] | None = None,
        url: str | None = None,
        filename: str | None = None,
        body: bytes | None = None,
    ) -> type[Response]:
        """Returns the class by the first of these that tells."""
        clues: tuple[tuple[Any, Any], ...] = (
            (self.from_headers, headers),
            (self.from_filename, url),
            (self.from_filename, filename),
            (self.from_body, body),
        )
        kinds = (read(clue) for read, clue in clues if clue is not None)
        return next((kind for kind in kinds if kind is not Response), Response)


responsetypes = ResponseTypes()
