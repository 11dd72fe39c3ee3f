"""Partitioning, folding, sorting and grouping, against answers worked out in Python."""

import random
from collections import defaultdict

import pytest
from e2e.checks import MAP_ONLY, error, part_lines, peak_mebibytes, printed, source
from guests.probes import defines, probe
from support import example

SPILLING = ("--memory", "1M", "--block-size", "256K")
KEY_VALUE = ("--input-format", "key-value")


@pytest.fixture(params=[(), SPILLING], ids=["in memory", "spilling"])
def budget(request):
    return request.param


def records(count, keys, seed=1):
    """Pairs of a key and a whole number, in no order."""
    rng = random.Random(seed)
    return [(f"key-{rng.randrange(keys)}", rng.randrange(-(10**6), 10**6)) for _ in range(count)]


def piped(rows):
    return ["|".join(map(str, row)) for row in rows]


def tabbed(rows):
    return ["\t".join(map(str, row)) for row in rows]


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return sorted(groups.items())


def listed(groups):
    """What the probe's reducer prints."""
    return [f"{key}: {','.join(map(str, values))}" for key, values in groups]


def test_hadoops_hash_places_the_keys(mrhost):
    files = part_lines(mrhost, *probe(), *source(mrhost, "abcde"), "--reducers", 3)
    assert files == [["b", "e"], ["c"], ["a", "d"]]


def test_values_arrive_in_input_order(mrhost, budget):
    pairs = records(80_000, 500)
    job = [*probe("reducer", value="int"), *source(mrhost, piped(pairs)), *budget]
    assert printed(mrhost, *job) == listed(grouped(pairs))
    spilled = mrhost.report(*job)["counters"]["mrhost"].get("SPILLED_RECORDS", 0)
    assert (spilled > 0) == (budget == SPILLING)


def test_input_order_is_inputs_as_given_then_paths_by_byte(mrhost):
    for name in ["z", "dir/b", "dir/B", "dir/a"]:
        mrhost.write(name, f"k|{name}\n")
    job = [*probe("reducer", value="text"), "--input", "z", "--input", "dir"]
    assert printed(mrhost, *job) == ["k: z,dir/B,dir/a,dir/b"]


def test_tuples_sort_field_by_field(mrhost, budget):
    rng = random.Random(4)
    texts = ["", "a", "a\0", "a\1", "ab", "é", "x" * 30, "x" * 30 + "y"]
    rows = [
        (rng.choice(texts), rng.randrange(-99, 99), rng.randrange(-99, 99) / 4)
        for _ in range(60_000)
    ]
    job = [*probe(key="text,int,float"), *source(mrhost, piped(rows)), *budget]
    assert printed(mrhost, *job) == tabbed(sorted(rows))


@pytest.mark.parametrize(
    ("fold", "model"),
    [("sum", sum), ("min", min), ("max", max), ("first", lambda values: values[0])],
)
def test_folds(mrhost, budget, fold, model):
    pairs = records(80_000, 40_000)
    job = [*probe(value="int"), *source(mrhost, piped(pairs)), "--reducer", fold, *budget]
    assert printed(mrhost, *job) == tabbed((key, model(values)) for key, values in grouped(pairs))


@pytest.mark.parametrize(
    ("fold", "types", "lines", "expected"),
    [
        ("sum", "int,float", ["k|1|0.5", "k|2|0.25"], "k\t3\t0.75"),
        ("min", "text,int", ["k|b|1", "k|a|2"], "k\ta\t1"),
        ("max", "text,float", ["k|b|-1", "k|ab|-0.5"], "k\tb\t-0.5"),
        ("first", "none", ["k", "k"], "k"),
    ],
)
def test_folds_work_field_by_field(mrhost, fold, types, lines, expected):
    job = [*probe(value=types), *source(mrhost, lines), "--reducer", fold]
    assert printed(mrhost, *job) == [expected]


@pytest.mark.parametrize("block_size", ["64M", "30"])
def test_a_sum_that_overflows_is_an_error(mrhost, block_size):
    job = [*probe(value="int"), *source(mrhost, [f"big|{2**62}"] * 4), "--reducer", "sum"]
    message = error(mrhost, *job, "--block-size", block_size)
    assert "overflow" in message
    assert "big" in message


