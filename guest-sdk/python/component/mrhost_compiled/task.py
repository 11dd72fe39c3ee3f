"""Runs a batch compiled, and has the interpreter run each record that does not fit.

A reducer's record is a key with its values.
"""

from __future__ import annotations

import decimal
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from types import CodeType
from typing import Any, NamedTuple

import _mrhost_native as native
from mrhost._restore import flat_dataclass
from mrhost._task import Items, printable
from mrhost_abi import host_function
from mrhost_batches import Batch, BatchWriter, Fields, decode_items, more_items
from mrhost_program import JOB
from mrhost_table_task import TableTask

from . import objects
from .listing import obstacle_of

count_compiled = host_function("compiler#compiled")
count_interpreted = host_function("compiler#interpreted")
differs = host_function("compiler#differs")

# Why `native.run` has stopped.
FITTING, MISFIT, COSTLY = range(3)
NO_FIELDS = 0, 0
ALL_VALUES = 2**32 - 1
# The check takes this many of a key's values.
CHECKED_VALUES = 64
# Checks start after the first number of values or records, and thin out to one in the second.
CHECK_GAPS = 64, 1 << 15


class Records(NamedTuple):
    """A batch's columns. A mapper's has no `ends` and no `full_keys`."""

    length: int
    keys: Fields
    values: Fields
    full_keys: Fields = NO_FIELDS
    ends: Sequence[int] = ()

    def before(self, index: int) -> int:
        """Returns the number of values that come before a record."""
        return self.ends[index - 1] if self.ends and index else index


class Patience:
    """Gives up on compiled code for longer and longer, while too many records do not fit."""

    # A misfit costs about as much time as this many compiled records save.
    PRICE = 8
    LEAST, MOST = 3 * PRICE, 64 * PRICE
    LONGEST_PAUSE = 1 << 15

    def __init__(self) -> None:
        self._credit, self._pause = self.LEAST, 0

    def gain(self, records: int) -> None:
        self._credit += records
        if self._credit >= self.MOST:
            self._credit, self._pause = self.MOST, 0

    def lose(self) -> int:
        """Returns how many records to interpret, with the one that did not fit."""
        self._credit -= self.PRICE
        return 1 if self._credit >= 0 else self.give_up()

    def give_up(self) -> int:
        self._credit, self._pause = self.LEAST, min(4 * self._pause + 32, self.LONGEST_PAUSE)
        return self._pause


