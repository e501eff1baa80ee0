"""This module holds requests and responses, where Scrapy has them."""

from .request import FormRequest, JsonRequest, Request
from .response import Response

TextResponse = HtmlResponse = XmlResponse = Response

__all__ = ["FormRequest", "HtmlResponse", "JsonRequest", "Request", "Response", "TextResponse", "XmlResponse"]
