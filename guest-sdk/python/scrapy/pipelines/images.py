"""The pipeline that saves the images of an item's `image_urls` under IMAGES_STORE. The host stands in for Pillow."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from io import BytesIO
from typing import Any, ClassVar, NoReturn

from scrapy.http.request import Request
from scrapy.pipelines._stores import in_host
from scrapy.pipelines.files import FilesPipeline, _md5sum, _url_hash
from scrapy.pipelines.media import FileException, FileInfoOrError
from scrapy.utils.defer import ensure_awaitable
from wit_world.imports import images


class ImageException(FileException):
    """An image is too small, or cannot be read."""


class _Image:
    """Has what a pipeline needs of Pillow's image. The pixels stay in the host until the call ends."""

    mode = "RGB"

    def __init__(self, decoded: images.Image, size: tuple[int, int]) -> None:
        self._decoded = decoded
        self.format = decoded.format
        self.width, self.height = self.size = size

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"an image has no {name} in the sandbox, where Pillow cannot run; it has size and format")


def _fitted(size: tuple[int, int], box: tuple[float, float]) -> tuple[int, int]:
    """Returns the size of a thumbnail. Of the two ways to round a side, it takes that which keeps the shape better."""
    (width, height), (most_width, most_height) = size, map(int, box)
    if width <= most_width and height <= most_height:
        return size
    shape = width / height
    roundings = math.floor, math.ceil
    if most_width / most_height >= shape:
        choices = [(max(1, rounded(most_height * shape)), most_height) for rounded in roundings]
    else:
        choices = [(most_width, max(1, rounded(most_width / shape))) for rounded in roundings]
    return min(choices, key=lambda choice: abs(shape - choice[0] / choice[1]))


class ImagesPipeline(FilesPipeline):
    MEDIA_NAME = "image"
    MIN_WIDTH = 0
    MIN_HEIGHT = 0
    THUMBS: ClassVar[dict[str, tuple[int, int]]] = {}
    DEFAULT_IMAGES_URLS_FIELD = "image_urls"
    DEFAULT_IMAGES_RESULT_FIELD = "images"
    _KIND = "IMAGES"

    def __init__(self, store_uri: str | os.PathLike[str], download_func: None = None, *, crawler: Any) -> None:
        super().__init__(store_uri, crawler=crawler)
        settings = crawler.settings
        self.images_urls_field = self._field("IMAGES_URLS_FIELD")
        self.images_result_field = self._field("IMAGES_RESULT_FIELD")
        self.min_width = settings.getint(self._setting("IMAGES_MIN_WIDTH"), self.MIN_WIDTH)
        self.min_height = settings.getint(self._setting("IMAGES_MIN_HEIGHT"), self.MIN_HEIGHT)
        self.thumbs = settings.getdict(self._setting("IMAGES_THUMBS"), self.THUMBS)

    def get_media_requests(self, item: Any, info: Any) -> Any:
        return self._requests_for(item, self.images_urls_field)

    def item_completed(self, results: list[FileInfoOrError], item: Any, info: Any) -> Any:
        return self._add_results(results, item, self.images_result_field)

    def file_path(self, request: Request, response: Any = None, info: Any = None, *, item: Any = None) -> str:
        return f"full/{_url_hash(request)}.jpg"

    def thumb_path(
        self, request: Request, thumb_id: str, response: Any = None, info: Any = None, *, item: Any = None
    ) -> str:
        return f"thumbs/{thumb_id}/{_url_hash(request)}.jpg"

    async def file_downloaded(self, response: Any, request: Request, info: Any, *, item: Any = None) -> str:
        checksum: str = await ensure_awaitable(self.image_downloaded(response, request, info, item=item))
        return checksum

    async def image_downloaded(self, response: Any, request: Request, info: Any, *, item: Any = None) -> str:
        """Saves an image and its thumbnails, and returns the checksum of the first."""
        made = list(self.get_images(response, request, info, item=item))
        # The first comes last, so that an image which a later run finds up to date has all its thumbnails.
        for path, image, content in made[1:] + made[:1]:
            content.seek(0)
            meta, headers = {"width": image.size[0], "height": image.size[1]}, {"Content-Type": "image/jpeg"}
            await ensure_awaitable(self.store.persist_file(path, content, info, meta=meta, headers=headers))
        if not made:
            raise ImageException("get_images gave no image")
        return _md5sum(BytesIO(made[0][2].getvalue()))

    def get_images(
        self, response: Any, request: Request, info: Any, *, item: Any = None
    ) -> Iterator[tuple[str, Any, BytesIO]]:
        """Yields the path, the image and the JPEG of the full size, and then those of each thumbnail."""
        decoded = in_host(images.decode, response.body, error=ImageException)
        if decoded.width < self.min_width or decoded.height < self.min_height:
            size, least = f"{decoded.width}x{decoded.height}", f"{self.min_width}x{self.min_height}"
            raise ImageException(f"Image too small ({size} < {least})")
        original = _Image(decoded, (decoded.width, decoded.height))
        image, content = self.convert_image(original, response_body=BytesIO(response.body))
        yield self.file_path(request, response=response, info=info, item=item), image, content
        for name, box in self.thumbs.items():
            path = self.thumb_path(request, name, response=response, info=info, item=item)
            yield path, *self.convert_image(image, box, response_body=content)

    def convert_image(self, image: Any, size: Any = None, *, response_body: BytesIO) -> tuple[Any, BytesIO]:
        """Returns the image as a JPEG, shrunk to fit a size. A file that is such a JPEG already is kept as it came."""
        decoded, fitted = image._decoded, _fitted(image.size, size or image.size)
        if decoded.is_plain_jpeg and fitted == image.size == (decoded.width, decoded.height):
            return image, response_body
        return _Image(decoded, fitted), BytesIO(in_host(images.to_jpeg, decoded.number, *fitted, error=ImageException))