class CompiledTask(TableTask):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._patience = Patience()
        self._gap = self._until_check = CHECK_GAPS[0]
        # This many of the next records go to the interpreter, for this cause.
        self._paused, self._cause = 0, ""
        # Compiled code has read these further batches of the last key's values.
        self._kept: deque[Batch] = deque()
        self._may_read_more = True

    @cached_property
    def _obstacle(self) -> str | None:
        """Is None if the method is compiled, and empty if its records are not even counted."""
        try:
            obstacle = obstacle_of(type(self.job), self._main_name)
        except KeyError:
            return ""
        if not obstacle and any(flat_dataclass(it) is False for it in self._restorers):
            return f"{self._main_name} takes dataclasses, enums, sets or tuples inside other values"
        return obstacle

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        """These are the last arguments of `native.open_batch`."""
        context = decimal.getcontext()
        is_usual = context.prec >= 18 and min(context.Emax, -context.Emin) >= 100
        is_usual &= context.rounding != decimal.ROUND_FLOOR and not context.clamp
        rounds_as_usual = is_usual and context.rounding == decimal.ROUND_HALF_EVEN
        rounds_as_usual &= not (context.traps[decimal.Inexact] or context.traps[decimal.Rounded])
        return self._sides, tuple(map(flat_dataclass, self._restorers)), is_usual, rounds_as_usual

    def run(self, batch: Records, failed: list[int] | None = None) -> None:
        """With `failed`, it lists there the records that raise, and goes on after each."""
        self._records, self._failed, self._further = batch, failed, 0
        self._held = [batch.keys, batch.values, batch.full_keys]
        self._missed: dict[str, int] = {}
        try:
            if self._obstacle is None and self._open():
                self._run_compiled()
            else:
                self._cause = self._obstacle or ""
                self._interpret(0, batch.length, frees=True)
            compiled = batch.before(batch.length) + self._further
        finally:
            self._end_batch()
        if self._obstacle != "":
            for cause, count in self._missed.items():
                count_interpreted(count, cause)
                compiled -= count
            if compiled:
                count_compiled(compiled)

    def _open(self) -> bool:
        *columns, ends = self._records
        address = native.address(ends) if ends else 0
        return bool(native.open_batch(objects, self._main, *columns, address, *self._arguments))

    def _end_batch(self) -> None:
        self._batches_reduced += 1
        while self._kept:
            self._held += self._kept.pop()[1:]
        self._release()
        self.flush()

    def _release(self) -> None:
        while self._held:
            native.release(self._held.pop())

    def _run_compiled(self) -> None:
        batch, output, index = self._records, self._writer, 0
        further: list[object] = []
        while index < batch.length:
            start = index
            if self._paused:
                index = min(start + self._paused, batch.length)
                self._paused -= index - start
                self._interpret(start, index)
                continue
            if self._until_check <= 0:
                self._check(start)
            end = min(start + self._until_check, batch.length)
            index, stop, counts = native.run(
                start,
                end,
                output.buffer or output.open_for,
                further,
                self._read_more,
                ALL_VALUES,
                self._failed,
            )
            done = batch.before(index) - batch.before(start)
            self._until_check -= done
            self._patience.gain(0 if stop == COSTLY else done)
            for (group, counter), amount in counts.items() if counts else ():
                self.increment(group, counter, amount)
            output.go_on_in(further)
            if stop != FITTING:
                place = native.blamed()
                self._cause = _blame(*place) if place else ""
                patience = self._patience
                self._paused = patience.lose() if stop == MISFIT else patience.give_up()

    @property
    def _writer(self) -> BatchWriter:
        assert isinstance(self._output, BatchWriter)
        return self._output

    def _interpret(self, start: int, end: int, frees: bool = False) -> None:
        """With `frees`, the batch's columns go as soon as they are objects."""
        batch = self._records
        count = batch.before(end) - batch.before(start)
        self._missed[self._cause] = self._missed.get(self._cause, 0) + count
        self.failed_at = end - 1 if batch.ends else start
        keys, items = self._decode(start, end, batch.before(end))
        if frees:
            self._release()
        done = 0
        while True:
            try:
                self._feed_part(start + done, end, keys, items, self._output)
                break
            except BaseException as error:
                self.failed_at += start + done
                if self._failed is None or not self._may_skip(error):
                    raise
            self._failed.append(self.failed_at)
            skipped = self.failed_at + 1 - start - done
            del keys[:skipped], items.values[:skipped]
            done += skipped

    def _may_skip(self, error: BaseException) -> bool:
        """A refusal may be due to what an earlier bad record wrote, and help blames the job."""
        writers: list[Any] = [self._output, *self._named.values()]
        if any(writer.has_refused for writer in writers) or not isinstance(error, Exception):
            return False
        return not isinstance(error, MemoryError) and "help: " not in str(error)

    def _decode(self, start: int, end: int, last_value: int) -> tuple[list[Any], Items]:
        batch = self._records
        values = batch.before(start), last_value
        full_keys = native.decode_part(batch.full_keys, *values) if batch.full_keys[1] else None
        items = Items(full_keys, native.decode_part(batch.values, *values))
        return native.decode_part(batch.keys, start, end), items

    def _feed_part(self, start: int, end: int, keys: list[Any], items: Items, output: Any) -> None:
        batch = self._records
        self._may_read_more = output is self._output and end == batch.length
        if not batch.ends:
            records: Iterator[tuple[Any, ...]] = self.records(keys, items.values)
        else:
            first, ends = batch.before(start), batch.ends[start:end]
            records = self.groups(keys, [last - first for last in ends] if first else ends, items)
        trace = (lambda at: self.host.trace(start + at)) if self._tracing else None
        native.feed(self, self._main, records, output, trace)

    def _read_more(self) -> Batch | None:
        batch: Batch | None = more_items()
        if batch:
            self._kept.append(batch)
            self._further += batch[0]
        return batch

    def _more(self, batch_number: int) -> Iterator[list[Any]]:
        return self._read_again(batch_number) if self._may_read_more else iter(())

    def _read_again(self, batch_number: int) -> Iterator[list[Any]]:
        """Gives the batches that compiled code has read, and then the rest."""
        while batch_number == self._batches_reduced and (self._kept or self._read_more()):
            self._missed[self._cause] += self._kept[0][0]
            yield self._rows(decode_items(self._kept.popleft()))
        if batch_number != self._batches_reduced:
            yield from super()._more(batch_number)

    def _check(self, index: int) -> None:
        """Runs one record both ways, to no effect, and stops the job if they differ."""
        self._gap = self._until_check = min(4 * self._gap, CHECK_GAPS[1])
        batch, most = self._records, ALL_VALUES if self._sides else CHECKED_VALUES
        compiled, interpreted = self._writer.scratch(), self._writer.scratch()
        further: list[object] = []
        _, stop, counts = native.run(index, index + 1, compiled.buffer, further, None, most, None)
        if stop == MISFIT or further or compiled.is_full():
            return
        last = min(batch.before(index + 1), batch.before(index) + most)
        keys, items = self._decode(index, index + 1, last)
        shown = repr((*keys, *items.values[:3]))[:200]
        earlier, self._counters = self._counters, {}
        try:
            self._feed_part(index, index + 1, keys, items, interpreted)
            is_same = interpreted.has_pairs_of(compiled) and self._counters == (counts or {})
            how = None if is_same else "they write or count something else"
        except MemoryError:
            raise
        except Exception as error:
            how = f"only the interpreter raises {error!r}"
        finally:
            self._counters = earlier
        if how:
            differs(printable(f"{how}, in {self._main_name}{shown}"))


@cache
def _blame(code: CodeType, offset: int) -> str:
    line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
    path = code.co_filename.removeprefix(f"{JOB}/")
    return printable(f"{path}:{line or code.co_firstlineno} does something that is not compiled")
