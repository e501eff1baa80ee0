"""This package holds requests, responses and their headers."""

from .headers import Headers
from .request import Request
from .request.form import FormRequest
from .request.json_request import JsonRequest
from .request.rpc import XmlRpcRequest
from .response import Response
from .response.html import HtmlResponse
from .response.json import JsonResponse
from .response.text import TextResponse
from .response.xml import XmlResponse

__all__ = [
    "FormRequest",
    "Headers",
    "HtmlResponse",
    "JsonRequest",
    "JsonResponse",
    "Request",
    "Response",
    "TextResponse",
    "XmlResponse",
    "XmlRpcRequest",
]
