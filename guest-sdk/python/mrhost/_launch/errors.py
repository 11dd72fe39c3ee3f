"""The exception of a job that has failed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class JobError(Exception):
    """A job has failed, or was refused. It prints as the command line's error does.

    The attributes are the fields of a report's `failure`, and None where there is nothing to say.
    """

    def __init__(self, failure: Mapping[str, Any], report: Mapping[str, Any] | None = None) -> None:
        super().__init__(failure, report)
        #: This is `usage`, `data`, `guest`, `limit`, `io` or `interrupted`.
        self.kind: str = failure["kind"]
        #: This is the error's first line.
        self.message: str = failure["message"]
        #: The failing record is in this file, at a byte `offset` or in a `row`.
        self.path: str | None = failure.get("path")
        self.offset: int | None = failure.get("offset")
        self.row: int | None = failure.get("row")
        #: These are excerpts of what was being mapped or reduced.
        self.record: str | None = failure.get("record")
        self.key: str | None = failure.get("key")
        #: For an exception in a Python job, this is the traceback, with the job's own lines.
        self.cause: str | None = failure.get("cause")
        self.backtrace: str | None = failure.get("backtrace")
        #: This is the end of what the task printed.
        self.log: str | None = failure.get("log")
        self.help: str | None = failure.get("help")
        #: This is the whole JSON report, if the job got as far as having one.
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0]["text"])

    @classmethod
    def refusal(cls, message: str, kind: str = "usage", **details: str | None) -> JobError:
        """Makes an error that arose in this process, in the form of the host's."""
        lines = (f"\n  {label + ':':<7} {text}" for label, text in details.items() if text)
        return cls({"kind": kind, "message": message, "text": message + "".join(lines), **details})


JobError.__module__ = "mrhost"
