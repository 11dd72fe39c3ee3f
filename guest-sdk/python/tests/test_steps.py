from dataclasses import dataclass
from types import ModuleType

import pytest
from mrhost import Job
from mrhost._driver import settings_of
from mrhost._module import Module
from mrhost.testing import run_map


def job(name, map=lambda self, key, value: [(key, value)], **defaults):
    defaults = {flag.replace("_", "-"): value for flag, value in defaults.items()}
    return type(name, (Job,), {"map": map, "defaults": lambda self: defaults})


def module(**members):
    made = ModuleType("job")
    vars(made).update(Job=Job, **members)
    return Module(made)


Numbers = job("Numbers", lambda self, _, line: [("n", int(line))])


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
