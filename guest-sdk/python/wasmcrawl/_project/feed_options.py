"""This module reads one feed's name and options, as `FEEDS` and the `FEED_*` settings give them."""

import codecs
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote, urlsplit

from scrapy.extensions.feedexport import FileFeedStorage, ItemFilter, S3FeedStorage, StdoutFeedStorage, apply_uri_params
from scrapy.utils.misc import load_object

#: These are the formats that only wasmcrawl has, by each of their names. A project's exporter may take a name.
OWN_FORMATS = {"parquet": "parquet", "sqlite": "sqlite", "sqlite3": "sqlite", "db": "sqlite", "postgres": "postgres"}
_STORAGES = {"": FileFeedStorage, "file": FileFeedStorage, "stdout": StdoutFeedStorage, "s3": S3FeedStorage}
_COMPRESSIONS = ("gz", "zst", "zstd")
#: Scrapy takes every other option for a post-processing plugin's.
KNOWN_OPTIONS = frozenset(
    ("format", "overwrite", "encoding", "fields", "indent", "store_empty", "uri_params", "batch_item_count")
    + ("item_classes", "item_filter", "item_export_kwargs", "postprocessing")
)


def named_feeds(settings: Any) -> dict[str, dict[str, Any]]:
    """Returns the options of each feed that the settings name."""
    feeds = {str(uri): dict(options) for uri, options in settings.getdict("FEEDS").items()}
    return legacy_feed(settings) | {uri: _storages_defaults(uri) | options for uri, options in feeds.items()}


def _storages_defaults(uri: str) -> dict[str, Any]:
    return {"overwrite": True} if uri.startswith("s3://") else {}


def legacy_feed(settings: Any) -> dict[str, dict[str, Any]]:
    uri = settings.get("FEED_URI")
    options = _storages_defaults(str(uri)) | {"format": settings.get("FEED_FORMAT") or "jsonlines"}
    return {str(uri): options} if uri else {}


