"""Makes random Python functions and their arguments, to be run compiled and interpreted.

In a form, `$x` stands for an expression of the type with that letter, and `@x` for a variable.
"""

import json
import re

HEAD = """\
import bisect, calendar, copy, csv, heapq, html, io, itertools, json, logging, math, re, statistics
import shlex, time
from collections import Counter, defaultdict, deque, namedtuple
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from functools import reduce
from operator import attrgetter, itemgetter
from urllib.parse import parse_qs, unquote, urlparse, urlsplit
from mrhost import Job, Row

LOG = logging.getLogger("case")
MARKS = str.maketrans("ab", "Bé", ", ")
TABLE = {"a": 1, "b": -2, "é": 3, "": 0, 1: 7, (1, "a"): 9}
WIDE = {str(number): number for number in range(40)}
STOP = frozenset({"a", "the", "é", 1, 2.5})
STEPS = [-5, 0, 3, 3, 100]
Point = namedtuple("Point", "x y", defaults=[7])

class Color(Enum):
    RED = 1
    BLUE = 2

@dataclass(frozen=True)
class Span:
    start: int
    end: int = 5

    @property
    def length(self):
        return self.end - self.start

class Tally:
    def __init__(self, total):
        self.total = total

    def add(self, amount=1):
        self.total += amount
        return self

class Double(Tally):
    def add(self, amount=1):
        return super().add(2 * amount)

class Bad(ValueError):
    def __init__(self, field):
        super().__init__(f"bad {field}")
        self.field = field

def positive(number):
    if number <= 0:
        raise Bad(number)
    return number

def kind(function):
    try:
        return function()
    except Exception as error:
        return type(error).__name__

def clamp(number, /, low=-9, *rest, high=9, **named):
    return max(low, min(high, number)) + len(rest) + len(named)

def halves(items):
    for item in items:
        if item % 2 == 0:
            yield item // 2
    yield from items[:1]

def parts(match):
    return match and (match.span(), match.groups(), match.groupdict())

def depth(number):
    return 0 if number <= 0 else 1 + depth(number // 3)
"""
# An empty line fits, so that the many records which do not fit never turn compiled code off.
JOB = """
class Case(Job):
    def map(self, offset, line):
        if line:
            number, arguments = line.split(" ", 1)
            try:
                yield offset, repr(FUNCTIONS[int(number)](self, arguments))
            except Exception as error:
                yield offset, repr(error)
"""
FILLER = "\n" * 9

