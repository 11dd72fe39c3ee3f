import tracemalloc

import pytest
from mrhost import Job
from mrhost._columns import Batch, decode, encode, shape_of, size_of
from mrhost._task import Task
from mrhost._writer import MAX_BATCH_BYTES


def columns(items):
    return encode(shape_of(items[0]), items)


def lines(count):
    return Batch(count, columns(list(range(count))), columns(["line"] * count))


def values(*numbers):
    return Batch(len(numbers), [], columns(numbers))


class FakeHost:
    def __init__(self, more=()):
        self.more = list(more)
        self.pairs = []
        self.sizes = []
        self.traced = []
        self.trace = self.traced.append

    def write(self, batch):
        self.sizes.append(size_of(batch))
        keys, values = decode(batch.keys, batch.length), decode(batch.values, batch.length)
        self.pairs.extend(zip(keys, values, strict=True))

    def more_items(self):
        return self.more.pop(0) if self.more else None


def task_of(host, tracing=False, **method):
    [name] = method
    return Task(type("Test", (Job,), method), name, host, {}, tracing=tracing)


@pytest.mark.parametrize("culprit", [1, 7, 699, 2999])
@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (("a", 1), ("a", 1.0), "the value 1.0 is float, but earlier values were int"),
        (("a", 1.0), ("a", 1), "the value 1 is int, but earlier values were float"),
        (("a", 1), ("a", True), "the bool True"),
        (("a", 1), ("a", 2**63), "an int of 64 bits"),
        (("a", 1), ("a", 10**5000), "an int of 16610 bits"),
        (("a", 1), (b"a", 1), "is bytes, but earlier keys were str"),
        ((b"a", 1), (bytearray(b"a"), 1), "the bytearray"),
        (("a", 1), (None, 1), "is None, but earlier keys were str"),
        ((None, 1), ("a", 1), "is str, but earlier keys were None"),
        (("a", 1), ("\ud800", 1), "surrogates not allowed"),
        (("a", 1), ("a", [1]), "the list [1]"),
        ((("a", "b"), 1), ("ab", 1), "is str, but earlier keys were (str, str)"),
        ((("a", 1), 1), (("a", 1, 2), 1), "is (str, int, int), but earlier keys were (str, int)"),
        ((("a", 1), 1), (("a", None), 1), "None inside a tuple"),
        (("a", "b"), "ab", "expected a pair"),
        (("a", 1), ("a", 1, 2), "expected a pair"),
    ],
    ids=lambda item: item if isinstance(item, str) and item.isascii() else "",
)
def test_a_bad_pair_is_blamed_on_its_record(good, bad, message, culprit):
    def map(self, offset, line):
        yield from [good] * ((offset + 1) % 3)
        if offset == culprit:
            yield bad

    task = task_of(FakeHost(), map=map)
    with pytest.raises((TypeError, ValueError)) as caught:
        task.map(lines(3000))
    assert message in str(caught.value)
    assert task.failed_at == culprit


def test_an_earlier_bad_pair_is_blamed_before_a_later_exception():
    def map(self, offset, line):
        yield "a", 0.5 if offset == 90 else 1 // (offset - 91)

    task = task_of(FakeHost(), map=map)
    with pytest.raises(TypeError):
        task.map(lines(100))
    assert task.failed_at == 90


def test_the_records_before_an_exception_are_done_and_traced():
    host = FakeHost()
    task = task_of(host, tracing=True, map=lambda self, offset, _: [(offset, 1 // (50 - offset))])
    with pytest.raises(ZeroDivisionError):
        task.map(lines(100))
    assert task.failed_at == 50
    assert [key for key, _ in host.pairs] == list(range(50))
    assert host.traced == list(range(51))


def test_stop_iteration_from_a_method_is_a_failure():
    task = task_of(FakeHost(), map=lambda self, offset, line: next(iter([])))
    with pytest.raises(StopIteration):
        task.map(lines(2))


@pytest.mark.parametrize(("count", "width"), [(100_000, 1), (200, 100_000)])
def test_memory_is_bounded_however_much_one_record_yields(count, width):
    host = FakeHost()
    lengths = []
    host.write = lambda batch: lengths.append(batch.length)
    task = task_of(host, map=lambda *_: ((str(n % 10) * width, n) for n in range(count)))
    tracemalloc.start()
    task.map(lines(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(lengths) == count
    assert peak < 2_000_000


def test_pairs_that_grow_suddenly_go_in_small_batches():
    host = FakeHost()
    pairs = [(n, "x" * (50_000 if n > 5000 else 1)) for n in range(5200)]
    task_of(host, map=lambda *_: pairs).map(lines(1))
    assert host.pairs == pairs
    assert max(host.sizes) <= MAX_BATCH_BYTES


def test_only_the_last_group_goes_on():
    host = FakeHost([values(4), values(5, 6)])
    task = task_of(host, reduce=lambda self, key, values: [(key, str(list(values)))])
    task.reduce(columns(["a", "b"]), [2, 3], values(1, 2, 3))
    assert host.pairs == [("a", "[1, 2]"), ("b", "[3, 4, 5, 6]")]


def test_values_and_full_keys_share_one_position():
    def reduce(self, key, values):
        next(values)
        yield from values.with_keys()

    host = FakeHost([Batch(1, columns([("a", 30)]), columns([3]))])
    items = Batch(2, columns([("a", 10), ("a", 20)]), columns([1, 2]))
    task_of(host, reduce=reduce).reduce(columns(["a"]), [2], items)
    assert host.pairs == [(("a", 20), 2), (("a", 30), 3)]


def test_kept_values_cannot_read_another_group():
    kept = []
    task = task_of(FakeHost([values(9)]), reduce=lambda self, key, values: kept.append(values))
    task.reduce(columns(["a"]), [1], values(1))
    with pytest.raises(RuntimeError, match="values are gone"):
        list(kept[0])


@pytest.mark.parametrize("number", [-1, 3, 1.0, None])
def test_a_partition_must_be_in_range(number):
    task = task_of(FakeHost(), partition=lambda self, key, _: number if key == "b" else 2)
    with pytest.raises(ValueError, match=r"not an int in range\(3\)"):
        task.partition(columns(["a", "b"]), 2, 3)
    assert task.failed_at == 1
