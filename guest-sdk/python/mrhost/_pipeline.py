"""The host's rules for steps, loops and step side files, for the test kit."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ._print import json_lines, text_lines
from ._recorder import Output
from ._values import to_bytes
from ._writer import Pair

SCHEME = "step://"
JOB_INPUT = "input"
MAX_ROUNDS = 100


class Input(NamedTuple):
    name: str | None
    # None stands for the job's own input.
    pairs: list[Pair] | None


class Step(NamedTuple):
    name: str
    settings: list[tuple[str, str]]
    # Runs one round, given its inputs and its number.
    run: Callable[[list[Input], int], Output]


class Address(NamedTuple):
    step: str
    output: str | None = None
    # Of a side file: "" or ".jsonl".
    suffix: str = ""


def run_steps(steps: Sequence[Step]) -> Output:
    pipeline = _Pipeline()
    uses = Counter[str]()
    for step in steps:
        uses[step.name] += 1
        name = step.name if uses[step.name] == 1 else f"{step.name}-{uses[step.name]}"
        pipeline.add(step._replace(name=name))
    return pipeline.finish()


class _Pipeline:
    def __init__(self) -> None:
        self.total = Output()
        self.outputs: dict[str, Output] = {}
        self.read: set[tuple[str, str | None]] = set()

    def add(self, step: Step) -> None:
        settings = dict(step.settings)
        if "rounds" in settings and "repeat-while" in settings:
            raise ValueError(f"{step.name} has both rounds and repeat-while")
        is_loop = "rounds" in settings or "repeat-while" in settings
        before = next(reversed(self.outputs), JOB_INPUT)
        given, files = (self.addresses(step, flag, is_loop) for flag in ("input", "file"))
        inputs = given or [Address(before)]
        names: Sequence[str | None] = [it.step for it in given] or [None]
        named_steps = {address.step for address in inputs + files}
        self.read |= {address[:2] for address in inputs + files}
        is_seeded = before != JOB_INPUT and before not in named_steps
        last = self.outputs[before] if is_seeded else Output()
        if step.name in named_steps:
            self.read |= {(before, it.output) for it in inputs + files if it.step == step.name}

        def pairs_at(address: Address) -> list[Pair]:
            output = last if address.step == step.name else self.outputs[address.step]
            return output.named.get(address.output, []) if address.output else output.pairs

        named: dict[str, list[Pair]] = {}
        for number in count(1):
            if number == 2 and step.name not in named_steps:
                inputs = [Address(step.name)]
            sources = [
                Input(name, None if it.step == JOB_INPUT else pairs_at(it))
                for name, it in zip(names, inputs, strict=False)
            ]
            with _side_files({_file_name(it): _printed(it, pairs_at(it)) for it in files}):
                last = step.run(sources, number)
            self.count(last)
            for output in {it.output for it in inputs + files if it.step == step.name}:
                named.pop(output or "", None)
            for output, pairs in last.named.items():
                named.setdefault(output, []).extend(pairs)
            if not _goes_on(step, number, last):
                break
        self.outputs[step.name] = Output(last.pairs, named)

    def addresses(self, step: Step, flag: str, is_loop: bool) -> list[Address]:
        addresses = []
        for text in (value for name, value in step.settings if name == flag):
            suffix = ".jsonl" if flag == "file" and text.endswith(".jsonl") else ""
            name, _, output = text.removeprefix(SCHEME).removesuffix(suffix).partition("/")
            is_known = name in self.outputs or (is_loop and name == step.name)
            is_input = flag == "input" and text == SCHEME + JOB_INPUT
            if not text.startswith(SCHEME) or not (is_known or is_input):
                raise ValueError(f"the {flag} of {step.name}, {text}, is not an earlier step")
            addresses.append(Address(name, output or None, suffix))
        return addresses

    def count(self, output: Output) -> None:
        self.total.status = output.status or self.total.status
        for group, counters in output.counters.items():
            totals = self.total.counters.setdefault(group, {})
            for counter, amount in counters.items():
                totals[counter] = totals.get(counter, 0) + amount

    def finish(self) -> Output:
        last = next(reversed(self.outputs))
        for step, output in self.outputs.items():
            if step != last and not any(step == name for name, _ in self.read):
                raise ValueError(f"no later step reads {step}")
            for name, pairs in output.named.items():
                if (step, name) not in self.read:
                    self.total.named[name if step == last else f"{step}-{name}"] = pairs
        self.total.pairs = self.outputs[last].pairs
        return self.total


def _goes_on(step: Step, number: int, output: Output) -> bool:
    settings = dict(step.settings)
    if "repeat-while" not in settings:
        return number < int(settings.get("rounds", 1))
    group, _, counter = settings["repeat-while"].partition(":")
    if output.counters.get(group, {}).get(counter, 0) <= 0:
        return False
    if number >= int(settings.get("max-rounds", MAX_ROUNDS)):
        raise RuntimeError(f"{step.name} has not settled in max-rounds, {number}")
    return True


def _file_name(address: Address) -> str:
    return (address.output or address.step) + address.suffix


def _printed(address: Address, pairs: list[Pair]) -> bytes:
    return to_bytes("".join((json_lines if address.suffix else text_lines)(pairs)))


@contextmanager
def _side_files(files: dict[str, bytes]) -> Iterator[None]:
    """Moves to a folder that has these files, and links to all else in the current folder."""
    if not files:
        yield
        return
    here = Path.cwd()
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        for entry in here.iterdir():
            if entry.name not in files:
                Path(folder, entry.name).symlink_to(entry)
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(here)
