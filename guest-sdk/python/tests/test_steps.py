import json
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pytest
from mrhost import Job
from mrhost._driver import settings_of
from mrhost._module import Module
from mrhost.testing import run_job, run_map


def job(name, map=lambda self, key, value: [(key, value)], **defaults):
    defaults = {flag.replace("_", "-"): value for flag, value in defaults.items()}
    return type(name, (Job,), {"map": map, "defaults": lambda self: defaults})


def module(**members):
    made = ModuleType("job")
    vars(made).update(Job=Job, **members)
    return Module(made)


Numbers = job("Numbers", lambda self, _, line: [("n", int(line))])


def halve(self, key, number):
    self.increment("numbers", "large", number > 3)
    self.write_named("seen", self.round, number)
    yield key, number // 2


def test_the_default_job_is_the_one_class_that_nothing_extends():
    child = type("Child", (Numbers,), {})
    found = module(Numbers=Numbers, Child=child, Alias=child)
    assert (found.job(None), found.job("Numbers"), found.job("Job")) == (child, Numbers, None)
    assert found.settings() == [("jobs", "Numbers,Child,Alias")]
    assert module(Numbers=Numbers, Other=job("Other")).job(None) is None
    with pytest.raises(TypeError, match="has none"):
        module()


def test_a_class_whose_name_the_host_would_refuse_is_still_the_default():
    found = module(**{"N" * 300: Numbers})
    assert (found.job(None), found.settings()) == (Numbers, [])


@pytest.mark.parametrize("steps", [3, [], ["a"], [int], "Numbers", {Numbers: 1}])
def test_steps_without_a_job_are_the_users_own(steps):
    assert module(Numbers=Numbers, steps=steps).job(None) is Numbers


def test_steps_need_no_variables_of_their_own():
    found = module(steps=(Numbers, job("Top"), Numbers))
    assert found.settings() == [("jobs", "Numbers,Top"), ("steps", "Numbers,Top,Numbers")]
    assert found.job(None) is None


@pytest.mark.parametrize(
    ("other", "message"),
    [("Top", "not 'Top'"), (job("Numbers"), "two classes named"), (job("é"), "ASCII")],
)
def test_mistaken_steps_are_refused(other, message):
    with pytest.raises(TypeError, match=message):
        module(steps=[Numbers, other])


def test_a_job_keeps_a_round_of_its_own():
    class Rounding:
        def round(self, number):
            return number // 10

    class Inherits(Job, Rounding):
        def map(self, key, value):
            yield None, self.round(25)

    class Assigns(Job):
        def map(self, key, value):
            self.round = 2
            yield None, self.round

    @dataclass
    class Declares(Job):
        round: int

    assert run_map(Inherits, [""]).pairs == run_map(Assigns, [""]).pairs == [(None, 2)]
    with pytest.raises(TypeError, match="missing 1 required"):
        Declares()


def test_only_inputs_and_files_repeat():
    settings = settings_of(job("A", input=["step://B", "step://C"], file="step://B")())
    assert settings[1:] == [("input", "step://B"), ("input", "step://C"), ("file", "step://B")]


def test_a_loop_reads_its_own_output():
    output = run_job([Numbers, job("Halve", halve, rounds=3)], iter(["40"]))
    assert output.pairs == [("n", 5)]
    assert output.named == {"seen": [(1, 40), (2, 20), (3, 10)]}


def test_a_loop_goes_on_while_its_counter_is_above_zero():
    loop = job("Halve", halve, repeat_while="numbers:large", max_rounds=4)
    output = run_job([Numbers, loop, loop], ["16"])
    assert output.named == {"Halve-seen": [(1, 16), (2, 8), (3, 4), (4, 2)], "seen": [(1, 1)]}
    assert output.counters == {"numbers": {"large": 3}}
    with pytest.raises(RuntimeError, match="Halve has not settled in max-rounds, 4"):
        run_job([Numbers, loop], ["32"])


@pytest.mark.parametrize(
    ("fixed", "seen"),
    [("input", ["1 Sum", "1 input", "2 Sum", "2 input"]), ("Numbers", ["1 Numbers", "2 Sum"])],
)
def test_a_loop_that_names_itself_starts_from_the_step_before_or_empty(fixed, seen):
    def add(self, key, number):
        self.write_named("seen", None, f"{self.round} {self.input_name}")
        yield "n", int(number)

    loop = job("Sum", add, rounds=2, reducer="sum", input=["step://Sum", f"step://{fixed}"])
    output = run_job([Numbers, loop], ["5"])
    assert [line for _, line in output.named["seen"]][: len(seen)] == seen
    assert output.pairs == [("n", 15 if fixed == "input" else 10)]


def test_a_step_opens_earlier_output_beside_the_folders_files(tmp_path, monkeypatch):
    def show(self, key, value):
        row = json.loads(Path("Halve.jsonl").read_text())
        yield (
            Path("Halve").read_text(),
            (row["value"], Path("seen").read_text(), Path("own").read_text()),
        )

    monkeypatch.chdir(tmp_path)
    Path("own").write_text("mine")
    files = ["step://Halve", "step://Halve.jsonl", "step://Halve/seen"]
    output = run_job([Numbers, job("Halve", halve), job("Show", show, file=files)], ["8"])
    assert (output.pairs, output.named) == ([("n\t4\n", (4, "1\t8\n", "mine"))], {})
    assert (Path.cwd(), os.listdir()) == (tmp_path, ["own"])


def test_a_job_that_runs_alone_opens_no_steps_output():
    alone = job("Alone", input="step://Numbers", file="step://Numbers")
    assert run_job(alone, [("a", 1)]).pairs == [("a", 1)]


@pytest.mark.parametrize(
    ("defaults", "message"),
    [
        ({"input": "step://Last"}, "not an earlier step"),
        ({"file": "Numbers"}, "not an earlier step"),
        ({"input": "step://input"}, "no later step reads Numbers"),
        ({"rounds": 2, "repeat_while": "a:b"}, "both"),
    ],
)
def test_a_mistaken_pipeline_is_refused(defaults, message):
    with pytest.raises(ValueError, match=message):
        run_job([Numbers, job("Last", **defaults)], ["1"])
