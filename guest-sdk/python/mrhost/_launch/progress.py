"""Shows a job's progress in a terminal or a notebook, and its log on standard error."""

from __future__ import annotations

import shutil
import sys
import time
from html import escape
from typing import Any

BAR_WIDTH = 30


def display_for(is_quiet: bool) -> Display:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not is_quiet and hasattr(shell, "kernel"):
        return Notebook(is_quiet)
    if not is_quiet and sys.stderr and sys.stderr.isatty():
        return Terminal(is_quiet)
    return Display(is_quiet)


class Display:
    """Shows lines, and no progress. The host has escaped the control characters of every text."""

    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._started = time.monotonic()

    def show(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "progress":
            done, total = event["done"], event["total"]
            self._draw(event["phase"], min(done / total, 1) if total else None, event["status"])
        elif kind == "warning" or not self._is_quiet:
            self._say(event["text"] if kind == "log" else f"{kind}: {event['text']}")

    def clear(self) -> None:
        """Takes the progress off the screen."""

    def _draw(self, phase: str, fraction: float | None, status: str) -> None:
        pass

    def _say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def _elapsed(self) -> str:
        return f"{time.monotonic() - self._started:.0f}s"


class Terminal(Display):
    def _draw(self, phase: str, fraction: float | None, status: str) -> None:
        bar = ""
        if fraction is not None:
            bar = f" [{'=' * int(fraction * BAR_WIDTH):<{BAR_WIDTH}}] {fraction:.0%}"
        line = f"{phase}{bar} {self._elapsed()} {status}"
        self._overwrite(line[: shutil.get_terminal_size().columns - 1])

    def _say(self, line: str) -> None:
        self.clear()
        super()._say(line)

    def clear(self) -> None:
        self._overwrite("")

    def _overwrite(self, line: str) -> None:
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)


class Notebook(Display):
    _handle: Any = None

    def _draw(self, phase: str, fraction: float | None, status: str) -> None:
        value, share = (
            ("", "") if fraction is None else (f' value="{fraction}"', f"{fraction:.0%} ")
        )
        line = f"{phase} {share}{self._elapsed()} {status}"
        # A notebook leaves what is in `code` alone when it looks for formulas between dollar signs.
        html = f"<progress{value}></progress> <code>{escape(line)}</code>"
        bundle = {"text/plain": line, "text/html": html}
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = sys.modules["IPython"].display.display(bundle, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle:
            self._handle.update({"text/plain": ""}, raw=True)
