"""Jobs that keep no state, and jobs that do. In those, `#!` marks each line that may be blamed.

A case is the body of `map`, or has up to four parts: the module's code, more of the class, the
body of `map_setup`, and that of `map`. The sandbox's Python runs the same cases in tests/languages.
"""

from textwrap import dedent, indent

IMPORTS = """\
import bisect, collections, contextlib, copy, csv, dataclasses, decimal, enum, functools, hashlib
import heapq, io, ipaddress, itertools, json, logging, math, operator, os, pickle, random, re
import secrets, sys, time, typing, urllib.parse, uuid, zlib
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from html.parser import HTMLParser
from pathlib import Path
from mrhost import Job, Row
"""


def job(body="pass", setup="", members="", module=""):
    def block(text, depth):
        return indent(dedent(text).strip("\n"), "    " * depth) + "\n"

    text = IMPORTS + block(module, 0) + "class Case(Job):\n" + block(members, 1)
    if setup:
        text += "    def map_setup(self):\n" + block(setup, 2)
    if body:
        text += "    def map(self, key, line):\n" + block(body, 2)
    return text


def blamed_lines(source):
    return [number for number, line in enumerate(source.splitlines(), 1) if line.endswith("#!")]


LOAD = "with open('t.json') as file:\n    self.table = json.load(file)"

