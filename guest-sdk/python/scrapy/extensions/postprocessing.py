"""Post-processing plugins change a feed's bytes on their way from the exporter to the file."""

from importlib import import_module
from io import IOBase
from typing import IO, Any

from scrapy.utils.misc import load_object


class _CompressingPlugin:
    """This base class passes each feed option that is named `MODULE_OPTION` to that module's file class."""

    _module: str

    def __init__(self, file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self.file, self.feed_options = file, feed_options
        prefix = f"{self._module}_"
        options = {name.removeprefix(prefix): value for name, value in feed_options.items() if name.startswith(prefix)}
        try:
            self._compressor = self._open(import_module(self._module), options)
        except ImportError:
            raise ImportError(f"the sandbox has no {self._module}; use GzipPlugin, or end the name in .zst") from None

    def _open(self, module: Any, options: dict[str, Any]) -> Any:
        return module.open(self.file, "wb", **options)

    def write(self, data: bytes) -> int:
        return int(self._compressor.write(data))

    def close(self) -> None:
        self._compressor.close()


class GzipPlugin(_CompressingPlugin):
    """This plugin takes the options `gzip_compresslevel`, `gzip_mtime` and `gzip_filename`."""

    _module = "gzip"

    def _open(self, module: Any, options: dict[str, Any]) -> Any:
        return module.GzipFile(fileobj=self.file, mode="wb", **options)


class Bz2Plugin(_CompressingPlugin):
    """This plugin needs `bz2`, which the sandbox lacks."""

    _module = "bz2"


class LZMAPlugin(_CompressingPlugin):
    """This plugin needs `lzma`, which the sandbox lacks."""

    _module = "lzma"


class PostProcessingManager(IOBase):
    """This file passes what is written to it through each plugin in turn, and then to `file`."""

    def __init__(self, plugins: list[Any], file: IO[bytes], feed_options: dict[str, Any]) -> None:
        self._stages: list[Any] = []
        self.plugins, self.file, self.feed_options = [load_object(plugin) for plugin in plugins], file, feed_options
        self.head_plugin: Any = file
        for plugin in reversed(self.plugins):
            self.head_plugin = plugin(self.head_plugin, feed_options)
            self._stages.append(self.head_plugin)

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:
        return int(self.head_plugin.write(data))

    def tell(self) -> int:
        return self.file.tell()

    def close(self) -> None:
        """Closes the plugins from the first to the last, so that each takes what the one before held back."""
        while self._stages:
            self._stages.pop().close()