def test_a_sum_of_bytes_is_an_error(mrhost):
    message = error(mrhost, *probe(value="bytes"), *source(mrhost, ["k|ff"]), "--reducer", "sum")
    assert "sum" in message
    assert "bytes" in message


def test_a_float_sum_adds_from_left_to_right(mrhost, budget):
    rng = random.Random(5)
    pairs = [
        (rng.randrange(50), rng.uniform(-1, 1) * 10 ** rng.randrange(16)) for _ in range(80_000)
    ]
    totals = defaultdict(float)
    for key, value in pairs:
        totals[key] += value
    job = [*probe(key="int", value="float"), *source(mrhost, piped(pairs)), "--reducer", "sum"]
    rows = [line.split("\t") for line in printed(mrhost, *job, *budget)]
    assert {int(key): float(total) for key, total in rows} == totals


def test_a_guest_combiner_shrinks_the_shuffle_and_keeps_the_answer(mrhost, budget):
    pairs = records(80_000, 100)
    job = [*probe("combiner", value="int"), *source(mrhost, piped(pairs)), *budget]
    job += ["--combiner", example("probe"), "--reducer", "sum"]
    assert printed(mrhost, *job) == tabbed((key, sum(values)) for key, values in grouped(pairs))
    counters = mrhost.report(*job)["counters"]["mrhost"]
    assert counters["COMBINE_INPUT_RECORDS"] >= 80_000 > 10 * counters["COMBINE_OUTPUT_RECORDS"] > 0


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), ["a: 3"]),
        (("--combiner", "none"), ["a: 1,2"]),
        (("--combiner", "max"), ["a: 2"]),
        (("--reducer", "identity"), ["a\t1", "a\t2"]),
        (MAP_ONLY, ["a\t1", "a\t2"]),
    ],
    ids=str,
)
def test_flags_override_the_mappers_own_roles(mrhost, flags, expected):
    job = [*probe("combiner", "reducer", value="int"), *source(mrhost, ["a|1", "a|2"])]
    assert printed(mrhost, *job, *flags) == expected


def test_a_guest_partitioner_places_the_keys(mrhost):
    job = [*probe("partitioner"), *source(mrhost, ["a", "bb", "ccc", "dddd"]), "--reducers", 3]
    assert part_lines(mrhost, *job) == [["ccc"], ["a", "dddd"], ["bb"]]
    hashed = part_lines(mrhost, *probe(), "--input", "in.txt", "--reducers", 3)
    assert part_lines(mrhost, *job, "--partitioner", "hash") == hashed


def test_secondary_sort(mrhost, budget):
    rows = [(key, time % 50, index) for index, (key, time) in enumerate(records(60_000, 200))]
    job = [*probe("reducer", key="text,int", value="int"), *source(mrhost, piped(rows)), *budget]
    files = part_lines(mrhost, *job, "--sort-by", "1,2:desc", "--group-by", 1, "--reducers", 3)
    rows.sort(key=lambda row: -row[1])
    expected = listed(grouped((key, f"{key}|{time}={index}") for key, time, index in rows))
    assert all(files)
    assert sorted(line for lines in files for line in lines) == sorted(expected)


def test_partition_by_keeps_keys_together_without_grouping_them(mrhost):
    rows = [(user, day) for user in "abcdefgh" for day in range(5)]
    job = [*probe("reducer", key="text,int"), *source(mrhost, piped(rows)), "--partition-by", 1]
    files = part_lines(mrhost, *job, "--reducers", 3)
    assert sum(map(len, files)) == len(rows)
    assert sum(len({line[0] for line in lines}) for lines in files) == 8


def test_fields_of_a_text_key(mrhost):
    lines = ["b\t9|x", "a\t10|y", "a\t9|z", "a\t-1.5|w"]
    job = [*probe("reducer", value="text"), *source(mrhost, lines)]
    assert printed(mrhost, *job, "--sort-by", "1,2:num", "--group-by", 1) == [
        "a: a\t-1.5=w,a\t9=z,a\t10=y",
        "b: b\t9=x",
    ]


@pytest.mark.parametrize("flag", ["--sort-by", "--group-by", "--partition-by"])
def test_a_field_that_the_key_lacks_is_named(mrhost, flag):
    job = [*probe(key="text,int"), *source(mrhost, ["a|1"]), "--reducers", 2, flag, 3]
    outcome = mrhost.run(*job, code=None)
    assert outcome.code in (1, 2)
    assert flag in outcome.stderr


