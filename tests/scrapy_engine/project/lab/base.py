"""What the spiders share. The test's site answers by the path:

/status/N gives that status, /to/N/PATH redirects to /PATH with it, /refresh/PATH does so with a meta tag, /flaky/N/ANY
gives 503 at its first N requests, /cookie/NAME sets that cookie, and any other path describes its request as JSON.
/slow-refresh/PATH refreshes after 30 s, and /away/PATH redirects to another origin.
"""

import scrapy


class LabSpider(scrapy.Spider):
    paths = ("/first",)

    async def start(self):
        for path in self.paths:
            yield scrapy.Request(self.site + path)

    def get(self, path, callback=None, **options):
        return scrapy.Request(self.site + path, callback or self.show, **options)

    def show(self, response):
        yield {"url": response.url, "status": response.status}

    def echo(self, response):
        yield response.json()

    def failed(self, failure):
        yield {"failed": failure.request.url, "type": failure.type.__name__}

    def note(self, *facts):
        self.logger.info("noted<%s>", " ".join(map(str, facts)))


def meta_of(response, *keys):
    return {"url": response.url} | {key: response.meta.get(key) for key in keys}
