"""Takes its start page through every kind of step, and asks for /plain with the browser off."""

from wasmcrawl import Spider, steps


class Browsing(Spider):
    name = "browsing"
    may_leave_domains = True

    def parse(self, response):
        every = [
            steps.wait_for("#name", state="visible", timeout=30),
            steps.fill("#name", "Zoë"),
            steps.press("Enter", selector="#name"),
            steps.hover("#menu"),
            steps.click("text=Open"),
            steps.click_until_gone("#more", limit=2),
            steps.scroll_to_end(limit=1),
            steps.wait(0.01),
            steps.run("async () => ({ sum: 1 + 2 })"),
            steps.screenshot(full_page=True),
        ]
        yield response.follow("/app", self.read, steps=every).replace(priority=1)
        yield response.follow("/plain", self.read, render="off")

    def read(self, response):
        sizes = [len(picture) for picture in response.screenshots()]
        yield {
            "url": response.url,
            "log": response.css("#log li::text").getall(),
            "replies": [[reply.url, reply.method, reply.status, reply.json()] for reply in response.json_replies()],
            "results": response.script_results(),
            "saved": response.save_screenshot() if sizes else None,
            "sizes": sizes,
        }