STATELESS = {
    "word count": job("for word in line.split():\n    yield word.lower(), 1"),
    "fields named as methods": job("yield line.date.year, line.title.lower()"),
    "returned pairs": job("return [(word, 1) for word in line.split() if word]"),
    "changed record": job(
        "row = json.loads(line)\nrow['n'] += 1\nrow.pop('a')\nrow['tags'].append(1)\nyield 1, row"
    ),
    "regex": job(
        "if found := LOG.match(line):\n    yield found['a'], int(found.group(2))\n"
        "for part in self.word.finditer(line):\n    yield part[0], re.sub('a', 'b', line)",
        setup="self.word = re.compile(self.config.get('word', 'a'), re.I)",
        module="LOG = re.compile('(?P<a>.)(.)')",
    ),
    "times and money": job(
        "when = datetime.strptime(line, '%Y').replace(tzinfo=timezone.utc) + DAY\n"
        "yield when.date().isoformat(), Decimal(line).quantize(CENT) * self.rate\n"
        "yield datetime.now() - self.start, time.mktime(time.strptime(line))",
        setup="self.rate = Decimal(self.config['rate'])\nself.start = datetime.now()",
        module="DAY, CENT = timedelta(1), Decimal('0.01')",
    ),
    "urls": job(
        "url = urllib.parse.urlsplit(line)\n"
        "yield url.hostname, urllib.parse.parse_qs(url.query).get('q', [''])[0]"
    ),
    "local hasher": job(
        "digest = hashlib.sha256(self.salt)\ndigest.update(self.salt + line.encode())\n"
        "yield digest.hexdigest(), zlib.crc32(line.encode())",
        setup="self.salt = Path('salt').read_bytes()",
    ),
    "copy of a hasher": job(
        "digest = self.base.copy()\ndigest.update(b'a')\nyield digest.hexdigest(), 1",
        setup="self.base = hashlib.sha256(b'salt')",
    ),
    "local containers": job(
        """
        seen, counts, heap, groups = set(), Counter(), [], defaultdict(list)
        for index, word in enumerate(line.split()):
            seen.add(word)
            counts[word] += 1
            heapq.heappush(heap, (index, self.table[word]))
            groups[self.table[word]].append(word)
        yield from counts.most_common(3)
        yield len(groups), sorted(seen, key=len)
        """,
        setup=LOAD,
    ),
    "counters and named outputs": job(
        "self.increment('a', 'b')\nself.write_named('bad', self.input_path, self.round)",
        setup="self.status('ready')\nprint('ready', file=sys.stderr)",
    ),
    "table from setup": job(
        """
        entry = self.table.get(line, {})
        if line in self.table and len(self.table) > 1:
            yield entry['name'].upper(), [tag for tag in entry['tags']]
        total = 0
        for name, weight in self.table.items():
            total += weight * float(self.table[name]['w'])
        yield max(self.table, key=self.table.get), f'{entry} {total}'
        """,
        setup=LOAD,
    ),
    "table from csv": job(
        "row = next(csv.reader([line]))\nyield row[0], self.rows[row[1]]['name'].strip()",
        setup="self.rows = {row['id']: row for row in csv.DictReader(open('t.csv'))}",
    ),
    "table from lines": job(
        "yield from ((word, 1) for word in line.split() if word not in self.stop)\n"
        "for word in self.lines + self.all:\n    yield word.strip(), 1",
        setup="self.stop = set(map(str.strip, open('a')))\nself.lines = open('a').readlines()\n"
        "self.all = Path('a').read_text().splitlines()",
    ),
    "pickled table": job(
        "yield line, int(self.table.get(line, 0))",
        setup="self.table = pickle.load(open('t', 'rb'))",
    ),
    "table of the module": job(
        "yield RATES['a'][0], NAMES[bisect.bisect(LIMITS, len(line))]\nyield set(line) & STOP, 1",
        module="RATES = {'a': [1, {'b': (2, 3)}]}\nLIMITS, NAMES, STOP = [1, 2], ['a'], {'a'}",
    ),
    "global from setup": job(
        "yield line, TABLE[line]",
        setup="global TABLE\nTABLE = json.loads(Path('t').read_text())",
        module="TABLE = None",
    ),
    "defaultdict as an index": job(
        "for name in self.index[line]:\n    yield name, 1",
        setup="self.index = defaultdict(list)\nfor row in open('a'):\n"
        "    self.index[row[0]].append(row)",
    ),
    "changed copies": job(
        """
        row = self.table[line]
        row = dict(row)
        row['a'] = 1
        other = {**DEFAULTS, 'tags': []}
        other.update(row)
        deep = copy.deepcopy(DEFAULTS)
        deep['list'].append(1)
        for items in ITEMS[:], ITEMS.copy(), list(ITEMS), sorted(ITEMS), ITEMS + [1]:
            items.append(2)
        """,
        setup=LOAD,
        module="DEFAULTS, ITEMS = {'list': []}, [1]",
    ),
    "enriched record": job(
        "row = json.loads(line)\nrow['geo'] = self.table[row['ip']]\nrow['tags'].append(1)\n"
        "yield None, json.dumps(row)",
        setup=LOAD,
    ),
    "cached function": job(
        "yield parse(line)[0], self.slow(line) + self.quick(line) + self.table[line]",
        setup="self.quick = functools.lru_cache(100)(self.slow)",
        members="""
        @functools.cache
        def slow(self, text):
            return len(text)
        @functools.cached_property
        def table(self):
            table = {}
            table['a'] = 1
            return table
        """,
        module="""
        @functools.lru_cache(maxsize=None)
        def parse(text):
            parts = text.split()
            parts.sort()
            return parts
        """,
    ),
    "helpers": job(
        "out = []\nfill(out, line)\nyield self.twice(Case.same(out)), self.limit + depth(out)",
        members="""
        def __init__(self):
            super().__init__()
            self.__limit = int(self.config.get('limit', 3))
        @property
        def limit(self):
            return self.__limit
        @staticmethod
        def same(items):
            return items
        @classmethod
        def twice(cls, items):
            return cls.same(items) * 2
        """,
        module="""
        def fill(out, text, extra=None):
            extra = extra or []
            extra.append(text)
            out.extend(extra)
        def depth(tree):
            return 1 + max(map(depth, tree), default=0)
        """,
    ),
    "one helper for setup and map": job(
        "words = tokens(line)\nwords.append(1)\nyield len(words), len(self.stop)",
        setup="self.stop = tokens('a b')",
        module="def tokens(text):\n    found = []\n    found += text.split()\n    return found",
    ),
    "decorator": job(
        "",
        members="@guarded\ndef map(self, key, line):\n    yield json.loads(line), 1",
        module="""
        def guarded(method):
            @functools.wraps(method)
            def wrapper(*args, **kwargs):
                try:
                    yield from method(*args, **kwargs)
                except ValueError as error:
                    args[0].increment('bad', type(error).__name__)
            return wrapper
        """,
    ),
    "local closure": job(
        "n = 0\ndef count():\n    nonlocal n\n    n += 1\n    return n\nyield count(), count()"
    ),
    "own classes": job(
        """
        visit = Visit(line, Color(1))
        visit.add(self.rules[0].apply(line))
        visit.count += 1
        point = Point(1, y=2)._replace(x=3)
        yield Color.RED.name, dataclasses.asdict(dataclasses.replace(visit, count=2))
        yield [color.value for color in Color], Row(a=point.x, b=vars(visit))
        """,
        setup="self.rules = [Rule(text) for text in open('rules')]",
        module="""
        Point = namedtuple('Point', 'x y')
        class Color(enum.Enum):
            RED = 1
        @dataclass(order=True)
        class Visit:
            name: str
            color: Color
            count: int = 0
            pages: list = field(default_factory=list)
            def add(self, page):
                self.pages.append(page)
        class Rule:
            __slots__ = ('pattern',)
            def __init__(self, text):
                self.pattern = re.compile(text)
            def apply(self, text):
                return self.pattern.sub(lambda found: found[0].upper(), text)
        """,
    ),
    "handlers": job(
        "yield HANDLERS[line](line), self.handlers[line](line) + scale(2)",
        setup="self.handlers = {'a': self.on_a}",
        members="def on_a(self, line):\n    self.increment('a', 'b')\n    return 1",
        module="HANDLERS = {'a': int, 'b': lambda text: text[1:], 'c': str.upper}\n"
        "scale = functools.partial(operator.mul, 2)",
    ),
    "local parser and writer": job(
        """
        parser = Links()
        parser.feed(line)
        buffer = io.StringIO()
        csv.writer(buffer).writerow(HEADER + parser.links)
        yield buffer.getvalue(), 1
        """,
        module="""
        HEADER = ['a']
        class Links(HTMLParser):
            def __init__(self):
                super().__init__()
                self.links = []
            def handle_starttag(self, tag, attributes):
                self.links.append(tag)
        """,
    ),
    "local iterators": job(
        """
        numbers = itertools.count()
        for name, run in itertools.groupby(sorted(line.split()), key=operator.itemgetter(0)):
            yield next(numbers), list(itertools.islice(run, 2))
        for name, bucket in zip(NAMES, [[], []]):
            bucket.append(name)
        yield functools.reduce(lambda a, b: a + b, itertools.chain(NAMES, line)), 1
        """,
        module="NAMES = [['a'], ['b']]",
    ),
    "own generator of random numbers": job(
        "yield random.Random(line).choice(self.table), uuid.uuid4().hex + secrets.token_hex()",
        setup="draw = random.Random(1)\nself.table = [draw.random() for _ in range(9)]",
    ),
    "log": job(
        "log.warning('bad %s', line)\nlogging.getLogger('a').info(line)\nsys.stderr.write(line)",
        module="log = logging.getLogger(__name__)",
    ),
    "networks": job(
        "yield any(ipaddress.ip_address(line) in net for net in NETS + self.nets), 1",
        setup="self.nets = [ipaddress.ip_network(text) for text in open('nets')]",
        module="NETS = [ipaddress.ip_network('10.0.0.0/8')]",
    ),
    "imports and files": job(
        "import string\nfrom xml.etree import ElementTree\nwith open(line, 'rb') as file:\n"
        "    yield ElementTree.fromstring(file.read()).findtext('a'), string.digits\n"
        "yield os.path.basename(line), os.environ.get('A')"
    ),
    "match and with": job(
        """
        with contextlib.suppress(KeyError), quiet() as notes:
            notes.append(1)
            match json.loads(line):
                case {'a': [first, *rest]} if first:
                    rest.append(getattr(first, line))
                case _:
                    raise Bad(line)
        """,
        module="class Bad(ValueError):\n    pass\n@contextlib.contextmanager\n"
        "def quiet():\n    yield []",
    ),
    "closed in cleanup": job(
        setup="self.file = open('a')\nreturn []",
        members="def map_cleanup(self):\n    self.file.close()\n    return super().map_cleanup()",
    ),
    "large table with a cycle": job(
        "yield line, T[line][1]", module="T = {str(n): (n, [n]) for n in range(30_000)}\nT[0] = T"
    ),
    "enum of text": job(
        "yield Level(line).name, Level[line].value",
        module="class Level(str, enum.Enum):\n    A = 'a'",
    ),
    "translation": job("yield line.translate(self.x), 1", "self.x = str.maketrans('a', 'b')"),
    "state in the reducer only": job(
        members="n = 0\ndef reduce(self, key, values):\n    self.n += 1\n    yield self.n, key"
    ),
}


