"""A job's code gives what it gives on this 64-bit machine, though the sandbox has 32-bit words."""

import subprocess
import sys

import pytest
from languages.package_index import Index

MAXSIZE = r"""
import array, collections, csv, functools, gzip, io, itertools, random, re, sys, zlib
import xml.etree.ElementTree as xml
from sys import maxsize
from beside import LARGEST

print(min(sys.maxsize, 1704112245000), max(-maxsize - 1, -1704112245000), LARGEST)
print(csv.field_size_limit(sys.maxsize), len(next(csv.reader(["a" * 200_000]))[0]))
for most in sys.maxsize, sys.maxsize - 1, 2**32, 2**31, 2**30, 1:
    for text, space in ("a b c", " "), (b"a b c", b" "), (bytearray(b"a b c"), b" "):
        print(text.split(space, most), text.rsplit(space, most), text.replace(space, text, most))
        print(text[:most], text[-most:], text.find(space, 0, most), text.split(None, -most))
    word = re.compile(r"\w")
    print(word.sub("x", "a b", most), word.subn("x", "a b", most), word.split("a b", most))
    for method in word.search, word.match, word.fullmatch, word.findall:
        print(method("a", 0, most), method("a", most))
    print(len(list(word.finditer("a b", 0, most))), word.scanner("a", 0, most).match())
    print(list(itertools.islice("abc", most)), list(itertools.islice("abc", 1, most)))
    print(list(zip("ab", itertools.repeat(0, most))), list(collections.deque("abc", most)))
    print(functools.lru_cache(most)(abs)(-1), list(zip("ab", range(most))))
    for items in [1], collections.deque([1]), bytearray([1]), array.array("b", [1]):
        items.insert(most, 2)
        items.insert(-most, 0)
        print(list(items))
    xml.Element("a").insert(most, xml.Element("b"))
    raw = lambda: io.BytesIO(b"a\nb\n")
    buffered = lambda: io.BufferedReader(raw())
    for file in raw, lambda: io.StringIO("a\nb\n"):
        print(file().read(most), file().readline(most), file().readlines(most))
    print(raw().read1(most), buffered().readline(most), io.TextIOWrapper(raw()).readline(most))
    print(zlib.decompressobj().decompress(zlib.compress(b"abc"), most))
    # These take the number as a value, which must not be cut.
    print(next(itertools.count(most)), next(enumerate("a", most)), range(most)[-1])
print(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(b"abc"))).read())
random.seed(1)
print(random.sample(range(sys.maxsize), 2), random.randint(0, sys.maxsize))
random.seed(1704112245.5)
print(random.random())
"""
HASHES = """
import collections, dataclasses, decimal, fractions, functools, random, uuid
rng = random.Random(22)
def value(depth):
    number = rng.choice([1, -1]) * (2 ** rng.choice([0, 30, 31, 32, 61, 63, 90]) - rng.randrange(3))
    plain = [number, number / 8, complex(number, rng.random()), fractions.Fraction(number, 7)]
    plain += [decimal.Decimal(number) / 5, True, float("-inf")]
    items = [value(depth - 1) for _ in range(rng.randrange(4) if depth else 0)]
    return rng.choice([*plain, *[tuple(items), frozenset(items)] * 3])
for _ in range(500):
    print(hash(value(2)))
print(hash(collections.namedtuple("Pair", "a b")(2**40, 1)), hash(""), hash(b"a") == hash("a"))
for name in "user", "Jörg", "用户", "\\U0001f600":
    print(len({hash(f"{name}-{number}") for number in range(200_000)}))

@dataclasses.dataclass(frozen=True)
class Key:
    user: int
    day: int
    note: str = dataclasses.field(default="", compare=False)

print(hash(Key(2**40, 1, "a")), hash(uuid.UUID(int=3**70)), Key(2**40, 1) in {Key(2**40, 1)})

class Alias:
    def __init__(self, value):
        self.value = value
    def __eq__(self, other):
        return self.value == other
    def __hash__(self):
        return self.digest()
    def digest(self):
        return hash(self.value)

class Cached(Alias):
    def __init__(self, value):
        self.value, self.cached = value, hash(value)
    def digest(self):
        return self.cached

print([Alias(key) in {key} for key in ("a", 2**40, (1, "a"), 0.5)])
print([Cached(key) in {key} for key in (*"abcdefgh", b"a", 2**40)])

class Lambda(Alias):
    __hash__ = lambda self: hash(self.value)

class Lazy(Alias):
    __hash__ = lambda self: self.kept
    kept = functools.cached_property(lambda self: hash(self.value))

class OwnKind(Cached):
    __hash__ = Cached.__hash__
    def __eq__(self, other):
        return self.value == other.value

keys = [value(2) for _ in range(300)] + [(-1,), (-2,), 2**61, 2**122, None, ("a", 0.5), Key(1, 2)]
for kind in Cached, Lambda, Lazy:
    objects = [kind(key) for key in keys]
    hash(objects[0].value), getattr(objects[1], "kept", None)
    # Many hashes that nothing keeps must not push out those that are kept.
    sum(hash((number, 0.5)) for number in range(5000))
    table, others = dict.fromkeys(keys), set(objects)
    print(all(item in table for item in objects), all(key in others for key in keys))
    print(all((item, 1) in {(item.value, 1)} for item in objects))
# The first object's hash comes as if from another task, before `hash` has seen its tuple here.
stored = OwnKind(0)
stored.value, stored.cached = (7, 2**50), int(str(hash((7, 2**50))))
sum(hash((number, 0.5)) for number in range(5000))
table = {stored}
print(OwnKind((7, 2**50)) in table)
"""
LONGS = """
import array, pickle, struct
data = struct.pack("bl2L", 1, -(2**40), 2**63, 7)
print(data, struct.calcsize("l"), list(struct.iter_unpack("l", data)), struct.pack("<l", 1))
for code in "lL":
    items = array.array(code, data)
    items.append(2**40)
    print(items.itemsize, items.tobytes(), pickle.loads(pickle.dumps(items)).tolist())
    print(memoryview(data).cast(code).tolist())
"""
PACKAGE = """
import struct, sys as _sys
from sys import maxsize
CHECKS = _sys.maxsize > 2**32, 0x7FFFFFFF < maxsize, maxsize.bit_length(), struct.calcsize("P")
def least(numbers, start=_sys.maxsize):
    return min(start, maxsize, *numbers)
def is_large(maxsize):
    return maxsize > 100
"""