EXPRESSIONS = {
    "k": "0 ; 1 ; 2 ; 3 ; -1 ; -2 ; 5 ; $i % 7 - 3",
    "i": """0 ; 1 ; -7 ; 255 ; 2**31 ; 2**47 ; -2**47 ; 2**63 - 1 ; $i + $i ; $i - $i ; $i * $i
        $i // $i ; $i % $i ; $i & $i ; $i | $i ; $i ^ $i ; $i << $k ; $i >> $k ; $i ** ($k % 4)
        -$i ; ~$i ; +$i ; abs($i) ; len($s) ; len($L) ; len($D) ; len($E) ; len($y) ; int($f)
        int($n) ; int($s) ; int($b) ; round($f) ; round($i, $k) ; math.floor($f) ; math.ceil($f)
        sum($L) ; sum($L, $i) ; min($L) ; max($L, default=$i) ; max($i, $i, key=abs) ; $L[$k]
        min($i, $i) ; $D[$s] ; $D.get($s, $i) ; $s.find($s) ; $s.rfind($s) ; $s.count($s) ; $b + $b
        $s.index($s) ; $s.find($s, $k) ; $L.index($i) ; $L.count($i) ; ord($s[0]) ; $y[$k]
        divmod($i, $i)[$k] ; TABLE.get($a, -1) ; WIDE[str($k)] ; bisect.bisect_left(STEPS, $i)
        bisect.bisect(sorted($L), $i, $k, $k)
        bisect.bisect_left(STEPS, $i, hi=$k) ; bisect.bisect(sorted($L), $i) ; clamp($i)
        clamp($i, $i, 1, high=$i, z=1) ; depth($i)
        clamp(*$L) ; clamp(1, **$D) ; Span($i).length ; Span(end=$i, start=$i).end ; Point($i).y
        Point(y=$i, x=$i)[$k] ; Tally($i).add().add($i).total ; Row(a=$i, b=1)["a"] ; $d.year
        $d.weekday() ; $t.hour ; $t.month ; ($d - $d).days ; ($t - $t).seconds ; $t.microsecond
        next(iter($L), $i) ; next(halves($L)) ; sum(x * $i for x in $L if $b) ; math.prod($L)
        (lambda x, z=$i: x - z)($i) ; Counter($S)[$s] ; Color($k).value ; math.gcd($i, $i)
        re.search($p, $s).end($k % 2) ; $i.bit_length() ; reduce(max, $L)
        reduce(lambda x, z: x - z, $L, $i) ; getattr(Point($i), "xy"[$k])
        attrgetter("end")(Span(1))
        len(frozenset($L).intersection($F)) ; positive($i) ; Double($i).add($i).total
        sum(positive(x) for x in $L) ; sum(map(int, $S)) ; Point($i)._replace(y=$i).y
        deque($L, $k)[$k] ; len(deque($S, maxlen=2)) ; calendar.timegm((2024, $k, 1, $k, 0, $k))
        re.subn($p, $s, $s)[1] ; $a.count($L[$k]) ; $a.get($D[$s]) ; len($a)""",
    "f": """0.0 ; -0.0 ; 0.5 ; 2.675 ; 1e16 ; 1e-5 ; math.pi ; math.nan ; math.inf ; $f + $f
        $f - $i ; $f * $f ; $f / $f ; $i / $i ; $f // $f ; $f % $f ; $f ** $k ; $i * $f ; -$f
        abs($f) ** $f ; float($i) ; float($n) ; float($s) ; round($f, $k) ; round($f, 2) ; sum($F)
        sum($F, $i) ; max($f, $f) ; min($F) ; min($f, $i) ; math.sqrt($f) ; math.log($f) ; $F[$k]
        math.exp($f) ; math.sin($f) ; math.cos($i) ; math.log10($i) ; math.log2($f) ; math.fabs($i)
        math.atan2($f, $f) ; math.radians($f) ; math.degrees($f) ; math.asin($f) ; math.fsum($F)
        math.tanh($f) ; statistics.mean($L) ; statistics.median($F) ; ($t - $t).total_seconds()
        $t.replace(tzinfo=timezone.utc).timestamp() ; float($m) ; sum($L) / len($L)
        statistics.mean($F) ; statistics.mean(x / 7 + $f for x in $L) ; statistics.pstdev($L)
        statistics.fmean($L) ; statistics.quantiles($L)[$k] ; $t.timestamp()""",
    "b": """True ; False ; $i < $i ; $i == $i ; $f <= $f ; $f == $i ; $i > $f ; $s < $s ; $s == $s
        $a == $a ; $a != $a ; $a < $a ; $L <= $L ; $T > $T ; $i < $i <= $i ; not $a ; bool($a)
        $b and $b ; $b or $b ; $b ^ $b ; $s in $s ; $i in $L ; $s not in $D ; $a in $E ; $a in STOP
        $f in $F ; $s in ("a", "b") ; $s in {"a", ""} ; $i in range($k, 9, 2) ; $a is None
        $a is not True ; $s.startswith($s) ; $s.endswith(($s, $s)) ; $s.isdigit() ; $s.isalpha()
        $s.isalnum() ; $s.isspace() ; $s.islower() ; $s.isupper() ; $s.isascii() ; any($L)
        $y in $y
        all($b for _ in $S) ; isinstance($a, int) ; isinstance($a, (str, list)) ; type($a) is float
        isinstance($a, float | dict) ; math.isnan($f) ; $d < $d ; $t >= $t ; $d == $t ; $m < $m
        $m == $i ; $E <= $E ; $D == $D ; bool(re.match($p, $s)) ; Color($k) is Color.RED
        $E.issubset($S) ; $E.issuperset($E) ; STOP.isdisjoint($S) ; isinstance(STOP & $E, set)""",
    "s": """"" ; "a" ; " " ; "," ; "ab" ; "é" ; $n ; $s + $s ; $s * $k ; $s[$k] ; $s[$k:] ; $s[:$k]
        $s[$k:$k] ; $s[::-1] ; $s[$k::2] ; $s.lower() ; $s.upper() ; $s.title() ; $s.capitalize()
        $s.casefold() ; $s.strip() ; $s.strip($s) ; $s.lstrip($s) ; $s.rstrip() ; $s.zfill($k)
        $s.replace($s, $s) ; $s.replace($s, $s, $k) ; $s.removeprefix($s) ; $s.removesuffix($s)
        $s.join($S) ; $s.join(map(str, $L)) ; $s.partition($s)[$k] ; $s.rpartition($s)[$k] ; $S[$k]
        str($a) ; repr($a) ; f"{$a}|{$a!r}" ; f"{$a:$w}" ; f"{$i:$w}" ; f"{$f:$w}" ; f"{$s:$w}"
        f"{$f:.{$k}f}" ; format($a, "$w") ; "{} {:$w}".format($a, $a) ; "{1}{0}{{".format($a, $s)
        "{x!r}".format(x=$a) ; "%s:%d" % ($a, $i) ; "%.2f%%" % $f ; "%05d|%-4s|%5s" % ($i, $s, $a)
        "%s" % $d.isocalendar()
        "%s" % $a ; "%d %x" % ($a, $i) ; $y.decode() ; $y.decode("utf-8", "replace")
        $d.isoformat() ; str($t) ; $t.isoformat() ; $t.strftime("%Y-%m-%d %H:%M:%S") ; f"{$d:%Y/%m}"
        $d.strftime("%d %b %y") ; re.sub($p, $s, $s) ; re.sub($p, lambda m: m[0] * 2, $s) ; min($S)
        max($S, key=len) ; json.dumps($a) ; chr($i % 300) ; $s if $b else $s ; $s or $s
        json.dumps($a, ensure_ascii=$b, sort_keys=$b) ; json.dumps([$D, $T], separators=($s, ":"))
        json.dumps(json.loads($j), default=str) ; re.sub($p, r"<\\1\\2>"[:$k], $s) ; str($m)
        re.sub($p, r"\\1.", $s, flags=re.I) ; "{x}{0:$w}{y:$w}".format($a, x=$a, y=$s) ; repr($s)
        $s.translate(str.maketrans("a", "b", $s[:$k])) ; $s.translate(str.maketrans($s, $s))
        $s.translate(MARKS) ; $s.translate({97: 98, 32: None, 44: $k}) ; html.escape($s)
        "".join(filter(str.isalpha, $s)) ; unquote($s + "%c3%A9"[:$k]) ; html.unescape("&lt;" + $s)
        urlparse("http://" + $s + "/" + $s).path ; urlsplit($s + "://" + $s).hostname
        time.strftime("%Y-%m %j", time.gmtime($i)) ; f"{$i:08x}" """,
    "n": 'str($i) ; str($f) ; " 12 " ; "1_0" ; "-0" ; "+1.50" ; "1e3" ; ".5" ; "007" ; "٣" ; "nan"',
    "y": """b"" ; b"a,b" ; b"\\xff" ; $s.encode() ; $y + $y ; $y[$k:] ; $y.replace($y, $y)
        $y.join($y.split(b",")) ; $y.partition($y)[$k] ; $y.strip() ; $y.upper()""",
    "L": """[] ; [$i, $i, $i] ; $L + $L ; $L * $k ; $L[$k:] ; $L[$k:$k] ; $L[::$k] ; [*$L, $i]
        sorted($L) ; sorted($L, reverse=True) ; sorted($L, key=lambda x: x % 3, reverse=$b)
        list(range($k)) ; list(range($k, $k, $k)) ; list(reversed($L)) ; list(halves($L)) ; list($y)
        [x + $i for x in $L if $b] ; [x * z for x in $L for z in $L[:2]] ; list($D.values())
        list(map(len, $S)) ; list(filter(None, $L)) ; list(map(max, $L, $L)) ; list(set($L))
        heapq.nlargest($k, $L) ; heapq.nsmallest($k, $L, key=abs) ; $L.copy()
        list(itertools.accumulate($L)) ; list(itertools.takewhile(bool, $L))
        [a - b for a, b in itertools.product($L, $L[:2])]
        list(itertools.chain($L, $L)) ; list(itertools.islice($L, $k)) ; sorted(set($L) - set($L))
        [len(list(run)) for _, run in itertools.groupby($L, key=lambda x: x % 2)]
        [b - a for a, b in itertools.pairwise($L)] ; [a * b for a, b in zip($L, $L, strict=$b)]""",
    "F": "[$f, $f, $f] ; [$f, $i] ; sorted($F) ; [x / 3 for x in $L] ; $F + $F ; [0.1] * 10",
    "S": """[] ; [$s, $s] ; $s.split() ; $s.split($s) ; $s.split(",", $k) ; $s.split(None, $k)
        $s.rsplit(" ", 1) ; $s.split(maxsplit=$k) ; $s.splitlines() ; list($s) ; sorted($S)
        sorted($S, key=str.lower) ; sorted($D) ; list($D.keys()) ; [x.strip() for x in $S if x]
        sorted($E) ; list($E) ; re.split($p, $s) ; $S[$k:] ; sorted($D, key=$D.get)
        [m.group() for m in re.finditer($p, $s)] ; next(csv.reader([$c])) ; list(deque($S, $k))
        next(csv.reader(io.StringIO($c)), []) ; list(io.StringIO($s)) ; re.findall("a.", $s, re.S)
        [x for row in csv.reader([$c, $s], delimiter=$s[:1] or ",", quotechar="a") for x in row]
        next(csv.reader([$c], quoting=$k, skipinitialspace=$b)) ; shlex.split($c)
        shlex.split($c.replace("a", "'")) ; [color.name for color in Color]""",
    "c": """$s ; $s + "," + $s ; '"' + $s + '",' + $s ; $c + ', "a""b",' ; $c + '"' + $c
        $c + chr(13)[:$k] + chr(10) ; ",".join($S)""",
    "D": """{} ; {$s: $i, $s: $i} ; {x: len(x) for x in $S} ; dict(zip($S, $L)) ; {**$D, $s: $i}
        $D | $D ; dict($D) ; dict(Counter($S)) ; dict(a=$i) ; $D.copy() ; dict.fromkeys($S, $i)
        asdict(Span($i)) ; dict($D, a=$i, b=1) ; Point($i)._asdict() ; copy.deepcopy($D)
        dict((x[:1], int(x)) for x in $S) ; dict(x.split(",") for x in $S)""",
    "E": """set() ; set($S) ; {$s, $s} ; {x[:1] for x in $S} ; $E | $E ; $E & $E ; $E - $E ; $E ^ $E
        $D.keys() & $E ; $E.union($S) ; $E.intersection($S) ; $E.difference($D) ; frozenset($S)""",
    "T": """() ; ($a, $a) ; ($i, $s) ; ($s, $f) ; tuple($L) ; $T + $T ; $T[$k:] ; divmod($f, $f)
        Point($a, $a) ; (*$d.isocalendar(),)
        (*zip(*[($i, x) for x in $L * 3]),)
        Row(a=$a) ; max($D.items(), key=itemgetter(1)) ; itemgetter(0, -1)($S)""",
    "d": """date(2024, 2, 29) ; date(1, 1, 1) ; date(2023, $k, 28 + $k) ; $t.date()
        $d + timedelta(days=$i) ; $d - timedelta($k, hours=$k) ; date.fromisoformat($u[:10])""",
    "t": """datetime(2024, 12, 31, 23, 59, 59) ; datetime(1969, 7, 20, 20, 17, tzinfo=timezone.utc)
        datetime.fromisoformat($u) ; datetime.strptime($u, "%Y-%m-%d %H:%M:%S") ; $t + ($t - $t)
        datetime.strptime($u, "%d/%b/%Y:%H:%M:%S %z") ; $t + timedelta(seconds=$i) ; max($t, $t)
        $t - timedelta(minutes=$f) ; datetime.fromtimestamp($i, timezone.utc)
        datetime.strptime($u, "%Y-%m-%dT%H:%M:%S.%f%z") ; datetime.strptime($u, "%d.%m.%Y")
        datetime.strptime($u, "%Y-%m-%dT%H:%M:%S%z") ; $t.astimezone(timezone.utc)""",
    "m": """Decimal("1.50") ; Decimal("-0.01") ; Decimal($i) ; Decimal($n) ; $m + $m ; $m - $i
        $m * $m ; $m * $i ; $m / $m ; -$m ; round($m, $k) ; sum([$m, $m]) ; Decimal($s)
        $m.quantize($m) ; $m.quantize(Decimal("0.1"), rounding="ROUND_HALF_UP")
        Decimal(str(round($f, 3))) ; $m * Decimal("0.25")""",
    "a": """None ; $i ; $f ; $b ; $s ; $y ; $L ; $F ; $S ; $D ; $T ; $d ; $t ; $m ; $a or $a
        json.loads($j) ; json.loads($a) ; list(reversed(range($k, $k)))
        max({($k, $i), ($k, None), ($k, 1)})
        json.loads($j)[$s] ; $a[$k] ; $a + $a ; $a * $k ; $D.get($s)
        {$a: 1, $a: 2}
        re.findall($p, $s) ; parts(re.search($p, $s)) ; parts(re.match($p, $s))
        parts(re.fullmatch($p, $s)) ; list(enumerate($S, $k))
        sorted($D.items(), key=lambda x: (-x[1], x[0])) ; Counter($S).most_common($k) ; $t - $t
        list(itertools.combinations($S[:4], $k)) ; sorted([$a, $a, $a]) ; len({$a, $a})
        kind(lambda: $i) ; kind(lambda: $s) ; kind(lambda: $a) ; kind(lambda: $L)
        kind(lambda: $D) ; kind(lambda: $S) ; kind(lambda: $b) ; kind(lambda: $f)
        kind(lambda: $t) ; copy.deepcopy($a)
        list(csv.DictReader([$c, $c], fieldnames=$S[:3] or None, restval=$k)) ; $a.lower()
        parse_qs($s.replace(",", "&").replace(".", "=")) ; parts(re.search($p, $s, re.I | re.M))""",
}
STATEMENTS = """@i = $i ; @f = $f ; @s = $s ; @L = $L ; @S = $S ; @D = $D ; @E = $E ; @a = $a
    @i += $i
    @f *= $f ; @s += $s ; @L += $L ; @E |= $E ; @i, @s = $i, $s ; @s, *@S = $S ; @i, @i = $L[:2]
    @L.append($i) ; @L.extend($L) ; @L.insert($k, $i) ; @i = @L.pop() ; @L.pop($k) ; @L.remove($i)
    @L.sort() ; @S.sort(key=len, reverse=$b) ; @L.reverse() ; @L[$k] = $i ; @L[$k] += 1 ; del @L[$k]
    @L[$k:] = $L ; @D[$s] = $i ; @D[$s] = @D.get($s, 0) + 1 ; @D.setdefault($s, $i) ; del @D[$s]
    @D.pop($s, None) ; @D.update($D) ; @E.add($s) ; @E.discard($s) ; @E.update($S) ; @a = @L
    heapq.heappush(@L, $i) ; heapq.heapify(@L) ; @i = heapq.heappushpop(@L, $i) ; heapq.heappop(@L)
    job.increment("g", "c" * ($k % 3 + 1), $k) ; assert $b or $b or $b ; if $b and $b:¶ return $a
    if i1 := $i: # ; if $a: # ; if $b: #¶else: # ; for @i in $L[:4]: #
    for @s, @i in list($D.items())[:4]: #
    for @s in @D:¶ @D[$s[:9]] = 1
    for @i in range($k):¶ if $b: continue¶ if $b: break¶ @i += 1¶else: #
    n = 0¶while n < 3 and $b:¶ n += 1¶ @i += n ; try: #¶except ValueError: # ; try: #¶finally: #
    g = defaultdict(list)¶for x in $S: g[x[:1]].append($i)¶@a = dict(g)
    c = Counter()¶c.update($S)¶c[$s] += $k¶@a = c.most_common()
    def inner(x):¶ nonlocal i0¶ i0 += x¶ return i1¶@i = inner($i)
    match $a:¶ case 0 | "a": @i = 1¶ case [x, *_]: @a = x¶ case _: @i = 2
    match $a:¶ case {"a": x, "": _}: @a = x¶ case {}: @i = 3
    try: #¶except (KeyError, IndexError): @i = 1¶except TypeError: @i = 2¶else: #
    try: #¶except Exception as e:¶ @s = type(e).__name__ ; try: #¶except Exception as e: @s = f"{e}"
    try: @i = positive($i)¶except Bad as e:¶ @a = e.field, e.args¶ if $b: raise¶finally: @L += [1]
    try: @a = $a¶except LookupError as e:¶ LOG.debug("%s", e)¶ raise Bad($i) from e
    with suppress(ValueError, LookupError): # ; if $b: raise KeyError ; assert $b, $s
    for @s in $S[:4]:¶ try: @i += int(@s)¶ except ValueError: continue¶ finally: @f += 1
    try: @L = [positive(i0) for i0 in $L]¶except ValueError: pass
    try: @i, @i = map(int, $S)¶except ValueError: @L.extend(map(positive, [*$L]))
    try:¶ try: @i = $i¶ except KeyError: @i = positive($i)¶except ValueError: @i = 5
    try:¶ try: @a = $a¶ except ValueError: raise¶ finally: @L.append($i)¶except Exception: @i = 6
    try:¶ with suppress(KeyError): @i = $i¶ @s = $s¶except (ValueError, TypeError): @i = 7
    def g():¶ try: yield from map(positive, $L)¶ except Bad: yield $i¶ finally: yield 8¶@a = [*g()]
    g = map(positive, $L)¶@a = [kind(lambda: next(g, None)) for _ in range(3)]
    g = (1 // x for x in $L)¶@a = [kind(lambda: next(g, None)) for _ in range(3)]
    q = deque($L, $k % 4 or None)¶q.append($i)¶q.appendleft(1)¶@a = q.popleft(), q and q.pop(), [*q]
    g = copy.deepcopy([@L, @L, @D])¶g[0].append(1)¶@a = g"""
