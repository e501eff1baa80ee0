"""This module hands a Scrapy project's items to the host, and renders them when the host writes its feeds.

The interface `feeds` of wit/plugin.wit describes the hooks.
"""

import json
import logging
from binascii import b2a_base64
from collections.abc import Callable
from functools import cached_property
from typing import Any

from componentize_py_types import Err
from scrapy import signals
from scrapy.exporters import JsonItemExporter, XmlItemExporter
from wit_world.imports import engine, feeds, output
from wit_world.imports.marshal import JsonStyle

from wasmcrawl import _errors
from wasmcrawl._json import send_if_plain, whole

from .feed_export import FileExport
from .feed_formats import FeedFormat, JsonFormat, format_of, is_gzipped
from .feed_items import approximate, fields_of, restored, source_of, spell, strict_encoder
from .feed_options import KNOWN_OPTIONS, FeedOptions, legacy_feed, named_feeds

logger = logging.getLogger("scrapy.extensions.feedexport")


def host_settings(crawler: Any) -> dict[str, Any]:
    """Returns the feeds that the settings name, as the host's `FEEDS`. The hook `feed_plans` says the rest."""
    named = named_feeds(crawler.settings)
    names = {name: {"overwrite": bool(options.get("overwrite"))} for name, options in named.items()}
    return {"FEEDS": names} if names else {}


class _Feed:
    """This is one feed of the run."""

    def __init__(self, name: str, given: dict[str, Any], crawler: Any, mark: str | None) -> None:
        self.crawler, self.options = crawler, FeedOptions(name, given, crawler.settings)
        if mark:
            self.options.take_changes(mark)
        self.filter, self.format = self.options.item_filter(), format_of(self.options)
        self.is_exported = type(self.format) is FeedFormat
        self.takes_json = self.format.takes_json and self.filter is None
        self.running: FileExport | None = None
        self.path = ""

    def name(self, batch: int) -> str:
        options = self.options
        self.path = options.path(self.crawler.spider, batch)
        compression = "gz" if is_gzipped(options) and not self.is_exported else options.compression
        word = ".".join(filter(None, ["jsonl" if self.is_exported else self.format.word, compression]))
        return self.path if options.is_database else f"{self.path}:{word}"

    def plan(self, *, is_job: bool) -> dict[str, Any]:
        options, given = self.options, self.options.options
        if is_job and self.filter and self.format.word in ("sqlite", "postgres"):
            raise ValueError(f"a job cannot filter the items of the table {options}; write a file, or filter in SQL")
        if (unknown := given.keys() - KNOWN_OPTIONS) and not (given.get("postprocessing") or given.get("item_filter")):
            logger.warning("the feed %s has options that nothing reads: %s", options, ", ".join(sorted(unknown)))
        exporter = {
            "can_append": not issubclass(options.exporter_class or object, JsonItemExporter | XmlItemExporter),
            "is_postprocessed": bool(given.get("postprocessing")),
        }
        return {
            "name": self.name(1),
            "overwrite": bool(given.get("overwrite")),
            "fields": self.format.columns(),
            "exporter": exporter if self.is_exported else None,
            "renders_all": self.filter is not None or not (self.takes_json or self.is_exported),
            "has_bom": options.encoding == "utf-8-sig",
            "store_empty": bool(given["store_empty"]),
            "batch_items": options.batch_items,
        }

    def render(self, returned: Any) -> Any:
        try:
            item = restored(returned)
            return self.format.render(item) if self.filter is None or self.filter.accepts(item) else None
        except Exception as error:
            self._report(error)
            return False

    def export(self, step: str, offset: int = 0, items: list[Any] | None = None) -> str | None:
        if step == "begin":
            self.running = FileExport(self.options, self.crawler, self.path, offset)
            return ""
        if (running := self.running) is None:
            return None
        running.start()
        for returned in items or ():
            try:
                running.write(restored(returned))
            except Exception as error:
                self._report(error)
        if step == "finish":
            running.finish()
        return b2a_base64(running.take(), newline=False).decode()

    def _report(self, error: Exception) -> None:
        message = f"an item could not be written to {self.options}: {_errors.report(error)}"
        engine.report(engine.Problem.ITEM_ERROR, whole(message))


