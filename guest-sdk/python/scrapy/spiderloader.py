"""A spider loader finds a project's spiders by their names."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Protocol, Self

from scrapy.utils.misc import load_object, walk_modules_iter
from scrapy.utils.spider import iter_spider_classes

if TYPE_CHECKING:
    import builtins

    from scrapy import Request, Spider
    from scrapy.settings import BaseSettings


class SpiderLoaderProtocol(Protocol):
    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self: ...

    def load(self, spider_name: str) -> type[Spider]: ...

    def list(self) -> builtins.list[str]: ...

    def find_by_request(self, request: Request) -> builtins.list[str]: ...


def get_spider_loader(settings: BaseSettings) -> SpiderLoaderProtocol:
    loader: SpiderLoaderProtocol = load_object(settings.get("SPIDER_LOADER_CLASS")).from_settings(settings.frozencopy())
    return loader


class DummySpiderLoader:
    """A loader that has no spiders."""

    def __init__(self, settings: Any = None) -> None:
        self._spiders: dict[str, type[Spider]] = {}

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls(settings)

    def load(self, spider_name: str) -> type[Spider]:
        if spider_name not in self._spiders:
            raise KeyError(f"Spider not found: {spider_name}")
        return self._spiders[spider_name]

    def list(self) -> builtins.list[str]:
        return [*self._spiders]

    def find_by_request(self, request: Request) -> builtins.list[str]:
        """Returns the names of the spiders whose domains cover the request."""
        return [name for name in self._spiders if self._spiders[name].handles_request(request)]


class SpiderLoader(DummySpiderLoader):
    """A loader that imports all of `SPIDER_MODULES`. A crawl needs none, since it imports only its own spider."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__()
        self.spider_modules = settings.getlist("SPIDER_MODULES")
        self.warn_only = settings.getbool("SPIDER_LOADER_WARN_ONLY")
        self._load_all_spiders()

    def _load_all_spiders(self) -> None:
        for package in self.spider_modules:
            try:
                for module in walk_modules_iter(package):
                    self._load_spiders(module)
            except (ImportError, SyntaxError) as error:
                if not self.warn_only:
                    raise
                warnings.warn(f"Could not load spiders from module {package!r}: {error}", RuntimeWarning, stacklevel=2)

    def _load_spiders(self, module: Any) -> None:
        for found in iter_spider_classes(module):
            if (hidden := self._spiders.get(found.name, found)) is not found:
                places = " and ".join(f"{each.__module__}.{each.__name__}" for each in (hidden, found))
                warnings.warn(f"There are several spiders with the same name {found.name!r}: {places}", stacklevel=2)
            self._spiders[found.name] = found