# These are the types of a function's parameters, of which each has two.
VARIABLES = "ifsLSDaju"
NUMBERS = [0, 1, -1, 2, 3, 7, 10, 12, 100, 999, -1234, 2**31, -(2**31), 2**47, 2**53 + 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, -0.125, 0.1, 1.005, 1e15, 1e22, 5e-324, float("nan"), 1e308]
PIECES = [
    *"aaabbc AB,,  01_-.\t\n",
    "the",
    "ab",
    "12",
    "é",
    "ß",
    "İ",
    "😀",
    "\x1c",
    "\xa0",
    "\udc80",
]
MOMENTS = [
    *["2024-02-29 12:30:45", "2023-02-29 00:00:00", "2024-03-01T01:02:03Z", "2024-1-5 1:2:3"],
    *["2024-03-01T01:02:03.250+00:00", "2024-03-01T23:59:60", "2024-03-01T10:00:00+02:00"],
    *["1999-12-31", "10/Oct/2000:13:55:36 +0000", "01/feb/2024:00:00:00 -0700"],
    *["04/Mar/2024:13:55:36 -0330", "2024-03-01T01:02:03.5-0100", "2024-03-01T01:02:03.1234567Z"],
    "01.03.2024",
]
ATOMS = [*"aab ,.1", r"\d", r"\w", r"\s", r"\S", r"\W", "[a-c]", "[^a,]", "[A-Z_]", r"\.", "é"]
ATOMS += ["[^é]", "[à-ÿ]", "i", "s", r"[^\W\d]"]
ZERO_WIDTH = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?=a)", "(?![b ])", "(?<=a)", r"(?<!\d)"]
ZERO_WIDTH += ["(?<!^)", r"(?=\w+,|b)", "(?<=[aé].)", "(?!a*b)"]


