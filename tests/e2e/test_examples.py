"""The Rust examples against independent answers, on generated data large enough to spill."""

import gzip
import math
import random
import re
import shutil
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone

import duckdb
import pytest
from support import ROOT, example, parts

EXAMPLES = ROOT / "examples"
SMALL_MEMORY = ("--memory", "1M", "--max-split-size", "1M")


def spill(mrhost, *args):
    """Runs a job that must spill, and gives its counters and the lines of its part files."""
    report = mrhost.report(*args, *SMALL_MEMORY, "--output", "out")
    assert report["counters"]["mrhost"]["SPILLED_RECORDS"] > 0
    output = b"".join(parts(mrhost.folder / "out").values())
    return report["counters"], output.split(b"\n")[:-1]


def job_file(mrhost, name, *modules):
    """Copies an example's job file and modules, so that it reads the test's own examples/data."""
    for module in modules:
        mrhost.write(f"target/examples/{module}.wasm", example(module).read_bytes())
    return mrhost.write(f"examples/{name}/job.toml", (EXAMPLES / name / "job.toml").read_bytes())


def words(line):
    return re.findall(rb"[^ \t\n\r\f]+", line)


@pytest.fixture(scope="module")
def texts():
    """Files whose words have every length, with bytes that are neither space nor UTF-8."""
    rng = random.Random(1)
    letters = b"abcdefgh\x0b\x00\xa0\xff"
    lengths = rng.choices([*range(1, 20), 63, 64, 65, 200], k=60_000)
    vocabulary = [bytes(rng.choices(letters, k=length)) for length in lengths]
    gaps = [b" ", b" ", b"\t", b"\f", b"  ", b" " * 70]

    def line():
        chosen = rng.choices(vocabulary, k=rng.choice([0, 1, 2, 5, 30]))
        return b"".join(rng.choice(gaps) + word for word in chosen)[rng.randrange(2) :]

    return {f"in/{n}.txt": [line() for _ in range(6000)] for n in range(4)}


@pytest.fixture
def lines(mrhost, texts):
    """Writes the files under in/, and gives all their lines."""
    for path, content in texts.items():
        mrhost.write(path, b"".join(line + b"\n" for line in content))
    return [line for content in texts.values() for line in content]


@pytest.mark.parametrize("name", ["wc", "wc-reduce", "wc-streaming"])
def test_word_count(mrhost, lines, name):
    reducer = ("--reducer", example(name)) if name == "wc-streaming" else ()
    _, output = spill(mrhost, "--mapper", example(name), *reducer, "--input", "in")
    counts = Counter(word for line in lines for word in words(line))
    assert output == [b"%s\t%d" % pair for pair in sorted(counts.items())]


@pytest.mark.parametrize("pattern", ["", "h", "abc", "a b", "hgfed", "a" + " " * 70 + "b"])
def test_grep(mrhost, lines, pattern):
    outcome = mrhost.run("--mapper", example("grep"), "--input", "in", "-D", f"pattern={pattern}")
    expected = [line for line in lines if pattern.encode() in line]
    assert expected
    assert outcome.stdout.split(b"\n")[:-1] == expected


def test_dedup(mrhost, lines):
    mrhost.write("in/again.txt", b"\r\n".join(lines[::3]))
    _, output = spill(mrhost, "--mapper", example("dedup"), "--input", "in")
    assert output == sorted(set(lines))


@pytest.mark.usefixtures("lines")
def test_inverted_index(mrhost, texts):
    _, output = spill(mrhost, "--mapper", example("inverted-index"), "--input", "in")
    index = defaultdict(list)
    for path, content in texts.items():
        for word in set(words(b" ".join(content))):
            index[word].append(path.encode())
    assert output == [word + b"\t" + b",".join(paths) for word, paths in sorted(index.items())]


def test_visits(mrhost):
    rng = random.Random(2)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 330, -480)]
    log, malformed = [], []
    with open(mrhost.folder / "requests.csv", "w") as requests:
        # Distinct times, so that each visit has one landing page. One user outgrows a batch.
        for time in rng.sample(range(1_709_000_000, 1_709_400_000), 80_000):
            address, page = f"10.0.0.{rng.randrange(200)}", f"/page/{rng.randrange(1000)}"
            user = rng.choice(["-", "robot", f"user{rng.randrange(300)}"])
            stamp = datetime.fromtimestamp(time, rng.choice(zones)).strftime("%d/%b/%Y:%H:%M:%S %z")
            line = f'{address} - {user} [{stamp}] "GET {page} HTTP/1.1" 200 512'
            if rng.random() < 0.01:
                line = line[: rng.randrange(1, line.rindex('"'))]
                malformed.append(line)
            else:
                requests.write(f"{address if user == '-' else user},{time},{page}\n")
            log.append(line)
    mrhost.write("access.log", "\n".join(log))

    counters, output = spill(
        mrhost, "--mapper", example("visits"), "--input", "access.log", "--reducers", 3
    )

    query = """
        with marked as (
            select *,
                coalesce(at_ - lag(at_) over (partition by who order by at_) > 1800, true) as opens
            from read_csv(?, header = false, names = ['who', 'at_', 'page'])
        ), numbered as (
            select *, sum(opens::int) over (partition by who order by at_) as visit from marked
        )
        select concat_ws(chr(9), who, min(at_), max(at_) - min(at_), count(*), arg_min(page, at_))
        from numbered group by who, visit
    """
    expected = duckdb.execute(query, [requests.name]).fetchall()
    assert sorted(output) == sorted(row.encode() for (row,) in expected)
    set_aside = "".join(
        path.read_text() for path in sorted(mrhost.folder.glob("out/malformed-m-*"))
    )
    assert set_aside.splitlines() == malformed
    assert counters["visits"] == {"malformed": len(malformed)}


