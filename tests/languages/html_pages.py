"""Pages for examples/html-extract, and what a native script finds in them."""

import json
import random
from decimal import Decimal
from urllib.parse import urljoin

from lxml import html
from support import ROOT

JOB = ["--mapper", ROOT / "examples/html-extract/job.py", "--input-format", "whole-file"]
JOB += ["--output-format", "jsonl"]
WORDS = {
    "utf-8": "Tee Größe 煎茶 🍵 чай",
    "windows-1252": "café €5 “mug” naïve",
    "iso-8859-2": "łyżka čaj",
    "shift_jis": "煎茶 湯のみ",
    "koi8-r": "чай кружка",
}
MARKUP = ["&amp;", "&eacute;", "&notin;", "&#x1F375;", "a < b", "<b>new", "<br>", "<!-- -->", "\n"]


def pages():
    """Gives the bytes of each page by its name. They have many encodings, and unclosed tags."""
    rng, made = random.Random(26), {"empty.html": b""}
    for number in range(40):
        encoding = rng.choice(list(WORDS))
        words = WORDS[encoding].split() + MARKUP
        page = (
            f"<meta charset={encoding}><link rel=canonical href='https://shop.example/a/{number}'>"
        )
        page += f"<script>'<li class=product>'</script><h1>{rng.choice(words[:2])}</h1><ul>"
        for item in range(rng.randrange(30)):
            link, name = rng.choice(["", "/", "../", "?p="]), " ".join(rng.sample(words, 3))
            page += f'<li class="new product"><A HREF="{link}{item}">{name}</a>'
            if rng.random() < 0.8:
                page += f"<i itemprop=price content={rng.randrange(10**12)}.{item:02}></i>"
        made[f"{number}.html"] = page.encode(encoding)
    return made


def native_rows():
    rows = []
    for content in filter(None, pages().values()):
        page = html.document_fromstring(content)
        for item in page.iter("li"):
            link, price = item.find(".//a"), item.find(".//i")
            row = dict(category=page.findtext(".//h1"), name=" ".join(link.text_content().split()))
            row["url"] = urljoin(page.find(".//link").get("href"), link.get("href"))
            row["cents"] = None if price is None else int(Decimal(price.get("content")) * 100)
            rows.append(row)
    return rows


def assert_native(output):
    found, expected = [json.loads(line) for line in output.splitlines()], native_rows()
    assert len(expected) > 400
    assert sorted(found, key=repr) == sorted(expected, key=repr)
