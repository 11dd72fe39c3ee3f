"""Turns a shop's HTML pages into a row for each product."""

from collections.abc import Iterator
from decimal import Decimal
from urllib.parse import urljoin

from lxml import html
from mrhost import Job


class Products(Job):
    def map(self, path: str, content: bytes) -> Iterator[tuple[None, dict[str, object]]]:
        if not content.strip():
            self.increment("pages", "empty")
            return
        # Given bytes, lxml takes the encoding from the page itself.
        page = html.document_fromstring(content)
        address = page.xpath("string(//link[@rel='canonical']/@href)")
        for product in page.find_class("product"):
            price = product.xpath("string(.//*[@itemprop='price']/@content)")
            row = {
                "category": page.xpath("normalize-space(//h1)"),
                "name": product.xpath("normalize-space(.//a)"),
                "url": urljoin(address, product.xpath("string(.//a/@href)")),
                "cents": int(Decimal(price) * 100) if price else None,
            }
            yield None, row