def _forms(text):
    return re.split(r" ; |\n\s*", text)


class Maker:
    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice
        self.forms = {letter: _forms(text) for letter, text in EXPRESSIONS.items()}
        self.statements = _forms(STATEMENTS)

    def fill(self, form, depth):
        def part(found):
            return self.expression(found[2], depth) if found[1] == "$" else self.variable(found[2])

        return re.sub(r"([$@])(\w)", part, form)

    def variable(self, letter):
        return f"{letter}{self.pick('01')}"

    def expression(self, letter, depth):
        if letter in "pw":
            return repr(self.pattern()) if letter == "p" else self.specification()
        if letter in "ju" or (letter in VARIABLES + "E" and (depth <= 0 or self.chance(0.3))):
            return self.variable(letter)
        # Now and then a value has the wrong type.
        forms = self.forms["a" if letter != "k" and self.chance(0.01) else letter]
        plain = [form for form in forms if "$" not in form]
        return f"({self.fill(self.pick(plain if depth <= 0 and plain else forms), depth - 1)})"

    def chance(self, share):
        return self.rng.random() < share

    def specification(self):
        parts = (
            ["<", ">", "^", "*>", "+", "0"],
            ["1", "4", "08"],
            [","],
            [".0", ".2", ".5"],
            "dffsx%e",
        )
        return "".join(self.pick(part) for part in parts if self.chance(0.4))

    def pattern(self):
        """Loops are few, and only simple ones nest, so that no match takes exponential time."""
        flags = self.pick(["", "", "", "(?i)", "(?m)", "(?s)", "(?a)"])
        while len(re.findall(r"[*+{]", pattern := self.sequence(2))) > 3:
            pass
        return flags + pattern

    def sequence(self, depth):
        return "".join(self.piece(depth) for _ in range(self.rng.randint(1, 3)))

    def piece(self, depth):
        if self.chance(0.12):
            return self.pick(ZERO_WIDTH)
        atom, repeats = self.pick(ATOMS), ["", "", "", "?", "{2}", "{1,3}", "*", "+"]
        if depth and self.chance(0.3):
            ways = "|".join(self.sequence(depth - 1) for _ in range(self.pick([1, 1, 2, 3])))
            kind = self.pick(["", "", "?:", "?:", "?i:", f"?P<g{self.rng.getrandbits(20)}>"])
            atom, repeats = f"({kind}{ways})", repeats[: -2 if re.search("[*+{|?]", ways) else None]
        repeat = self.pick(repeats)
        return atom + repeat + (self.pick(["", "", "", "?", "+"]) if repeat else "")

    def statement(self, may_nest=True):
        form = self.pick(self.statements)
        if not may_nest and ("#" in form or "¶" in form):
            return self.statement(may_nest)
        lines = self.fill(form, 1).replace("¶", "\n")
        return re.sub("#", lambda _: f"\n {self.statement(False)}", lines)

    def function(self, name):
        parameters = ", ".join(f"{letter}{place}" for letter in VARIABLES for place in "01")
        body = [self.statement() for _ in range(self.pick([0, 0, 1, 2, 3]))]
        changed = sorted({*re.findall(r"\b[ifsLSDa][01]\b", "".join(body))})
        changed += ["sorted(E0)"] if "E0" in "".join(body) else []
        result = self.fill(
            self.pick(self.forms[self.pick("iifbssLSDTdtmaa")]), self.pick([0, 1, 2])
        )
        lines = "\n".join([*body, f"return {', '.join([f'({result})', *changed])}"])
        lines = f"E0, E1 = set(S0), set(S1)\n{lines}" if re.search(r"\bE[01]", lines) else lines
        lines = f"{parameters} = json.loads(arguments)\n{lines}"
        return f"def {name}(job, arguments):\n " + lines.replace("\n", "\n ") + "\n"

    def value(self, letter):
        rng, some = self.rng, range(self.pick([0, 1, 2, 3, 4, 6, 6, 20]))
        match letter:
            case "i":
                most = 10 ** self.pick([4, 4, 9])
                return self.pick([self.pick(NUMBERS), rng.randint(-9, 9), rng.randint(1, most)])
            case "f":
                return self.pick(
                    [self.pick(FLOATS), rng.uniform(-9, 9), rng.randint(0, 9999) / 200]
                )
            case "s":
                pieces = PIECES if self.chance(0.3) else PIECES[:-7]
                return "".join(self.pick(pieces) for _ in some)
            case "L" | "S":
                return [self.value("i" if letter == "L" else "s") for _ in some]
            case "D":
                return {self.value("s")[:2].replace("\udc80", ""): self.value("i") for _ in some}
            case "u" | "j":
                text = self.pick(MOMENTS) if letter == "u" else self.document()
                return self.damaged(text) if self.chance(0.2) else text
        return self.pick([None, True, *map(self.value, "iifssLD")])

    def document(self):
        whole = {key: self.value("a") for key in self.value("S")[:3]}
        style = {"ensure_ascii": self.chance(0.5), "indent": self.pick([None, None, 1])}
        return json.dumps(self.pick([whole, whole, [whole, 1e-7], self.value("a")]), **style)

    def damaged(self, text):
        at = self.rng.randint(0, len(text))
        extra = self.pick(["", *'0-.eE+,:"\\ \n{}[]9', "\\u", "\\ud83d", "null"])
        return text[:at] + extra + text[at + self.pick([0, 1]) :]

    def arguments(self):
        return json.dumps([self.value(letter) for letter in VARIABLES for _ in "01"])


def make_case(rng, functions, calls):
    """Returns a job's source, each function's own, and the lines of the input."""
    maker = Maker(rng)
    sources = [maker.function(f"case{number}") for number in range(functions)]
    listed = f"FUNCTIONS = [{', '.join(f'case{number}' for number in range(functions))}]\n"
    lines = [f"{number} {maker.arguments()}" for number in range(functions) for _ in range(calls)]
    return "\n".join([HEAD, *sources, listed, JOB]), sources, lines
