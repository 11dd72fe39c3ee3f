"""Guests that misbehave. The worst that may happen is a failed job with a clear message."""

import pytest
from e2e.checks import MAP_ONLY, assert_harmless, error, peak_mebibytes, printed, source
from guests import wat
from guests.probes import probe

IMPATIENT = ("--task-timeout", "300ms")
SMALL = ("--guest-memory", "16M")
# Enough repeated keys that the host has reason to run a combiner.
REPEATS = [f"k{number % 3}|1" for number in range(30)]
PLACES = """driver mapper.setup map mapper.cleanup combiner.setup combine combiner.cleanup
    partitioner.setup partition reducer.setup reduce reducer.cleanup""".split()  # noqa: SIM905


def in_every_role(mrhost, act, at):
    return [*probe(act=act, at=at, value="int"), *source(mrhost, REPEATS), "--reducers", 2]


def module(mrhost, binary):
    return ["--mapper", mrhost.write("guest.wasm", bytes(binary)), *source(mrhost)]


@pytest.mark.parametrize("at", PLACES)
def test_spinning_anywhere_meets_the_timeout(mrhost, at):
    assert "--task-timeout" in error(mrhost, *in_every_role(mrhost, "spin", at), *IMPATIENT)


@pytest.mark.parametrize("at", PLACES)
@pytest.mark.parametrize("act", ["fail", "panic"])
def test_failing_anywhere_names_the_role_and_the_cause(mrhost, act, at):
    message = error(mrhost, *in_every_role(mrhost, act, at))
    assert at.partition(".")[0] in message.splitlines()[0]
    assert "on purpose" in message


@pytest.mark.parametrize("call", ["status", "counter", "empty-writes", "sleep", "randomness"])
def test_calling_the_host_is_not_progress(mrhost, call):
    job = [*probe(act=f"spin-on-{call}"), *source(mrhost)]
    assert "--task-timeout" in error(mrhost, *job, *IMPATIENT)


def test_asking_for_values_that_have_ended_is_not_progress(mrhost):
    job = [*probe(act="spin-on-more-items", at="reduce"), *source(mrhost)]
    assert "--task-timeout" in error(mrhost, *job, *IMPATIENT)


def test_an_endless_trickle_outlives_the_task_timeout_but_not_the_jobs(mrhost):
    job = [*probe(act="trickle"), *source(mrhost), *IMPATIENT]
    assert "--timeout" in error(mrhost, *job, "--timeout", "1s")


@pytest.mark.parametrize("place", ["start", "realloc", "map", "after_map"])
def test_spinning_outside_the_contracts_functions(mrhost, place):
    guest = module(mrhost, wat.mapper(**{place: wat.SPIN}))
    assert "--task-timeout" in error(mrhost, *guest, *IMPATIENT)


def test_the_text_guest_is_harmless_until_changed(mrhost):
    assert printed(mrhost, *module(mrhost, wat.mapper())) == []


@pytest.mark.parametrize(
    ("act", "arg", "flags", "named"),
    [
        ("hoard-memory", "", SMALL, "--guest-memory"),
        ("allocate", 600 << 20, (), "--guest-memory"),
        ("hoard-handles", "", (), "handle"),
        ("random-bytes", 1 << 31, (), "random"),
        ("recurse", "", (), "stack"),
        ("trap", "", (), "unreachable"),
        ("exit", 0, (), "exit"),
        ("exit", 3, (), "exit"),
        ("big-record", 2 << 20, ("--max-record-size", "1M"), "--max-record-size"),
        ("flood-output", "", ("--max-output", "8M"), "--max-output"),
        ("flood-output", "", ("--max-output", "8M", *MAP_ONLY), "--max-output"),
        ("flood-named-output", "", ("--max-output", "8M"), "--max-output"),
        ("flood-log", "", ("--max-output", "8M", "--max-log", "1K"), "--max-output"),
        ("flood-counters", "", (), "--max-counters"),
        ("flood-output-names", "", (), "--max-named-outputs"),
        ("long-counter", 1 << 20, (), "counter"),
        ("overflow-counter", "", (), "overflow"),
        ("count", "mrhost", (), "mrhost"),
        ("trace-nonsense", "", (), "on purpose"),
    ],
    ids=str,
)
def test_an_act_ends_with_a_message_that_names_the_limit(mrhost, act, arg, flags, named):
    message = error(mrhost, *probe(act=act, arg=arg), *source(mrhost), *flags)
    assert named in message
    assert len(message) < 20_000


