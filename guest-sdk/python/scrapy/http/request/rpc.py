"""This module defines the request that makes an XML-RPC call."""

from typing import Any

from . import Request

DUMPS_ARGS = ["params", "methodname", "methodresponse", "encoding", "allow_none"]


class XmlRpcRequest(Request):
    """The arguments of `xmlrpc.client.dumps` make the body. Calls share a URL, so none is taken for a duplicate."""

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        if "params" in kwargs and "body" not in kwargs:
            import xmlrpc.client

            kwargs["body"] = xmlrpc.client.dumps(**{name: kwargs.pop(name) for name in DUMPS_ARGS if name in kwargs})
        defaults: dict[str, Any] = {"method": "POST", "dont_filter": True, "encoding": encoding or "utf-8"}
        super().__init__(*args, **defaults | kwargs)
        self.headers.setdefault("Content-Type", "text/xml")