class _Run:
    """This is what the feeds of one run need of each item."""

    def __init__(self, crawler: Any, mark: str | None = None) -> None:
        self.mark = mark
        demand, settings = feeds.requested(), crawler.settings
        named, asked = named_feeds(settings), {}
        for setting in demand.feeds:
            chosen = {"format": setting.format, "fields": setting.fields}
            given = {name: value for name, value in chosen.items() if value is not None}
            asked[setting.name] = named.get(setting.name, {}) | given | {"overwrite": setting.overwrite}
        if asked and demand.is_trusted:
            # As in Scrapy, -o and -O take the place of FEEDS alone.
            asked |= {name: options for name, options in legacy_feed(settings).items() if name not in asked}
        self.feeds = [_Feed(name, given, crawler, mark) for name, given in asked.items()]
        self.is_job = demand.is_job

        direct = [feed for feed in self.feeds if feed.takes_json and isinstance(feed.format, JsonFormat)]
        spellings = [feed.format.is_ascii for feed in direct if isinstance(feed.format, JsonFormat)]
        is_ascii = spellings[0] if spellings else not settings["FEED_EXPORT_ENCODING"]
        for feed, spelling in zip(direct, spellings, strict=True):
            feed.takes_json = spelling == is_ascii
        self.needs_sources = not all(feed.takes_json for feed in self.feeds)
        self.needs_classes = any(feed.filter or feed.is_exported for feed in self.feeds)
        # Standard output is also the feed of a project that has none, and that loses no item in Scrapy.
        is_lenient = list(asked) == ["-"] and not self.needs_sources
        self.is_only_json = len(direct) == len(self.feeds) > 0 and not is_lenient
        self.fidelity_of_approximation = feeds.Fidelity.EXACT if is_lenient else feeds.Fidelity.APPROXIMATE
        self.to_json = strict_encoder(spell, ensure_ascii=is_ascii)
        self.style = JsonStyle.SPACED_ASCII if is_ascii else JsonStyle.SPACED
        self.plain_to_json = strict_encoder(json.JSONEncoder().default, ensure_ascii=is_ascii)


class Feeds:
    """This takes each item that has passed the pipelines."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler

    @cached_property
    def _run(self) -> _Run:
        return _Run(self._crawler)

    def open(self) -> None:
        for name in ("feed_slot_closed", "feed_exporter_closed"):
            if self._crawler.signals._has_receivers(getattr(signals, name)):
                logger.warning("%s is never sent, since the feeds close last; act on the files after the crawl", name)

    def export(self, item: Any) -> None:
        """Outputs an item, or raises the reason why no feed can take it."""
        run = self._run
        if type(item) is dict and not run.needs_sources:
            if send_if_plain(item, run.style):
                return None
            try:
                return output.item(run.plain_to_json(item))
            except (TypeError, ValueError, Err):
                pass
        fields = fields_of(item)
        try:
            return self._output(item, run.to_json(fields))
        except TypeError:
            if run.is_only_json:
                raise
        except (ValueError, Err):
            if run.is_only_json:
                # This tells a cycle from NaN.
                json.dumps(fields, default=spell)
        text = run.to_json(approximate(fields))
        try:
            return self._output(item, text, run.fidelity_of_approximation)
        except Err as error:
            raise ValueError(error.value) from None

    def _output(self, item: Any, text: str, fidelity: Any = feeds.Fidelity.EXACT) -> None:
        run = self._run
        if fidelity is feeds.Fidelity.EXACT and not (run.needs_sources or run.is_job):
            return output.item(text)
        try:
            source = source_of(item)
        except Exception as error:
            if run.needs_classes:
                raise RuntimeError(f"a feed's filter or exporter needs items that can be pickled: {error}") from None
            return output.item(text)
        return feeds.item(text, source, fidelity)

    def close(self) -> None:
        """Does nothing, since the host closes the feeds after the last call."""

    def _feeds(self, mark: str | None = None) -> list[_Feed]:
        """Returns the feeds. `mark` is the field that the host adds to each item if they are to get only changes."""
        if mark != self._run.mark:
            self._run = _Run(self._crawler, mark)
        return self._run.feeds

    def _plans(self, content: dict[str, str]) -> list[dict[str, Any]]:
        # Changes reach the feeds through a job of their own.
        return [feed.plan(is_job=self._run.is_job or bool(content)) for feed in self._feeds(**content)]


def _of_feed(act: Callable[..., Any]) -> Callable[[Feeds, Any], Any]:
    return lambda all_feeds, given: act(all_feeds._feeds(**given[2])[given[0]], **given[1])


HOOKS: dict[str, Callable[[Feeds, Any], Any]] = {
    "feed_plans": Feeds._plans,
    "feed_name": _of_feed(_Feed.name),
    "feed_render": _of_feed(lambda feed, items: [feed.render(item) for item in items]),
    "feed_export": _of_feed(_Feed.export),
}