@pytest.mark.parametrize("at", ["combine", "reduce"])
def test_a_flood_after_the_map_meets_the_same_limit(mrhost, at):
    job = [*probe(act="flood-output", at=at), *source(mrhost, "aaabbb")]
    assert "--max-output" in error(mrhost, *job, "--max-output", "8M")


@pytest.mark.parametrize(
    "flaw",
    [
        "end-past-data",
        "end-at-maximum",
        "ends-decrease",
        "too-few-ends",
        "too-many-ends",
        "too-few-numbers",
        "uneven-columns",
        "countless-columns",
    ],
)
def test_a_malformed_batch_is_refused(mrhost, flaw):
    assert "batch" in error(mrhost, *probe(act="malformed", arg=flaw), *source(mrhost))


def test_billions_of_empty_records_are_not_free(mrhost):
    job = [*probe(act="malformed", arg="countless-empty-records", key="none"), *source(mrhost)]
    message = error(mrhost, *job, "--max-output", "8M")
    assert "--max-output" in message or "batch" in message


def test_a_partition_out_of_range_is_refused(mrhost):
    job = [*probe("partitioner", partition="out-of-range"), *source(mrhost), "--reducers", 3]
    message = error(mrhost, *job)
    assert "partitioner" in message
    assert "42" in message


def test_too_few_partition_numbers_are_refused(mrhost):
    job = [*probe("partitioner", partition="too-few"), *source(mrhost), "--reducers", 3]
    assert "partitioner" in error(mrhost, *job)


@pytest.mark.parametrize("at", ["map", "combine", "partition", "reduce"])
def test_blaming_a_record_that_does_not_exist(mrhost, at):
    job = in_every_role(mrhost, "fail", at)
    assert at in error(mrhost, *job, "-D", f"blame={2**32 - 1}")


@pytest.mark.parametrize(
    ("act", "at", "role"),
    [
        ("say", "driver", "driver"),
        ("say", "partition", "partitioner"),
        ("write-named", "driver", "driver"),
        ("write-named", "partition", "partitioner"),
        ("write-named", "combine", "combiner"),
    ],
)
def test_a_role_cannot_write_where_it_has_no_output(mrhost, act, at, role):
    assert role in error(mrhost, *in_every_role(mrhost, act, at), "-D", "arg=aside")


@pytest.mark.parametrize("name", ["../escaped", "a/b", "", ".", "part", "_SUCCESS", "x" * 65])
def test_an_output_name_cannot_leave_the_folder(mrhost, name):
    assert "name" in error(mrhost, *probe(act="write-named", arg=name), *source(mrhost))
    assert [path.name for path in mrhost.folder.iterdir()] == ["in.txt"]


def test_long_guest_text_is_cut(mrhost):
    failed = mrhost.report(*probe(act="fail-at-length", arg=8 << 20), *source(mrhost), code=1)
    assert "xxx" in failed["failure"]["cause"]
    busy = mrhost.report(*probe(act="long-status", arg=8 << 20), *source(mrhost))
    assert len(str(failed)) + len(str(busy)) < 200_000