def test_sort_values(mrhost, budget):
    pairs = records(80_000, 50)
    job = [*probe("reducer", value="int"), *source(mrhost, piped(pairs)), "--sort-values"]
    assert printed(mrhost, *job, *budget) == listed(grouped(sorted(pairs)))


@pytest.mark.parametrize("shape", ["random", "sorted", "skewed"])
def test_total_order_is_sorted_across_files_and_balanced(mrhost, shape):
    rng = random.Random(6)
    power = 8 if shape == "skewed" else 1
    keys = [f"{rng.random() ** power:.40f}" for _ in range(40_000)]
    lines = [f"{key}\tv" for key in (sorted(keys) if shape == "sorted" else keys)]
    job = [*source(mrhost, lines), *KEY_VALUE, "--total-order", "--reducers", 4]
    job += ["--block-size", "256K"]
    files = part_lines(mrhost, *job, "--threads", 1)
    assert [line for part in files for line in part] == sorted(lines)
    assert all(7000 < len(part) < 13_000 for part in files)
    assert part_lines(mrhost, *job, "--threads", 4, "--memory", "1M") == files


@pytest.mark.parametrize(
    ("prefixes", "tail", "count", "flags"),
    [
        (["p" * 700], 0, 5000, []),
        (["p" * 700], 0, 5000, ["--reducer", "sum"]),
        (["p" * 700], 0, 5000, ["--sort-by", "1:desc"]),
        (["", "a" * 250, "b" * 700, "b" * 700 + "c" * 5000, "d" * 4090], 0, 3000, []),
        (["p" * 100_000], 0, 200, []),
        (["p" * 700], 50_000, 400, []),
    ],
    ids=["shared", "combined", "descending", "several", "very long", "long tails"],
)
def test_total_order_balances_keys_with_long_prefixes(mrhost, prefixes, tail, count, flags):
    rng = random.Random(7)
    lines = [f"{rng.choice(prefixes)}{rng.random():.15f}{'t' * tail}\t1" for _ in range(count)]
    job = [*source(mrhost, lines), *KEY_VALUE, "--total-order", "--reducers", 4, *flags]
    job += ["--block-size", "1M"]
    files = part_lines(mrhost, *job, "--threads", 1)
    assert all(0.2 < len(part) / count < 0.3 for part in files)
    assert [line for part in files for line in part] == sorted(lines, reverse="1:desc" in flags)
    assert part_lines(mrhost, *job, "--threads", 4, "--memory", "1M") == files


def test_the_sample_of_long_keys_takes_bounded_memory(mrhost):
    lines = (f"{'p' * 5000}{n * 7919 % 2000:04}{'t' * 60_000}\t" for n in range(2000))
    job = [*source(mrhost, lines), *KEY_VALUE, "--reducers", 4, "--memory", "8M", "--threads", 1]
    job += ["--output-format", "null"]
    hashed = peak_mebibytes(mrhost, *job, code=0)
    assert peak_mebibytes(mrhost, *job, "--total-order", code=0) < hashed + 40


def test_total_order_follows_the_sort_and_keeps_groups_whole(mrhost):
    rows = [(number % 100, number) for number in range(5000)]
    job = [*probe("reducer", key="int,int"), *source(mrhost, piped(rows)), "--total-order"]
    files = part_lines(mrhost, *job, "--sort-by", "1:desc,2", "--group-by", 1, "--reducers", 4)
    assert all(files)
    assert [int(line.split(":")[0]) for part in files for line in part] == list(range(99, -1, -1))


@pytest.mark.parametrize("lines", [[], ["only"] * 5])
def test_total_order_with_fewer_keys_than_reducers(mrhost, lines):
    files = part_lines(mrhost, *probe(), *source(mrhost, lines), "--total-order", "--reducers", 3)
    assert sorted(files) == [[], [], lines]


def test_one_keys_values_may_exceed_memory(mrhost):
    pairs = [("a", 0), *(("big", f"{number:030}") for number in range(100_000)), ("c", 0)]
    job = [*source(mrhost, piped(pairs)), *SPILLING]
    assert printed(mrhost, *probe("reducer", value="text"), *job) == listed(grouped(pairs))
    unread = printed(mrhost, *probe("reducer", value="text", reduce="first"), *job)
    assert unread == ["a: 0", f"big: {0:030}", "c: 0"]


