import pytest
from mrhost import Job
from mrhost._recorder import Recorder
from mrhost._task import Items, Task


def lines(count):
    return list(range(count)), ["line"] * count


def values(*numbers):
    return Items(None, list(numbers))


class FakeHost(Recorder):
    def __init__(self, more=()):
        super().__init__()
        self.more = list(more)
        self.traced = []
        self.trace = self.traced.append

    @property
    def pairs(self):
        return self.take_pairs()

    def more_items(self):
        return self.more.pop(0) if self.more else None


def task_of(host, tracing=False, **method):
    [name] = method
    return Task(type("Test", (Job,), method), name, host, {}, tracing=tracing)


@pytest.mark.parametrize("culprit", [1, 7, 699])
def test_a_bad_pair_is_blamed_on_its_record(culprit):
    def map(self, offset, line):
        yield from [("a", 1)] * ((offset + 1) % 3)
        if offset == culprit:
            yield "a", 1.0

    task = task_of(FakeHost(), map=map)
    with pytest.raises(TypeError, match="earlier values were int"):
        task.map(*lines(700))
    assert task.failed_at == culprit


def test_an_earlier_bad_pair_is_blamed_before_a_later_exception():
    def map(self, offset, line):
        yield "a", 0.5 if offset == 90 else 1 // (offset - 91)

    task = task_of(FakeHost(), map=map)
    with pytest.raises(TypeError):
        task.map(*lines(100))
    assert task.failed_at == 90


def test_the_records_before_an_exception_are_done_and_traced():
    host = FakeHost()
    task = task_of(host, tracing=True, map=lambda self, offset, _: [(offset, 1 // (50 - offset))])
    with pytest.raises(ZeroDivisionError):
        task.map(*lines(100))
    assert task.failed_at == 50
    assert [key for key, _ in host.pairs] == list(range(50))
    assert host.traced == list(range(51))


def test_stop_iteration_from_a_method_is_a_failure():
    task = task_of(FakeHost(), map=lambda self, offset, line: next(iter([])))
    with pytest.raises(StopIteration):
        task.map(*lines(2))


def test_only_the_last_group_goes_on():
    host = FakeHost([values(4), values(5, 6)])
    task = task_of(host, reduce=lambda self, key, values: [(key, str(list(values)))])
    task.reduce(["a", "b"], [2, 3], values(1, 2, 3))
    assert host.pairs == [("a", "[1, 2]"), ("b", "[3, 4, 5, 6]")]


def test_values_and_full_keys_share_one_position():
    def reduce(self, key, values):
        next(values)
        yield from values.with_keys()

    host = FakeHost([Items([("a", 30)], [3])])
    items = Items([("a", 10), ("a", 20)], [1, 2])
    task_of(host, reduce=reduce).reduce(["a"], [2], items)
    assert host.pairs == [(("a", 20), 2), (("a", 30), 3)]


def test_kept_values_cannot_read_another_group():
    kept = []
    task = task_of(FakeHost([values(9)]), reduce=lambda self, key, values: kept.append(values))
    task.reduce(["a"], [1], values(1))
    with pytest.raises(RuntimeError, match="values are gone"):
        list(kept[0])


@pytest.mark.parametrize("number", [-1, 3, 1.0, None])
def test_a_partition_must_be_in_range(number):
    task = task_of(FakeHost(), partition=lambda self, key, _: number if key == "b" else 2)
    with pytest.raises(ValueError, match=r"not an int in range\(3\)"):
        task.partition(["a", "b"], 3)
    assert task.failed_at == 1