GROW = "(drop (memory.grow {} (i32.const 150)))"
TOO_MUCH = {
    "one-large-memory": dict(core="(memory 65536)"),
    "memories-that-each-fit": dict(core="(memory 100)" * 3),
    "memories-that-grow": dict(
        core="(memory $a 0) (memory $b 0)",
        map=GROW.format("$a")
        + "(if (i32.lt_s (memory.grow $b (i32.const 150)) (i32.const 0)) (then unreachable))",
    ),
    "tables-that-each-fit": dict(core="(table 1000000 funcref)" * 3),
    "a-table-that-grows": dict(
        core="(table $table 0 funcref)",
        map=wat.forever(
            "(if (i32.lt_s (table.grow $table (ref.null func) (i32.const 100000)) (i32.const 0))"
            "(then unreachable))"
        ),
    ),
}


def test_a_huge_table_is_refused_before_it_is_made(mrhost):
    huge = module(mrhost, wat.mapper(core="(table 9000000 funcref)"))
    assert "limit of 1048576" in error(mrhost, *huge)


@pytest.mark.parametrize("name", TOO_MUCH)
def test_memories_and_tables_share_one_limit(mrhost, name):
    assert "--guest-memory" in error(mrhost, *module(mrhost, wat.mapper(**TOO_MUCH[name])), *SMALL)


def test_thousands_of_empty_memories_are_refused(mrhost):
    many = f"(core module $many {'(memory 0)' * 90})" + "(core instance (instantiate $many))" * 90
    assert "memor" in error(mrhost, *module(mrhost, wat.mapper(outer=many)))


BROKEN_ABI = {
    "allocation-out-of-bounds": dict(realloc="(return (i32.const -8))"),
    "result-out-of-bounds": dict(map="(return (i32.const -8))"),
    "result-of-no-case": dict(map=wat.store(wat.RESULT, 7)),
    "message-out-of-bounds": dict(map=wat.store(wat.RESULT, 1, 0, 64, 0x7FFFFFFF)),
    "message-not-utf8": dict(map=wat.store(wat.RESULT, 1, 0, 64, 4) + wat.store(64, -1)),
    "load-out-of-bounds": dict(map="(drop (i32.load (i32.const -4)))"),
    "trap-in-start": dict(start="unreachable"),
    "recursion-in-start": dict(start="(call $start)"),
}


@pytest.mark.parametrize("name", BROKEN_ABI)
def test_breaking_the_calling_convention_fails_the_mapper(mrhost, name):
    assert "mapper" in error(mrhost, *module(mrhost, wat.mapper(**BROKEN_ABI[name])))


@pytest.mark.parametrize(
    ("place", "code"),
    [("log", 0), ("counter", None), ("failure", 1), ("panic", 1), ("output-name", 1)],
)
def test_terminal_escapes_are_shown_not_obeyed(mrhost, place, code):
    job = [*probe(act=f"escapes-in-{place}"), *source(mrhost), "--output", "out"]
    stderr = mrhost.run(*job, code=code).stderr
    assert "before" in stderr
    assert_harmless(stderr)


def test_terminal_escapes_in_a_function_name(mrhost):
    function = '(func $bad (@name "before\\1b[2J") unreachable)'
    message = error(mrhost, *module(mrhost, wat.mapper(core=function, map="(call $bad)")))
    assert "before" in message
    assert_harmless(message)


def test_terminal_escapes_in_a_record(mrhost):
    message = error(mrhost, *probe(act="fail"), *source(mrhost, ["before\x1b[2J\u202e"]))
    assert "before" in message
    assert_harmless(message)


@pytest.mark.parametrize(
    ("act", "flags"),
    [
        ("flood-output", ()),
        ("flood-output", MAP_ONLY),
        ("flood-named-output", ("--output", "out")),
        ("flood-log", ()),
        ("hoard-handles", ()),
    ],
    ids=str,
)
def test_the_hosts_memory_stays_bounded(mrhost, act, flags):
    mrhost.run(*probe(), *source(mrhost))  # Compiles, which has a limit of its own.
    job = [*probe(act=act), *source(mrhost), *flags, "--memory", "16M", "--max-output", "200M"]
    assert peak_mebibytes(mrhost, *job, "--threads", 2, code=1) < 100
