"""What Scrapy spiders do that the other languages have no twin for."""

import dataclasses
import datetime
import decimal
import zoneinfo

import dateutil.tz

import wasmcrawl


@dataclasses.dataclass
class Offer:
    price: decimal.Decimal
    until: datetime.date


class Page(wasmcrawl.Item):
    text = wasmcrawl.Field()


class Idioms:
    def idioms(self, response):
        from urllib.parse import urlencode

        offer = Offer(decimal.Decimal("1.10"), datetime.datetime.strptime("5 May 2030", "%d %b %Y").date())
        yield Page(text="é".encode("cp1252").hex())
        noon = datetime.datetime(2030, 7, 1, 12, tzinfo=datetime.UTC)
        zones = zoneinfo.ZoneInfo("Europe/Paris"), dateutil.tz.gettz("Asia/Tokyo")
        yield {"hours": [noon.astimezone(zone).hour for zone in zones]}
        yield response.follow("?" + urlencode({"a": "é"}), self.offer, meta={"offer": offer})
        yield wasmcrawl.FormRequest.from_response(response, formdata={"b": None}, dont_click=True, callback=self.wrong)

    async def offer(self, response):
        self.logger.info("at %s", response.url)
        return response.meta["offer"]

    def wrong(self, response):
        return Page(other=1)
