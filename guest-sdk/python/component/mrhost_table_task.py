"""Runs the methods that take a whole batch or a whole group, as a frame or as arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain
from typing import Any

import _mrhost_native as native
from mrhost import Job
from mrhost._forms import Form, batch_form, group_forms
from mrhost._join import LastSide, inputs_of, mapper_for
from mrhost._task import Task
from mrhost_batches import Batch, Fields
from mrhost_wire import Column, columns_at


class TableTask(Task):
    def map_table(self, batch: Batch) -> None:
        """The host finds a failing row, by giving this smaller and smaller batches."""
        from mrhost_tables import fields_of, table_of

        length, keys, values = batch
        fields = fields_of(columns_at(*keys), columns_at(*values))
        table = table_of(fields, length, self.forms[0] or Form.ARRAYS)
        native.release(keys)
        native.release(values)
        try:
            pairs = self._main(table)
            for pair in () if pairs is None else pairs:
                self._output.add(pair)
        finally:
            self.flush()

    def reduce_tables(self, keys: Fields, ends: Sequence[int], items: Batch) -> None:
        length, full_keys, values = items
        columns = columns_at(*values)
        if self._sides:
            sides = [self._side(place, column) for place, column in enumerate(columns)]
        else:
            sides = [_tables(columns, length, ends, self.forms[0] or Form.FRAME)]
        native.release(full_keys)
        native.release(values)
        groups = zip(self._restored(0, native.decode(keys, len(ends))), *sides, strict=True)
        try:
            self._feed(self._main, groups, self._tracing)
        finally:
            self._batches_reduced += 1

    def _side(self, place: int, column: Column) -> Iterable[Any]:
        """Returns one side of a join, as the reducer's argument for each key."""
        from mrhost_tables import ends_of

        [items] = column.children
        if form := self.forms[place]:
            return _tables([items], items.head.length, ends_of(column), form)
        lists = [[*self._restored(place + 1, some)] for some in native.decode_at(column.address)]
        if place + 1 < self._sides:
            return lists
        streams: list[Iterator[Any]] = [*map(iter, lists)]
        streams[-1] = chain(streams[-1], chain.from_iterable(self._more(self._batches_reduced)))
        return map(LastSide, streams, map(bool, lists))


def _tables(columns: list[Column], length: int, ends: Sequence[int], form: Form) -> Iterator[Any]:
    from mrhost_tables import cutter, fields_of, table_of

    # The column of an input that has no record at all has no type, and is no field.
    known = [column for column in columns if length or column.head.tag]
    return map(cutter(table_of(fields_of([], known), length, form), form), [0, *ends], ends)


def settings_for_tables(job: Job, roles: list[str]) -> dict[str, str]:
    """Asks the host for large batches of rows, and for groups that are whole."""
    settings: dict[str, str] = {}
    forms = []
    for name in inputs_of(type(job)) or [""]:
        forms.append(batch_form(getattr(job, mapper_for(type(job), name))))
        if forms[-1]:
            prefix = name and f"{name}."
            settings |= {f"{prefix}map-batches": "true", f"{prefix}row-type": "row"}
    whole = []
    for role, method in ("reducer", job.reduce), ("combiner", job.combine):
        own = group_forms(method) if role in roles else []
        forms += own
        if own and own[-1]:
            whole.append(role)
    if whole:
        settings["whole-groups"] = ",".join(whole)
    # A package that the job lacks must fail it here, and not look like the fault of a record.
    for form, package in (Form.ARRAYS, "numpy"), (Form.FRAME, "pandas"):
        if form in forms:
            import_module(package)
    return settings
