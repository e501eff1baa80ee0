"""A downloader middleware that does what each URL's path tells it to."""

from wasmcrawl import Component, IgnoreRequest, Reply


class Meddler(Component):
    name = "meddler"

    async def process_request(self, request, spider):
        request.headers["X-Saw"] = len(request.headers)
        if "/move?" in request.url:
            return request.replace(url=request.url.partition("/move?")[2])
        if request.url.endswith("/host"):
            request.headers["Host"] = "elsewhere"
        if request.url.endswith("/cookie"):
            request.cookies["a"] = "mine"
        if request.url.endswith("/proxy"):
            request.meta["proxy"] = "http://localhost:1"
        if request.url.endswith("/jar"):
            request.meta["cookiejar"] = 1
        if request.url.endswith("/stray"):
            return {"url": "/"}
        if request.url.endswith("/drop"):
            raise IgnoreRequest
        return Reply("<title>made</title>") if request.url.endswith("/made") else None

    def process_response(self, request, response):
        instead = response.headers.get("X-Instead")
        return request.replace(url=instead.decode()) if instead else response

    def process_exception(self, request, failure):
        return Reply(f"<title>{failure.cause}</title>")
