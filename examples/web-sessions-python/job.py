from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from mrhost import Job, Row, Values

SCHEMA = (
    "visitor:text,day:date,start:timestamp,seconds:int,pages:list<text>,"
    "referrer:text?,bounced:bool,paid:decimal(12,2)"
)


@dataclass
class Session:
    visitor: str
    day: date
    start: datetime
    referrer: str | None
    seconds: int = 0
    pages: list[str] = field(default_factory=list)
    bounced: bool = True
    paid: Decimal = Decimal("0.00")

    def add(self, hit: dict[str, Any]) -> None:
        self.seconds = (hit["time"] - self.start) // timedelta(seconds=1)
        self.pages.append(hit["page"])
        self.bounced = len(self.pages) == 1
        self.paid += hit["paid"] or 0


class WebSessions(Job):
    def __init__(self) -> None:
        self.gap = timedelta(minutes=int(self.config.get("gap", "30")))

    def defaults(self) -> dict[str, str | bool]:
        # Sorted by visitor and time, but grouped by visitor: `reduce` gets the hits in order.
        return {"group-by": "1", "output-rows": True, "output-schema": SCHEMA}

    def map(self, position: int, hit: Row) -> Iterator[tuple[tuple[str, datetime], dict[str, Any]]]:
        visitor, time, page, referrer, paid = hit
        yield (visitor, time), {"time": time, "page": page, "referrer": referrer, "paid": paid}

    def reduce(self, visitor: str, hits: Values) -> Iterator[tuple[None, Session]]:
        session, last = None, datetime.min
        for hit in hits:
            time = hit["time"]
            if session is None or time - last > self.gap:
                if session:
                    yield None, session
                session = Session(visitor, time.date(), time, hit["referrer"])
            session.add(hit)
            last = time
        if session:
            yield None, session