def kept(value, *uses):
    """The same uses of an object that setup has made, and of one that the module has."""
    for use in uses:
        yield f"{use} of {value} from setup", job(f"x = self.x\n{use} #!", f"self.x = {value}")
        yield f"{use} of {value} from the module", job(f"{use} #!", module=f"x = {value}")


STATEFUL = {
    **dict(kept("[]", "x.append(1)", "x[:] = [1]", "list.append(x, 1)", "heapq.heappush(x, 1)")),
    **dict(kept("[1]", "x.sort()", "del x[0]", "bisect.insort(x, 1)", "y = x; y += [1]")),
    **dict(kept("[1]", "y = x; y *= 2", "operator.iadd(x, [1])", "add = x.append; add(1)")),
    **dict(kept("[1]", "list(map(x.append, line))", "functools.partial(x.insert, 0)(1)")),
    **dict(kept("[1]", "(x or []).pop()", "[x][0].pop()", "a, b = x, 1; a.pop()")),
    **dict(kept("[1]", "dict(a=x)['a'].pop()", "max([], x).pop()", "getattr(x, 'pop')()")),
    **dict(kept("[1]", "getattr(x, line)()", "operator.methodcaller('pop')(x)", "x.__iadd__([1])")),
    **dict(kept("[1]", "next(itertools.repeat(x)).pop()", "Row(a=x).a.pop()")),
    **dict(kept("[[1]]", "x[0].pop()", "list(x)[0].pop()", "x[:][0].pop()", "(x + [])[0].pop()")),
    **dict(kept("[[1]]", "copy.copy(x)[0].pop()", "sorted(x)[0].pop()", "[y.pop() for y in x]")),
    **dict(kept("[[1]]", "min(x).pop()", "list(map(list.pop, x))", "next(zip(x))[0].pop()")),
    **dict(kept("[[1]]", "sorted(x, key=lambda y: y.pop())", "next(iter(x)).pop()")),
    **dict(kept("[[1]]", "next(reversed(x)).pop()", "[*x][0].pop()", "x.copy()[0].pop()")),
    **dict(kept("{}", "x[line] = 1", "x.setdefault(line, 1)", "x.update(a=1)", "x.pop(1, 2)")),
    **dict(kept("{}", "collections.ChainMap(x)[1] = 2", "y = x; y |= {1: 2}", "x.clear()")),
    **dict(kept("{'a': []}", "x.get('a').append(1)", "dict(x)[line].pop()", "{**x}['a'].pop()")),
    **dict(kept("{'a': []}", "[y.pop() for _, y in x.items()]", "[y.pop() for y in x.values()]")),
    **dict(kept("json.loads('{\"a\": []}')", "x['a'].append(1)", "y = x['a']; y += line")),
    **dict(kept("set()", "x.add(line)", "x.discard(line)", "y = x; y -= {1}")),
    **dict(kept("Counter()", "x[line] += 1", "x.update(line)", "Counter.subtract(x, line)")),
    **dict(kept("deque(maxlen=3)", "x.append(1)", "x.rotate()")),
    **dict(kept("bytearray(1)", "x[0] = 1", "memoryview(x)[0] = 1", "io.BytesIO().readinto(x)")),
    **dict(kept("defaultdict(list)", "x[line].append(1)", "yield x[line], len(x)")),
    **dict(kept("defaultdict(int)", "yield x[line], key in x", "yield x[line], x.get(key)")),
    **dict(kept("defaultdict(itertools.count().__next__)", "yield x[line], 1")),
    **dict(kept("itertools.count()", "next(x)", "x.__next__()", "list(zip(line, x))", "1 in x")),
    **dict(kept("iter([1])", "[y for y in x]", "yield from x", "a, b = x", "print(*x)", "sum(x)")),
    **dict(kept("(y for y in [1])", "next(x)", "x.send(None)", "list(itertools.islice(x, 1))")),
    **dict(kept("map(int, '1')", "list(x)", "any(x)")),
    **dict(kept("re.compile('a').finditer('a')", "list(x)")),
    **dict(kept("open(__file__)", "x.readline()", "json.load(x)", "print(1, file=x)")),
    **dict(kept("csv.reader(['a'])", "next(x)", "[row for row in x]")),
    **dict(kept("csv.writer(io.StringIO())", "x.writerow([1])")),
    **dict(kept("io.StringIO()", "csv.writer(x)", "x.write(line)")),
    **dict(kept("hashlib.md5()", "x.update(b'a')")),
    **dict(kept("zlib.compressobj()", "x.compress(b'a')")),
    **dict(kept("HTMLParser()", "x.feed(line)")),
    **dict(kept("random.Random(1)", "x.random()", "x.choice(line)")),
    "attribute": job("self.n += 1 #!", "self.n = 0"),
    "first record": job("if not hasattr(self, 'header'):\n    self.header = line #!"),
    "deleted attribute": job("del self.n #!", "self.n = 0"),
    "class attribute": job("Case.n += 1 #!", members="n = 0"),
    "class attribute by type": job("type(self).n = 1 #!"),
    "list of the class": job("self.seen.append(1) #!", members="seen = []"),
    "list from __init__": job("self.a.pop() #!", members="def __init__(self):\n    self.a = []"),
    "private list": job("self.__seen.append(1) #!", members="__seen = []"),
    "global": job("global n\nn += 1 #!", module="n = 0"),
    "global from setup": job("next(ids) #!", "global ids\nids = itertools.count()", "", "ids = 0"),
    "iterator put in a table": job("list(T['a']) #!", "T['a'] = iter('a')", module="T = {}"),
    "global hidden by a comprehension": job("[x for x in line]\nx.pop() #!", module="x = []"),
    "alias from an earlier turn": job(
        "y = []\nfor _ in line:\n    y.append(1) #!\n    y = x", module="x = []"
    ),
    "alias from a branch": job("y = []\nif line:\n    y = x\ny.pop() #!", module="x = []"),
    "alias from a failed try": job(
        "y = []\ntry:\n    y = x\n    int(line)\n    y = []\nexcept ValueError:\n    y.pop() #!",
        module="x = []",
    ),
    "alias from an inner function": job(
        "y = []\ndef swap():\n    nonlocal y\n    y = x\nswap()\ny.pop() #!", module="x = []"
    ),
    "alias in an exception": job(
        "try:\n    raise KeyError(x)\nexcept KeyError as error:\n    error.args[0].pop() #!",
        module="x = []",
    ),
    "alias from a pattern": job("match [x]:\n    case [y]:\n        y.pop() #!", module="x = []"),
    "nonlocal": job(
        "count()",
        module="def make():\n    n = 0\n    def count():\n        nonlocal n\n        n += 1 #!\n"
        "    return count\ncount = make()",
    ),
    "nonlocal of setup": job(
        "self.count()", "n = 0\ndef count():\n    nonlocal n\n    n += 1 #!\nself.count = count"
    ),
    "list in a closure": job("self.add(1)", "seen = []\nself.add = lambda y: seen.append(y) #!"),
    "default argument": job("f(1)", module="def f(y, seen=[]):\n    seen.append(y) #!"),
    "default by name": job("f(1)", module="def f(y, *, seen={}):\n    seen[y] = 1 #!"),
    "default from setup": job("self.f(1)", "self.f = lambda y, seen=[]: seen.append(y) #!"),
    "function attribute": job("f()", module="def f():\n    f.n += 1 #!\nf.n = 0"),
    "list on a function": job("f.seen.pop() #!", module="def f():\n    pass\nf.seen = []"),
    "argument": job("f(y=self.x)", "self.x = []", module="def f(y):\n    y.append(1) #!"),
    "rest arguments": job("f(1, x)", module="x = []\ndef f(*rest):\n    rest[1].pop() #!"),
    "spread arguments": job("f(**{'y': x})", module="x = []\ndef f(y):\n    y.pop() #!"),
    "result of a helper": job("f().pop() #!", module="x = []\ndef f():\n    return x"),
    "item of a generator": job("[y.pop() for y in f()] #!", module="x = []\ndef f():\n    yield x"),
    "kept generator": job("next(self.x) #!", "self.x = f()", module="def f():\n    yield 1"),
    "returned iterator": job("return x", module="x = iter([])").replace("line):", "line): #!"),
    "method": job("self.f()", members="def f(self):\n    self.n = 1 #!"),
    "property": job("self.n", members="@property\ndef n(self):\n    self.m = 1 #!"),
    "base class": job("super().map(key, line)").replace(
        "class Case(Job)",
        "class Base(Job):\n    def map(self, key, line):\n        self.n = 1 #!\nclass Case(Base)",
    ),
    "decorator": job(
        "",
        members="@counted\ndef map(self, key, line):\n    pass",
        module="def counted(f):\n    calls = []\n    @functools.wraps(f)\n    def g(*args):\n"
        "        calls.append(1) #!\n        return f(*args)\n    return g",
    ),
    "under a decorator": job(
        "",
        members="@same\ndef map(self, key, line):\n    self.n = 1 #!",
        module="def same(f):\n    return lambda *args, **named: f(*args, **named)",
    ),
    "context manager": job(
        "with f():\n    pass",
        module="x = []\n@contextlib.contextmanager\ndef f():\n    yield\n    x.pop() #!",
    ),
    "single dispatch": job(
        "f(line)",
        module="x = []\n@functools.singledispatch\ndef f(y):\n    pass\n"
        "@f.register\ndef _(y: str):\n    x.pop() #!",
    ),
    "handler in a table": job("T[line]()", module="x = []\nT = {'a': lambda: x.pop()} #!"),
    "hook of a decoder": job(
        "D.decode(line)", module="x = []\nD = json.JSONDecoder(object_hook=lambda y: x.pop()) #!"
    ),
    "hook of a call": job("json.loads(line, object_hook=x.append) #!", module="x = []"),
    "hook of a regex": job("re.sub('a', lambda _: str(next(x)), line) #!", module="x = iter('')"),
    "own object": job(
        "self.x.add(1)",
        "self.x = A()",
        module="class A:\n    def add(self, y):\n        self.y = y #!",
    ),
    "own object of the module": job(
        "x.add(1)",
        module="class A:\n    def __init__(self):\n        self.all = []\n"
        "    def add(self, y):\n        self.all.append(y) #!\nx = A()",
    ),
    "numbered instances": job(
        "A()", module="class A:\n    n = 0\n    def __init__(self):\n        A.n += 1 #!"
    ),
    "numbered dataclass": job(
        "A()#!",
        module="@dataclass\nclass A:\n"
        "    n: int = field(default_factory=itertools.count().__next__)",
    ),
    "after a dataclass's init": job(
        "A(x)",
        module="x = []\n@dataclass\nclass A:\n    y: list\n    def __post_init__(self):\n"
        "        self.y.pop() #!",
    ),
    "method of a restored record": job(
        "",
        members="def map(self, key, row: A):\n    row.get()",
        module="x = []\n@dataclass\nclass A:\n    def get(self):\n        x.pop() #!",
    ),
    **{
        f"{method} of an own object": job(
            use, module=f"class A:\n    def {method}(self, *_):\n        self.n = 1 #!\nx = A()"
        )
        for method, use in {
            "__call__": "x()",
            "__contains__": "1 in x",
            "__enter__": "with x: pass",
            "__getattr__": "x.y",
            "__getitem__": "x[1]",
            "__next__": "next(x)",
            "__repr__": "str([x])",
            "write": "print(1, file=x)",
        }.items()
    },
    "missing key": job(
        "x[line]",
        module="class A(dict):\n    def __missing__(self, y):\n"
        "        self[y] = len(self) #!\nx = A()",
    ),
    "hook of a parser": job(
        "A().feed(line)",
        module="x = []\nclass A(HTMLParser):\n    def handle_data(self, y):\n"
        "        x.append(y) #!",
    ),
    "descriptor": job(
        "self.n #!", members="n = A()", module="class A:\n    def __get__(self, *_):\n        pass"
    ),
    "metaclass": job(
        "A() #!",
        module="class M(type):\n    def __call__(cls):\n        pass\n"
        "class A(metaclass=M):\n    pass",
    ),
    "ids by a defaultdict": job(
        "yield self.x[line], 1 #!", "self.x = defaultdict(lambda: len(self.x))"
    ),
    "cached list": job("f().append(1) #!", module="@functools.cache\ndef f():\n    return []"),
    "cached counter": job(
        "next(f(1)) #!", module="@functools.lru_cache\ndef f(y):\n    return itertools.count()"
    ),
    "cached property": job(
        "self.x.add(1) #!", members="@functools.cached_property\ndef x(self):\n    return set()"
    ),
    "counter of misses": job(
        "self.f(line)", members="@functools.cache\ndef f(self, y):\n    self.increment('a', 'b') #!"
    ),
    "cached id": job("f(line)", module="@functools.cache\ndef f(y):\n    return uuid.uuid4() #!"),
    "size of a cache": job("f.cache_info() #!", module="@functools.cache\ndef f():\n    pass"),
    **{
        line: job(f"{line} #!")
        for line in [
            "setattr(self, line, 1)",
            "object.__setattr__(self, 'n', 1)",
            "self.__dict__['n'] = 1",
            "vars(self).update(n=1)",
            "globals()['n'] = 1",
            "exec(line)",
            "eval(line)",
            "sys.modules[__name__].n = 1",
            "json.n = 1",
            "os.environ['N'] = line",
            "decimal.getcontext().prec = len(line)",
            "sys.stdin.readline()",
            "open('/tmp/seen', 'a')",
            "Path('/tmp/seen').write_text(line)",
            "Path('/tmp/seen').open('w')",
            "os.mkdir('/tmp/' + line)",
            "yield self.task_index, 1",
            "yield f'{self.task_count}', 1",
            "yield getattr(self, line), 1",
            "yield random.random(), 1",
            "yield random.choice(line), 1",
            "yield uuid.uuid1(), 1",
        ]
    },
    **{
        f"{line} in {hook}": job(members=f"def {hook}(self):\n    {line} #!")
        for hook in ["map_setup", "map_cleanup"]
        for line in [
            "yield 'header', 1",
            "return [('header', 1)]",
            "self.increment('tasks', 'seen')",
            "self.write_named('a', 1, 2)",
            "self.n = self.task_index",
            "random.seed(1)",
            "self.salt = uuid.uuid4()",
            "self.salt = os.urandom(8)",
            "self.salt = secrets.choice('ab')",
            "self.salt = random.Random().random()",
        ]
    },
    "counter in __init__": job(members="def __init__(self):\n    self.increment('a', 'b') #!"),
    "function with no source": job("f() #!", module="f = eval('lambda: 1')"),
    "library that keeps state": job(
        "self.db.execute(line) #!", "import sqlite3\nself.db = sqlite3.connect(':memory:')"
    ),
    "iterator deep in a large table": job(
        "list(T[-1][0]) #!", module="T = [[n] for n in range(30_000)] + [[iter('a')]]"
    ),
    "defaultdict in a library": job("line.translate(x) #!", module="x = defaultdict(int)"),
    "start of a sum": job("sum([], x).append(1) #!", module="x = []"),
    "queue": job("x.get(False) #!", module="import queue\nx = queue.Queue()"),
}