def test_join(mrhost):
    job = job_file(mrhost, "join", "join")
    shop = mrhost.folder / "examples/data/shop"
    shop.mkdir(parents=True)
    database = duckdb.connect()
    # Customer 7 has a third of the orders, and those from 5000 on do not exist.
    database.execute("""
        create table customers as
            select i as id, 'Zoë "' || i || '", Ltd' as name, 'C' || i % 40 as country
            from range(5000) t(i);
        create table orders as
            select i as id, if(i % 3 = 0, 7, i * 7919 % 5200) as customer,
                   (i * 31 % 99999 / 100)::decimal(9, 2) as amount
            from range(100000) t(i);
    """)
    for table in ("customers", "orders"):
        database.table(table).write_csv(str(shop / f"{table}.csv"))

    counters, output = spill(mrhost, "--job", job, "--reducers", 2)

    expected = database.execute("""
        select concat_ws(chr(9), orders.id, name, country, amount)
        from orders join customers on customer = customers.id
    """).fetchall()
    assert sorted(output) == sorted(row.encode() for (row,) in expected)
    assert counters["join"] == {"orders without a customer": 100_000 - len(expected)}


def test_tf_idf(mrhost):
    job = job_file(mrhost, "tf-idf", "tf-idf-count", "tf-idf-score", "tf-idf-top")
    rng = random.Random(3)
    counts = {}
    for name in (f"{n:02}.txt" for n in range(30)):
        terms = [f"w{int(rng.paretovariate(0.15)) % 100_000}" for _ in range(8000)]
        counts[name] = Counter(terms)
        dressed = (rng.choice([str, str.upper])(t) + rng.choice([" ", ", ", ".\n"]) for t in terms)
        mrhost.write(f"examples/data/text/{name}", "".join(dressed))

    _, output = spill(mrhost, "--job", job)

    files = Counter(term for terms in counts.values() for term in terms)
    expected = []
    for name, terms in counts.items():
        scores = {t: n / 8000 * math.log(len(counts) / files[t]) for t, n in terms.items()}
        best = sorted(scores, key=lambda term: (-scores[term], term))[:3]
        expected += [(name, term, pytest.approx(scores[term], rel=1e-12)) for term in best]
    rows = (line.decode().split("\t") for line in output)
    assert [(path.split("/")[-1], term, float(score)) for path, term, score in rows] == expected


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("wc", "market\t3"),
        ("wc-reduce", "market\t3"),
        ("wc-streaming", "market\t3"),
        ("grep", "The best apples go to the market in wooden boxes."),
        ("dedup", "Mind the gap."),
        ("inverted-index", "boxes\texamples/data/text/railway.txt"),
        ("visits", "ada\t1767657330\t640\t2\t/docs/install"),
        ("fasta", "gene2\t36\t0.8888888888888888"),
        ("join", "1001\tLindqvist, Bo\tSE\t19.90"),
        ("tf-idf", "railway.txt\ttrain\t"),
    ],
)
def test_the_readmes_commands_work_on_the_sample_data(mrhost, name, line):
    shutil.copytree(EXAMPLES, mrhost.folder / "examples")
    (mrhost.folder / "target").symlink_to(ROOT / "target")
    commands = re.search(r"```sh\n(.*?)```", (EXAMPLES / name / "README.md").read_text(), re.S)[1]
    script = 'binary=$1; mrhost() { "$binary" "$@"; }\n' + commands.replace("scripts/", ": ")
    assert line in mrhost(wrapper=("bash", "-ec", script, "bash")).stdout.decode()


def test_a_wrong_input_type_names_both_types(mrhost):
    mrhost.write("in.txt", "key\tvalue\n")
    args = ("--mapper", example("wc"), "--input", "in.txt", "--input-format", "key-value")
    assert "reads its key as integer, but was given text" in mrhost.run(*args, code=1).stderr


@pytest.mark.parametrize(
    ("name", "size"),
    [*(("in.fasta", size) for size in (61, 62, 63, 500, 1021, 4096, 10_000)), ("in.fasta.gz", 500)],
)
def test_fasta(mrhost, name, size):
    rng = random.Random(14)
    lengths = rng.choices([0, 1, 59, 60, 61, 3000], weights=[3, 3, 3, 3, 3, 1], k=80)
    genes = ["".join(rng.choices("ACGTacgtN", k=length)) for length in lengths]
    lines = []
    for number, gene in enumerate(genes):
        lines += [
            f">gene{number} > made up",
            *(gene[at : at + 60] for at in range(0, len(gene), 60)),
        ]
    content = "".join(line + rng.choice(["\n", "\r\n"]) for line in lines).encode()
    mrhost.write(name, gzip.compress(content) if name.endswith(".gz") else content)
    flags = ("--input", name, "--max-split-size", size, "--output", "out")
    mrhost.run("--mapper", example("fasta"), *flags)
    output = parts(mrhost.folder / "out")
    assert len(output) == 1 if name.endswith(".gz") else len(output) >= len(content) // size > 1
    rows = [line.split("\t") for line in b"".join(output.values()).decode().splitlines()]
    assert [(a, int(b), None if c == "\\N" else float(c)) for a, b, c in rows] == [
        (f"gene{number}", len(gene), len(re.findall("[GCgc]", gene)) / len(gene) if gene else None)
        for number, gene in enumerate(genes)
    ]
