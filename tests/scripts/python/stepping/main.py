"""Makes the requests that its start page lists, and says what came of each. A request may list more under `then`."""

from wasmcrawl import Spider


class Stepping(Spider):
    name = "stepping"
    allowed_domains = ["localhost"]

    def parse(self, response):
        yield from self.requests(response, response.json())

    def requests(self, response, listed):
        for one in listed:
            then = one.pop("then", [])
            options = {"render": "always"} | one
            yield response.follow(callback=self.read, errback=self.failed, cb_kwargs={"then": then}, **options)

    def read(self, response, then):
        yield {
            "url": response.url,
            "status": response.status,
            "title": response.css("title::text").get(),
            "items": response.css("li::text").getall(),
            "replies": [reply.json() for reply in response.json_replies()],
            "redirects": response.meta.get("redirect_urls"),
            "type": response.headers.get("Content-Type").decode(),
        }
        yield from self.requests(response, then)

    def failed(self, failure):
        yield {"url": failure.request.url, "cause": failure.cause, "message": failure.getErrorMessage()}
