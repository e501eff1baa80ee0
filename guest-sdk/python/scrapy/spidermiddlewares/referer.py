"""The middleware that sets the Referer header, and the policies of https://www.w3.org/TR/referrer-policy/."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy._component import require
from scrapy.http import Request, Response
from scrapy.settings import BaseSettings
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from scrapy.utils.misc import load_object
from scrapy.utils.url import strip_url

LOCAL_SCHEMES = ("about", "blob", "data", "filesystem")

POLICY_NO_REFERRER = "no-referrer"
POLICY_NO_REFERRER_WHEN_DOWNGRADE = "no-referrer-when-downgrade"
POLICY_SAME_ORIGIN = "same-origin"
POLICY_ORIGIN = "origin"
POLICY_STRICT_ORIGIN = "strict-origin"
POLICY_ORIGIN_WHEN_CROSS_ORIGIN = "origin-when-cross-origin"
POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN = "strict-origin-when-cross-origin"
POLICY_UNSAFE_URL = "unsafe-url"
POLICY_SCRAPY_DEFAULT = "scrapy-default"


class ReferrerPolicy(ABC):
    """A project's own policy overrides `referrer`."""

    NOREFERRER_SCHEMES: tuple[str, ...] = LOCAL_SCHEMES
    name: str

    @abstractmethod
    def referrer(self, response_url: str, request_url: str) -> str | None:
        """Returns the Referer of a request that came from a response."""

    def strip_url(self, url: str, origin_only: bool = False) -> str | None:
        return strip_url(url, origin_only=origin_only) if url else None

    def origin(self, url: str) -> str | None:
        return self.strip_url(url, origin_only=True)

    def stripped_referrer(self, url: str) -> str | None:
        return None if urlsplit(url).scheme in self.NOREFERRER_SCHEMES else self.strip_url(url)

    def origin_referrer(self, url: str) -> str | None:
        return None if urlsplit(url).scheme in self.NOREFERRER_SCHEMES else self.origin(url)

    def tls_protected(self, url: str) -> bool:
        return urlsplit(url).scheme in ("https", "ftps")

    def potentially_trustworthy(self, url: str) -> bool:
        return self.tls_protected(url)


class _StandardPolicy(ReferrerPolicy):
    #: What is sent within an origin, to another origin, and from TLS to no TLS.
    _sends: tuple[str, str, str]

    def referrer(self, response_url: str, request_url: str) -> str | None:
        within, across, on_downgrade = self._sends
        if self.tls_protected(response_url) and not self.potentially_trustworthy(request_url):
            part = on_downgrade
        else:
            part = within if within == across or self.origin(response_url) == self.origin(request_url) else across
        if part == "nothing":
            return None
        return self.origin_referrer(response_url) if part == "origin" else self.stripped_referrer(response_url)


class NoReferrerPolicy(_StandardPolicy):
    name, _sends = POLICY_NO_REFERRER, ("nothing", "nothing", "nothing")


class NoReferrerWhenDowngradePolicy(_StandardPolicy):
    name, _sends = POLICY_NO_REFERRER_WHEN_DOWNGRADE, ("url", "url", "nothing")


class SameOriginPolicy(_StandardPolicy):
    name, _sends = POLICY_SAME_ORIGIN, ("url", "nothing", "nothing")


class OriginPolicy(_StandardPolicy):
    name, _sends = POLICY_ORIGIN, ("origin", "origin", "origin")


class StrictOriginPolicy(_StandardPolicy):
    name, _sends = POLICY_STRICT_ORIGIN, ("origin", "origin", "nothing")


class OriginWhenCrossOriginPolicy(_StandardPolicy):
    name, _sends = POLICY_ORIGIN_WHEN_CROSS_ORIGIN, ("url", "origin", "origin")


class StrictOriginWhenCrossOriginPolicy(_StandardPolicy):
    name, _sends = POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN, ("url", "origin", "nothing")


class UnsafeUrlPolicy(_StandardPolicy):
    name, _sends = POLICY_UNSAFE_URL, ("url", "url", "url")


class DefaultReferrerPolicy(NoReferrerWhenDowngradePolicy):
    NOREFERRER_SCHEMES = (*LOCAL_SCHEMES, "file", "s3")
    name = POLICY_SCRAPY_DEFAULT


_POLICIES: dict[str, Any] = {policy.name: policy for policy in _StandardPolicy.__subclasses__()}
_POLICIES |= {"": NoReferrerWhenDowngradePolicy, POLICY_SCRAPY_DEFAULT: DefaultReferrerPolicy}


class RefererMiddleware(BaseSpiderMiddleware):
    def __init__(self, settings: BaseSettings | None = None) -> None:
        own = settings.getdict("REFERRER_POLICIES") if settings else {}
        self.policies = {name: load_object(policy) for name, policy in (_POLICIES | own).items() if policy is not None}
        chosen = settings["REFERRER_POLICY"] if settings else DefaultReferrerPolicy
        self.default_policy = self._operators_policy(chosen)
        if self.default_policy is None:
            raise RuntimeError(f"Could not load referrer policy {chosen!r}")

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        require(crawler.settings, "REFERER_ENABLED")
        return cls(crawler.settings)

    def _named_policy(self, names: str) -> Any:
        """Returns the last policy that is known in a list of names."""
        known = [self.policies[name] for name in map(str.strip, names.lower().split(",")) if name in self.policies]
        return known[-1] if known else None

    def _operators_policy(self, given: Any) -> Any:
        """Takes an import path or a class too, which a server's header may not give."""
        return load_object(given) if callable(given) or "." in given else self._named_policy(given)

    def policy(self, response: Response | str | None = None, request: Request | None = None) -> ReferrerPolicy:
        """Returns the policy that the request's meta names, else the response's header, else the settings."""
        found = None
        if (given := request.meta.get("referrer_policy") if request else None) is not None:
            found = self._operators_policy(given)
        elif isinstance(response, Response) and (header := response.headers.get("Referrer-Policy")) is not None:
            found = self._named_policy(given := header.decode("latin-1"))
        if given is not None and found is None:
            hint = " (import paths from the response Referrer-Policy header are not allowed)" if "." in given else ""
            warnings.warn(f"Could not load referrer policy {given!r}{hint}", RuntimeWarning, stacklevel=2)
        policy: ReferrerPolicy = (found or self.default_policy)()
        return policy

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is not None and (referrer := self.policy(response, request).referrer(response.url, request.url)):
            request.headers.setdefault("Referer", referrer)
        return request
