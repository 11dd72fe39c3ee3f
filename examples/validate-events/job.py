# /// script
# dependencies = ["pydantic>=2,<3"]
# ///
"""Checks JSON events against a model. Good ones come out in one form, and the rest are counted."""

from collections.abc import Iterator
from datetime import timezone
from typing import Literal

from mrhost import Job
from pydantic import AwareDatetime, BaseModel, Field, ValidationError


class Event(BaseModel):
    id: int = Field(gt=0)
    user: str = Field(pattern=r"^[a-z][a-z0-9]*$")
    kind: Literal["view", "purchase"]
    time: AwareDatetime
    cents: int = Field(default=0, ge=0)


class Validate(Job):
    def defaults(self) -> dict[str, int]:
        return {"reducers": 0}

    def map(self, offset: int, line: str) -> Iterator[tuple[None, str]]:
        try:
            event = Event.model_validate_json(line)
        except ValidationError as error:
            for problem in error.errors():
                self.increment("invalid", str(problem["loc"][0]) if problem["loc"] else "json")
            return
        event.time = event.time.astimezone(timezone.utc)
        yield None, event.model_dump_json()
