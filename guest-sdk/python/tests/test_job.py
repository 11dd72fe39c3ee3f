import pytest
from mrhost import Job
from mrhost._driver import roles_of, settings_of
from mrhost._traceback import explain
from mrhost.testing import Output, run_combine, run_map, run_reduce


class Totals(Job):
    def __init__(self):
        self.scale = int(self.config.get("scale", "1"))

    def map_setup(self):
        yield "first", 0

    def map(self, offset, line):
        self.increment("lines", "seen")
        self.status(f"in {self.input_path}")
        if line.isdigit():
            yield self.input_name, int(line) * self.scale
        else:
            self.write_named("bad", offset, line)

    def map_cleanup(self):
        yield "last", 0

    def reduce(self, key, values):
        for full_key, value in values.with_keys():
            yield full_key, value * self.scale


def test_a_mapper_runs_in_a_unit_test():
    output = run_map(Totals, ["1", "é", "x"], config={"scale": "5"}, input_path="p", input_name="n")
    assert output == Output(
        pairs=[("first", 0), ("n", 5), ("last", 0)],
        named={"bad": [(2, "é"), (5, "x")]},
        counters={"lines": {"seen": 3}},
        status="in p",
    )


def test_a_reducer_and_a_combiner_run_in_a_unit_test():
    assert run_reduce(Totals, [("a", [1, 2])]).pairs == [("a", 1), ("a", 2)]
    assert run_reduce(Totals, [("a", [1], [("a", 7)])]).pairs == [(("a", 7), 1)]
    assert run_combine(Totals, [("a", [1, 2])]).pairs == [("a", 1), ("a", 2)]


def test_a_named_output_keeps_its_types():
    class Changing(Job):
        def map(self, key, value):
            self.write_named("out", None, 1)
            self.write_named("out", None, "x")

    with pytest.raises(TypeError, match="'x' is str, but earlier values were int"):
        run_map(Changing, ["line"])


def test_a_traceback_has_the_jobs_frames_and_none_of_the_sdks():
    class Failing(Job):
        def map(self, key, value):
            try:
                self.increment("group", "counter", 0.5)
            except TypeError as error:
                raise ValueError("bad \udcff") from error

    with pytest.raises(ValueError) as caught:
        run_map(Failing, ["line"])
    text = explain(caught.value)
    assert 'self.increment("group", "counter", 0.5)' in text
    assert text.endswith("ValueError: bad \\udcff")
    assert all("test_job.py" in line for line in text.splitlines() if "File " in line)


def test_defaults_name_only_the_roles_that_the_job_has():
    class Sorted(Job):
        def defaults(self):
            return {"reducers": 2, "sort-values": True}

        def reduce_cleanup(self):
            pass

    assert roles_of(Totals) == ["mapper", "reducer"]
    assert dict(settings_of(Sorted())) == {
        "roles": "reducer",
        "reducers": "2",
        "sort-values": "true",
    }


async def coroutine(self, key, value):
    pass


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "has no map"),
        ({"mapper": Totals.map}, "calls the method map"),
        ({"map": Totals.map, "defaults": {}}, "must be a method"),
        ({"map": coroutine}, "cannot be async"),
    ],
)
def test_a_mistaken_class_is_refused(members, message):
    with pytest.raises(TypeError, match=message):
        roles_of(type("Mistake", (Job,), members))