NUMPY = "import numpy as np\nA = np.arange(4)\n"
MODEL = """
import pydantic
ids = itertools.count()
class Inner(pydantic.BaseModel):
    n: int = pydantic.Field(default_factory=lambda: %s
class Event(pydantic.BaseModel):
    inner: Inner
    @pydantic.field_validator('inner')
    @classmethod
    def check(cls, inner):
        return %s
"""

# These need packages. The same marks tell which have state.
WITH_NUMPY = {
    "arrays": job(
        """
        v = np.array(json.loads(line)) * self.weights + A[1:]
        v -= np.dot(self.weights, v).mean()
        v[0] = np.linalg.norm(np.where(v > 0, v, A))
        w = A.copy()
        w += A.reshape(2, 2).sum(axis=0)
        yield int(np.argmin(w)), np.random.default_rng(len(line)).random(2).tolist()
        """,
        setup="self.weights = np.loadtxt('w')",
        module=NUMPY,
    ),
    **{
        line: job(f"{line} #!", module=NUMPY)
        for line in [
            "A[0] += 1",
            "v = A; v /= 2",
            "A[1:][0] = 1",
            "A.T.fill(0)",
            "np.asarray(A)[0] = 1",
            "A.reshape(2, 2).sort()",
            "np.add(A, 1, out=A)",
            "np.add(A, 1, A)",
            "np.add.at(A, 0, 1)",
            "np.copyto(A, 1)",
            "np.random.default_rng(1).shuffle(A)",
            "np.random.rand()",
        ]
    },
    "seeded in setup": job("self.x.random() #!", "self.x = np.random.default_rng(1)", "", NUMPY),
}
WITH_PYDANTIC = {
    "models": job(
        "event = Event.model_validate_json(line)\nevent.inner.n += 1\n"
        "yield Event(**json.loads(line)).model_dump(), EVENTS.validate_json(line)",
        module=MODEL % ("1)", "inner") + "EVENTS = pydantic.TypeAdapter(list[Event])",
    ),
    "default of an inner model": job("Event(inner={})", module=MODEL % ("next(ids)) #!", "inner")),
    "validator": job("Event.model_validate(line)", module=MODEL % ("1)", "next(ids) #!")),
}
WITH_DATEUTIL = {
    "dates": job(
        "yield (parser.parse(line).astimezone(self.zone) + MONTH).astimezone(UTC), 1",
        setup="self.zone = tz.gettz('Europe/Berlin')",
        module="from dateutil import parser, relativedelta, tz\n"
        "MONTH, UTC = relativedelta.relativedelta(months=1), tz.UTC",
    ),
}