def test_one_record_may_exceed_memory(mrhost):
    lines = ["b\t" + "x" * 3_000_000, "a\t1", "c" * 2_000_000 + "\t2"]
    assert printed(mrhost, *source(mrhost, lines), *KEY_VALUE, *SPILLING) == sorted(lines)


def test_many_spills_need_few_open_files_and_leave_none(mrhost):
    lines = [f"{key}\t{value:100}" for key, value in records(200_000, 10**9)]
    (mrhost.folder / "temp").mkdir()
    job = [*source(mrhost, lines), *KEY_VALUE, "--memory", "1M", "--block-size", "64K"]
    limited = ["bash", "-c", 'ulimit -n 200 && exec "$@"', "bash"]
    output = printed(mrhost, *job, "--temp-dir", "temp", "--threads", 2, wrapper=limited)
    assert output == sorted(lines, key=lambda line: line.split("\t")[0])
    assert list((mrhost.folder / "temp").iterdir()) == []


def test_a_driver_gives_defaults_that_flags_override(mrhost):
    defaults = defines({"driver.reducer": "sum", "driver.reducers": 2, "driver.sort-by": "1:desc"})
    job = [*probe(value="int"), *defaults, *source(mrhost, ["a|1", "b|1", "a|2", "c|1"])]
    assert part_lines(mrhost, *job) == [["c\t1", "a\t3"], ["b\t1"]]
    flags = ["--reducer", "max", "--reducers", 1, "--sort-by", 1]
    assert part_lines(mrhost, *job, *flags) == [["a\t2", "b\t1", "c\t1"]]


def test_another_reducer_replaces_the_drivers_fold(mrhost):
    job = [*probe("reducer", value="int"), "-D", "driver.reducer=sum", "-D", "driver.combiner=sum"]
    job += [*source(mrhost, ["a|1", "a|2"]), "--reducer", "identity"]
    assert printed(mrhost, *job) == ["a\t1", "a\t2"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("output", "elsewhere"),
        ("input", "in.txt"),
        ("file", "in.txt"),
        ("report", "elsewhere"),
        ("db", "sqlite://elsewhere"),
        ("guest-memory", "4G"),
        ("task-timeout", "1h"),
        ("mapper", "other.wasm"),
        ("reducer", "other.wasm"),
        ("combiner", "other.wasm"),
        ("partitioner", "other.wasm"),
        ("reducers", 1001),
        ("sort-by", "sideways"),
    ],
)
def test_a_driver_never_chooses_a_path_or_a_limit(mrhost, name, value):
    mrhost.write("other.wasm", example("probe").read_bytes())
    message = error(mrhost, *probe(), "-D", f"driver.{name}={value}", *source(mrhost))
    assert "driver" in message
    assert name in message
    assert not (mrhost.folder / "elsewhere").exists()


def test_merging_threads_that_wait_for_the_writer_do_not_block_each_other(mrhost):
    lines = [f"{number:04}\t{'v' * 20_000}" for number in range(1000)]
    job = [*source(mrhost, lines[::-1]), "--input-format", "key-value", "--memory", "2M"]
    assert printed(mrhost, *job, "--threads", 4, timeout=60) == lines


@pytest.mark.parametrize("reducers", [1, 3])
def test_texts_that_rank_alike_as_numbers_stay_apart_as_groups(mrhost, reducers):
    lines = ["7\t1", "pear\t2", "007\t3", "apple\t4", "7\t5", "10\t6"]
    job = [*source(mrhost, lines), *KEY_VALUE, "--reducer", "sum", "--reducers", reducers]
    found = printed(mrhost, *job, "--group-by", 1, "--sort-by", "1:num")
    expected = ["apple\t4", "pear\t2", "007\t3", "7\t6", "10\t6"]
    assert found == expected if reducers == 1 else sorted(found) == sorted(expected)


def test_sort_keys_that_dwarf_their_records_count_against_memory(mrhost):
    job = [*source(mrhost, [""] * 20_000), *KEY_VALUE, "--reducer", "first", "--reducers", 2]
    job += ["--group-by", 1, "--sort-by", ",".join(map(str, range(1, 257))), "--memory", "4M"]
    assert mrhost.report(*job)["counters"]["mrhost"]["SPILLED_RECORDS"] >= 20_000