@pytest.mark.parametrize("script", [MAXSIZE, HASHES, LONGS], ids=["maxsize", "hashes", "longs"])
def test_a_script_prints_what_it_prints_outside(mrhost, script):
    mrhost.write("beside.py", "import sys\nLARGEST = sys.maxsize")
    path = mrhost.write("job.py", f"import sys\nsys.stdin.read()\n{script}")
    outside = subprocess.run([sys.executable, path], input=b"", capture_output=True, check=True)
    inside = mrhost.run("--mapper", path, "--input", "-", "--reducers", 0, stdin=b"\n")
    assert inside.stdout.replace(b"\t", b"").splitlines() == outside.stdout.splitlines()


def test_a_jobs_minimum_may_start_from_maxsize(mrhost):
    source = """
from sys import maxsize
from mrhost import Job
class First(Job):
    def map(self, offset, line):
        yield hash(int(line)) % 10, min(maxsize, int(line))
"""
    mrhost.write("job.py", source)
    outcome = mrhost.run("--mapper", "job.py", "--input", "-", stdin=b"1704112245003\n")
    assert outcome.stdout == b"3\t1704112245003\n"


def test_a_package_computes_with_64_bits_and_its_checks_see_32(mrhost):
    index = Index(mrhost)
    index.wheel("1.0", code=PACKAGE)
    script = "import made\nprint(*made.CHECKS, made.least([2**40]), made.is_large(1))"
    assert index.run(index.name, script).stdout == b"False False 31 4 1099511627776 False\t\n"
