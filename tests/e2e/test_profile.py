"""--profile says where guests spent their time."""

import pytest
from e2e.checks import assert_harmless, error, printed, source
from e2e.profiles import read_profile, share
from guests import wat
from guests.probes import probe
from support import example

PROFILE = ["--profile", "profile.json"]
WORDS = [f"word{number % 50_000} and another" for number in range(100_000)]


def views(mrhost):
    return read_profile(mrhost.folder / "profile.json")


def counting(name, turns):
    """A function that counts down from `turns`."""
    return f"""(func {name} (local $left i32) (local.set $left (i32.const {turns}))
      (loop $again (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))"""


def test_time_goes_to_the_functions_that_took_it(mrhost):
    core = counting("$long", 300_000_000) + counting("$short", 30_000_000)
    mrhost.write("job.wasm", wat.mapper(core=core, map="(call $long) (call $short)"))
    mrhost.run("--mapper", "job.wasm", *source(mrhost, ["a"]), *PROFILE)
    mapper = views(mrhost)["mapper"]
    assert share(mapper, "long") > 0.6 and share(mapper, "short") > 0.01


@pytest.mark.parametrize(
    "job",
    [
        ["--mapper", example("wc-reduce")],
        ["--mapper", example("wc-streaming"), "--reducer", example("wc-streaming")],
    ],
    ids=["component", "streaming"],
)
def test_each_role_has_a_view_and_the_output_is_unchanged(mrhost, job):
    job = [*job, *source(mrhost, WORDS)]
    assert printed(mrhost, *job, *PROFILE) == printed(mrhost, *job)
    for role in ["mapper", "reducer"]:
        assert share(views(mrhost)[role], "::") > 0 and share(views(mrhost)[role], "_ZN") == 0


@pytest.mark.parametrize(
    ("at", "role"), [("map", "mapper"), ("combine", "combiner"), ("partition", "partitioner")]
)
def test_a_guest_that_is_stopped_still_has_its_profile(mrhost, at, role):
    job = [*probe(act="spin", at=at), *source(mrhost), "--reducers", 2, *PROFILE]
    error(mrhost, *job, "--task-timeout", "500ms")
    found = views(mrhost)
    assert next(iter(found)) == role and share(found[role], "probe::") > 0.9


def test_a_view_of_a_pipeline_names_its_step(mrhost):
    source(mrhost, WORDS)
    step = f'[[step]]\nname = "first"\nmapper = "{example("wc")}"\n'
    mrhost.write("job.toml", step + '[[step]]\nname = "second"\n')
    mrhost.run("--job", "job.toml", "--input", "in.txt", *PROFILE)
    assert set(views(mrhost)) - {"first: driver"} == {"first: mapper"}


def test_a_hostile_name_stays_short_and_harmless(mrhost):
    name = r"\1b[2J\"</script>\u{202e}" + "x" * 50_000
    core = counting(f'$spin (@name "{name}")', 100_000_000)
    mrhost.write("job.wasm", wat.mapper(core=core, map="(call $spin)"))
    mrhost.run("--mapper", "job.wasm", *source(mrhost, ["a"]), *PROFILE)
    names = {name for stack in views(mrhost)["mapper"] for name in stack}
    assert any('"</script>' in name for name in names) and max(map(len, names)) < 400
    assert_harmless("".join(names))


def test_a_deep_stack_keeps_its_innermost_frames(mrhost):
    descend = """(func $descend (param $n i32) (if (local.get $n)
      (then (call $descend (i32.sub (local.get $n) (i32.const 1)))) (else (call $bottom))))"""
    core = counting("$bottom", 100_000_000) + descend
    mrhost.write("job.wasm", wat.mapper(core=core, map="(call $descend (i32.const 2000))"))
    mrhost.run("--mapper", "job.wasm", *source(mrhost, ["a"]), *PROFILE)
    [(stack, _)] = views(mrhost)["mapper"].most_common(1)
    assert (stack[1], stack[-1], len(stack)) == ("[outer calls]", "bottom", 258)


def test_a_job_without_guests_says_that_its_profile_is_empty(mrhost):
    assert "profile is empty" in mrhost.run(*source(mrhost), *PROFILE).stderr
    assert views(mrhost) == {}


@pytest.mark.parametrize("path", ["in.txt", "absent/profile.json", "s3://bucket/profile.json"])
def test_a_path_that_cannot_take_it_is_refused_first(mrhost, path):
    assert "--profile" in error(mrhost, *source(mrhost, ["a"]), "--profile", path, code=2)
    assert (mrhost.folder / "in.txt").read_text() == "a\n"
