from urllib.parse import unquote

import scrapy
from scrapy.exceptions import DropItem
from scrapy.pipelines.files import FilesPipeline
from scrapy.pipelines.images import ImagesPipeline


class Named(FilesPipeline):
    """Saves each file under the name that its URL's query gives."""

    def get_media_requests(self, item, info):
        for url in item["file_urls"]:
            yield scrapy.Request(url, headers={"X-Title": item["title"]}, meta={"name": unquote(url.partition("?")[2])})

    def file_path(self, request, response=None, info=None, *, item=None):
        return request.meta["name"]

    def media_failed(self, failure, request, info):
        return {"path": "no reply"}

    def item_completed(self, results, item, info):
        item["files"] = [result["path"] if is_success else result.type.__name__ for is_success, result in results]
        if not results:
            raise DropItem("it has no files")
        return item


class Counted(FilesPipeline):
    async def process_item(self, item, spider=None):
        item = await super().process_item(item)
        return {"title": item["title"], "count": len(item["files"])}


class Covers(ImagesPipeline):
    def file_path(self, request, response=None, info=None, *, item=None):
        return f"{item['title']}/{request.url.rpartition('/')[2]}.jpg"

    def thumb_path(self, request, thumb_id, response=None, info=None, *, item=None):
        return f"{thumb_id}/{request.url.rpartition('/')[2]}.jpg"
