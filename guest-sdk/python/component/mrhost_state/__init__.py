"""Finds out, without running it, whether a job's method keeps state from one call to the next.

    doubt = find_state(WordCount, "map", "/python/job")

With no doubt, it does not matter how the method's records are shared out among instances.

The analysis follows the job's own source, from `__init__`, the method, and its setup and cleanup.
For each expression it finds every object that this may give: those that the module has made, which
it can look at, and one stand-in for each place that makes more. Each belongs to a phase. A method
keeps no state if it changes only what the same call has made. What is not known counts as state.

- `model`: objects, variables and calls, as the analysis sees them
- `source`: a function's syntax tree, and its names
- `live`: the objects that the job's module has made
- `variables`: one call of one of the job's functions, with its variables
- `syntax`: what each statement and expression does
- `objects`: attributes, items and operators
- `calls`: calls of the job's own functions and classes
- `library`: calls of all other code, whose source is not read
- `methods`: calls of that code's methods
- `special`: its functions that need a model of their own
- `catalog`: what is known of that code
"""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from enum import EnumMeta
from typing import Any, get_args

from mrhost import Job
from mrhost._join import inputs_of
from mrhost._restore import hints_of

from . import calls, live, objects
from .model import (
    NO_ARGUMENTS,
    PLAIN,
    RECORD,
    SETUP,
    Analysis,
    Arguments,
    Cell,
    Doubt,
    Frame,
    PathDoubt,
)

__all__ = ["Doubt", "PathDoubt", "find_state"]


def find_state(job: type[Job], method: str, folder: str) -> Doubt | None:
    """`method` is a role's main method, or map_NAME. The job's own modules lie in `folder`."""
    role = method.partition("_")[0]
    # A combiner runs any number of times for a record, so its counters depend on the tasks.
    analysis = Analysis(folder, may_count=method != "combine")
    instance = Cell()

    def point_at(frame: Frame, name: str) -> None:
        code = getattr(inspect.unwrap(getattr(job, name)), "__code__", None)
        if code and analysis.owns(code.co_filename):
            frame.path, frame.line = code.co_filename, code.co_firstlineno

    def set_up(frame: Frame) -> None:
        point_at(frame, "__init__")
        instance.add(calls.call(frame, {live.thing_of(analysis, job)}, NO_ARGUMENTS))
        for hook in f"{role}_setup", f"{role}_cleanup":
            if hasattr(job, hook):
                point_at(frame, hook)
                for pairs in objects.invoke(frame, instance.get(frame), hook, NO_ARGUMENTS):
                    if pairs is not PLAIN and objects.iterate(frame, {pairs}):
                        raise frame.doubt("writes once in each task", pairs.place)

    def process(frame: Frame) -> None:
        point_at(frame, method)
        record = frame.make_data()
        for cls in _dataclasses_of(getattr(job, method), set()):
            fields = Arguments([], {}, record.contents.get(frame))
            record.put(calls.call(frame, {live.thing_of(analysis, cls)}, fields))
        given = record.contents.get(frame)
        sides = len(inputs_of(job)) if method == "reduce" else 0
        arguments = Arguments([given] * (1 + max(sides, 1)), {})
        pairs = objects.invoke(frame, instance.get(frame), method, arguments)
        objects.expose(frame, pairs)

    roots = Frame(analysis, SETUP, set_up), Frame(analysis, RECORD, process)
    try:
        for root in roots:
            root.path = inspect.getfile(job)
            root.run()
            analysis.settle()
        _check_growth(analysis, roots[1])
        _check_log_handlers(analysis, roots[1])
    except Doubt as doubt:
        return doubt
    except Exception as error:
        # Looking at the job's objects can run their code, and no job may fail for that.
        return roots[1].doubt(f"could not be analysed, for a {type(error).__name__}")
    return analysis.path_doubt


def _dataclasses_of(owner: Any, found: set[type]) -> Iterator[type]:
    """Those that the SDK makes from a record, because an annotation names them."""
    hints = [hint for name, hint in hints_of(owner).items() if name != "return"]
    for hint in hints:
        hints.extend(get_args(hint))
        is_made = dataclasses.is_dataclass(hint) or isinstance(hint, EnumMeta)
        if is_made and isinstance(hint, type) and hint not in found:
            found.add(hint)
            yield hint
            yield from _dataclasses_of(hint, found)


def _check_growth(analysis: Analysis, frame: Frame) -> None:
    """A lookup adds a key to a defaultdict, which shows only to what does more than look up."""
    if analysis.grown:
        for thing in objects.reach(frame, analysis.looked_at) & analysis.grown.keys():
            raise frame.doubt("adds keys to a defaultdict", analysis.grown[thing])


def _check_log_handlers(analysis: Analysis, frame: Frame) -> None:
    """Any library may log, and so call a handler of the job's own."""
    handlers = [sys.modules["logging"].Handler] if "logging" in sys.modules else []
    for handler in handlers:
        handlers += handler.__subclasses__()
        if live.is_own(analysis, handler.emit):
            place = handler.emit.__code__.co_filename, handler.emit.__code__.co_firstlineno
            raise frame.doubt("handles the log, and may keep state", place)