class _Parameters(dict[str, Any]):
    """These are the parameters of a feed's name. Any attribute of the spider is one."""

    def __init__(self, spider: Any, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self._spider = spider

    def __missing__(self, name: str) -> Any:
        try:
            return getattr(self._spider, name)
        except AttributeError:
            raise KeyError(name) from None


class FeedOptions:
    """This is one feed, with the settings filled in where it has no option. A ValueError says why it cannot be."""

    def __init__(self, name: str, given: Mapping[str, Any], settings: Any) -> None:
        self.options: dict[str, Any] = {
            "batch_item_count": settings.getint("FEED_EXPORT_BATCH_ITEM_COUNT"),
            "encoding": settings["FEED_EXPORT_ENCODING"],
            "fields": settings.getdictorlist("FEED_EXPORT_FIELDS") or None,
            "indent": None if settings["FEED_EXPORT_INDENT"] is None else settings.getint("FEED_EXPORT_INDENT"),
            "item_export_kwargs": {},
            "store_empty": settings.getbool("FEED_STORE_EMPTY"),
            "uri_params": settings["FEED_URI_PARAMS"],
            **given,
        }
        self.is_database = name.startswith(("postgres:", "postgresql:"))
        self.uri, self.compression = name, ""
        exporters = {"ndjson": "scrapy.exporters.JsonLinesItemExporter", **settings.getwithbase("FEED_EXPORTERS")}
        self.format = "postgres" if self.is_database else self._take_format(exporters)
        self.options["format"] = self.format
        if not self.is_database:
            self._check_storage(settings)
        exporter = exporters.get(self.format)
        if exporter is None and self.format not in OWN_FORMATS:
            known = ", ".join([*(word for word, value in exporters.items() if value), "parquet", "sqlite"])
            raise ValueError(f"the feed {self} names no known format; add one of these, as in FILE:csv: {known}")
        #: This is None for one of wasmcrawl's own formats.
        self.exporter_class: Any = exporter and load_object(exporter)
        self.batch_items = max(int(self.options["batch_item_count"] or 0), 0)
        if self.batch_items and "%(batch_id)" not in self.uri and "%(batch_time)" not in self.uri:
            raise ValueError(f"the feed {self} has batches, so its name needs %(batch_id)d or %(batch_time)s")

    def __str__(self) -> str:
        """Returns the name with no password."""
        parts = urlsplit(self.uri) if "://" in self.uri else None
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if parts else self.uri

    def take_changes(self, mark: str) -> None:
        """Makes this a feed of changes, whose items are dicts that have the field `mark`."""
        if self.options.get("item_classes"):
            raise ValueError(f"changes have no class, so {self} cannot have item_classes; name a feed with -O")
        extra = dict(self.options["item_export_kwargs"] or {})
        fields = self.exporter_arguments()["fields_to_export"]
        if fields and mark not in fields:
            extra.pop("fields_to_export", None)
            marked = {mark: mark, **fields} if isinstance(fields, Mapping) else [mark, *fields]
            self.options |= {"fields": marked, "item_export_kwargs": extra}

    def _take_format(self, exporters: Mapping[str, Any]) -> str:
        """Returns the format that the options, the word after a colon or the suffix gives."""
        word = self.options.get("format")
        start, colon, last = self.uri.rpartition(":")
        if colon and (last in exporters or last.partition(".")[0].lower() in {*exporters, *OWN_FORMATS}):
            self.uri, word = start, last
        if word in exporters:
            return str(word)
        parts = (word or PurePath(self.uri).name).split(".")
        if len(parts) > 1 and parts[-1].lower() in _COMPRESSIONS:
            self.compression = parts.pop().lower()
        if not word and len(parts) == 1:
            return "jsonl" if self.uri == "-" else ""
        return str(parts[-1] if parts[-1] in exporters else parts[-1].lower())

    def _scheme(self) -> str:
        return "stdout" if self.uri in ("-", "stdout:") else self.uri.partition("://")[0] * ("://" in self.uri)

    def _check_storage(self, settings: Any) -> None:
        scheme = self._scheme()
        storage = settings.getwithbase("FEED_STORAGES").get(scheme)
        own = _STORAGES.get(scheme)
        if own is None:
            raise ValueError(
                f"wasmcrawl has no {scheme} storage for the feed {self}; write a file with -O and upload that. "
                "`-s FEEDS={} -s FEED_URI=` turns off the project's own feeds"
            )
        if storage not in (own, f"{own.__module__}.{own.__name__}"):
            raise ValueError(f"FEED_STORAGES changes how {self} is stored, which wasmcrawl cannot do; take that out")

    @property
    def is_stream(self) -> bool:
        return self._scheme() == "stdout"

    @property
    def encoding(self) -> str:
        """This is the encoding's standard name."""
        return codecs.lookup(self.exporter_arguments()["encoding"] or "utf-8").name

    def exporter_arguments(self) -> dict[str, Any]:
        options = self.options
        common = {"fields_to_export": options["fields"], "encoding": options["encoding"], "indent": options["indent"]}
        return common | dict(options["item_export_kwargs"] or {})

    def item_filter(self) -> Any:
        """Returns the feed's filter, if it may leave an item out."""
        chosen = self.options.get("item_filter")
        return load_object(chosen or ItemFilter)(self.options) if chosen or self.options.get("item_classes") else None

    def path(self, spider: Any, batch: int) -> str:
        """Returns the name of one batch for the host, which fills in `%(time)s`, since a job must keep its own."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S")
        # The batch's number stands for the microseconds, so that a job gives each batch the same name again.
        times = {"time": "+00-00", "batch_time": f".{batch:06}+00-00"}
        given = {name: now + end for name, end in times.items()} | {"batch_id": batch}
        parameters: dict[str, Any] = _Parameters(spider, given)
        if function := self.options["uri_params"]:
            parameters = {name: getattr(spider, name, None) for name in dir(spider)} | given
            parameters = load_object(function)(parameters, spider) or parameters
        parameters |= {name: f"%(time)s{end}" for name, end in times.items() if parameters.get(name) == now + end}
        try:
            uri = apply_uri_params(self.uri, parameters)
        except KeyError as error:
            raise ValueError(f"the feed {self} needs {error}, which is no attribute of the spider") from None
        if self._scheme() == "file":
            return unquote(uri.removeprefix("file://").removeprefix("localhost"))
        return "-" if self.is_stream else uri
