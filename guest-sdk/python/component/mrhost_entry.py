"""The component's exports: the job's contract on one side, and the SDK's `Task` on the other."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from _mrhost_native import decode
from mrhost._driver import roles_of, settings_of
from mrhost._file import InputFile, Split, Stream
from mrhost._task import Items, Task
from mrhost._writer import Writer
from mrhost_abi import host_function
from mrhost_batches import Batch, BatchWriter, Fields, decode_items, more_items
from mrhost_compiled.listing import make_listing
from mrhost_compiled.task import CompiledTask, Records
from mrhost_program import describe, flush_streams, load_module, reserve, run_script
from mrhost_stateless import find_doubts, obstacles_of, settings_for_state
from mrhost_table_task import settings_for_tables

# The contract's `task`.
TaskSpec = tuple[int, int, list[tuple[str, str]], bool]

write = host_function("typed-context#write")
write_named = host_function("typed-context#write-named")
read_input = host_function("split-input#read")
seek_input = host_function("split-input#seek")
# A job may ask for each record, and the answers hold for a whole call.
input_path = cache(host_function("context#input-path"))
input_name = cache(host_function("context#input-name"))
job_name = host_function("context#job-name")
is_skimming = host_function("context#is-skimming")
pass_over = host_function("context#pass-over")


class Context:
    increment = staticmethod(host_function("context#increment"))
    status = staticmethod(host_function("context#status"))
    trace = staticmethod(host_function("context#trace"))
    task_index = staticmethod(host_function("context#task-index"))
    task_count = staticmethod(host_function("context#task-count"))
    round = staticmethod(host_function("context#round"))
    input_path = staticmethod(input_path)
    input_name = staticmethod(input_name)

    # Whether the task's mapper takes batches, so that the arrays which it writes are columns.
    takes_arrays = False

    def __init__(self) -> None:
        self.writers: list[BatchWriter] = []

    def writer(self, output: str | None) -> Writer:
        send = write if output is None else partial(write_named, output)
        writer = BatchWriter(lambda batch, _: send(batch))
        writer.takes_frames, writer.takes_arrays = True, self.takes_arrays
        self.writers.append(writer)
        return writer

    def take_arrays(self, takes_arrays: bool) -> None:
        self.takes_arrays = takes_arrays
        for writer in self.writers:
            writer.takes_arrays = takes_arrays

    def more_items(self) -> Items | None:
        batch = more_items()
        return None if batch is None else decode_items(batch)


def start_task(method: str, context: Context, spec: TaskSpec) -> CompiledTask:
    _, _, config, tracing = spec
    job = load_module().job(job_name())
    if job is None:
        raise TypeError("name one of the module's jobs, as in job.py:NAME")
    return CompiledTask(job, method, context, dict(config), tracing)


def export(function: Callable[..., Any], blame: Callable[[str], object] = str) -> Any:
    """Gives `function` the contract's result type, with any exception as its error."""

    def call(*arguments: Any) -> tuple[str, Any]:
        input_path.cache_clear()
        try:
            return "ok", function(*arguments)
        except BaseException as error:
            return "err", blame(describe(error))
        finally:
            flush_streams()

    return call


class Role:
    task: CompiledTask

    def __init__(self, method: str) -> None:
        self.method = method

    def setup(self, spec: TaskSpec) -> None:
        self.context = Context()
        self.skims = is_skimming()
        if hasattr(self, "task"):
            # The role keeps no state, so what its first setup made serves this task too.
            reserve()
            self.task.begin(self.context, tracing=spec[3])
        else:
            self.task = start_task(self.method, self.context, spec)
            self.task.setup()

    def map(self, batch: Batch) -> None:
        self.task.failed_at = 0
        if self.task.forms:
            self.context.take_arrays(True)
            self.task.map_table(batch)
            self.context.take_arrays(False)
        elif self.skims:
            failed: list[int] = []
            self.task.run(Records(*batch), failed)
            pass_over(failed)
        else:
            self.task.run(Records(*batch))

    def reduce(self, groups: tuple[Fields, list[int], Batch]) -> None:
        keys, ends, items = groups
        # Only the last group can be so large that there is no memory to decode it.
        self.task.failed_at = len(ends) - 1
        if self.task.forms:
            self.task.reduce_tables(keys, ends, items)
        else:
            _, full_keys, values = items
            self.task.run(Records(len(ends), keys, values, full_keys, ends))

    combine = reduce

    def partition(self, keys: Fields, length: int, partitions: int) -> list[int]:
        self.task.failed_at = 0
        return self.task.partition(decode(keys, length), partitions)

    def exports(self, interface: str) -> dict[str, Any]:
        work = getattr(self, self.method)
        return {
            f"{interface}#setup": export(self.setup),
            f"{interface}#{self.method}": export(work, lambda text: (self.task.failed_at, text)),
            f"{interface}#cleanup": export(lambda: self.task.cleanup()),
        }


class Reader(Context):
    """Its batches are the results of `next`, where those of the other roles are written."""

    def open(self, spec: TaskSpec, split: tuple[int, int, int | None]) -> None:
        start, length, file_length = split
        stream = Stream(input_path, start, file_length, read_input, seek_input)
        self.file = InputFile(stream, Split(start, length))
        self.ready: deque[tuple[Batch, object]] = deque()
        self.offsets: list[int] = []
        self.error: BaseException | None = None
        self.task = start_task("read", self, spec)
        self.records = self.task.read(self.file)

    def writer(self, output: str | None) -> Writer:
        return BatchWriter(lambda batch, buffer: self.ready.append((batch, buffer)))

    def next(self) -> tuple[Batch, list[int]] | None:
        if not self.ready:
            self.fill()
        if self.ready:
            # The host copies from the buffer once this has returned.
            batch, self.buffer = self.ready.popleft()
            offsets, self.offsets = self.offsets[: batch[0]], self.offsets[batch[0] :]
            return batch, offsets
        if self.error:
            raise self.error
        return None

    def fill(self) -> None:
        try:
            for offset in self.records:
                self.offsets.append(offset)
                if self.ready:
                    break
        except BaseException as error:
            # The records before it come first: they may be all that --limit wants.
            self.error = error
        self.task.flush()

    def exports(self) -> dict[str, Any]:
        return {
            "reader#open": export(self.open),
            "reader#next": export(self.next, lambda text: (self.file._offset(), text)),
        }


class DriverContext(Context):
    task_index = staticmethod(lambda: 0)
    task_count = staticmethod(lambda: 1)


def defaults(config: list[tuple[str, str]]) -> list[tuple[str, str]]:
    module = load_module()
    job = module.job(job_name())
    if job is None:
        return [*module.settings(), ("roles", "")]
    # The host runs each step as a --mapper, which would otherwise have to have a `map`.
    is_unmapped = "mapper" not in roles_of(job) and job in module.steps
    instance = Task(job, "defaults", DriverContext(), dict(config)).job
    own = settings_of(instance, {"mapper": "identity"} if is_unmapped else {})
    for_tables = settings_for_tables(instance, roles_of(job))
    own += [setting for setting in for_tables.items() if setting[0] not in dict(own)]
    # A job that turns spreading off may keep state where no analysis sees it.
    if dict(own).get("spread") != "false":
        doubts = find_doubts(job)
        for_state = settings_for_state(job, doubts, is_spread="spread" in dict(own))
        own += [setting for setting in for_state.items() if setting[0] not in dict(own)]
        own.append(("python-listing", make_listing(job, obstacles_of(instance, doubts))))
    return [*module.settings(), ("task-on-request", "true"), *own]


EXPORTS = {
    **Reader().exports(),
    **Role("map").exports("typed-mapper"),
    **Role("combine").exports("typed-combiner"),
    **Role("partition").exports("typed-partitioner"),
    **Role("reduce").exports("typed-reducer"),
    "driver#defaults": export(defaults),
    "run#run": lambda: ("ok" if run_script() else "err", None),
}
