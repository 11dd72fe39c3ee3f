"""What is particular to JavaScript, in a real component."""

import pytest
from support import BINARY, Mrhost
from toolchains import call, environment, once, run_folder

JOB = """\
import { existsSync } from "node:fs";

import { Job, float } from "#mrhost";
import ms from "ms";

import { check } from "./lib/check.ts";

const { random } = Math;

export default class extends Job {
  defaults() {
    return { reducers: 0 };
  }

  map(offset: number, line: string): void {
    if (line === "random") this.write(null, float(random()));
    else if (line === "print") console.log("x".repeat(20_000), { big: [1n, "é"] });
    else if (line === "flood") for (let n = 0; n < 5e4; n++) this.write(`${n}`.padEnd(200), n);
    else if (line === "recurse") this.map(offset, line);
    else if (line === "exists") this.write(null, `${existsSync("a")} ${existsSync("b")}`);
    else this.write(/\\p{L}/u.test(line) ? "timed" : "plain", check(ms(line)));
  }
}
"""
CHECK = """\
type Maybe = number | undefined;

export function check(number: Maybe): number {
  if (number === undefined) throw new RangeError("no number", { cause: new Error("inner") });
  return number;
}
"""


@pytest.fixture(scope="session")
def typescript_job(tmp_path_factory, cache_dir):
    def make(folder):
        project = Mrhost(folder / "a job's $folder", cache_dir)
        project.write("package.json", '{"type": "module"}')
        project.write("job.ts", JOB)
        project.write("lib/check.ts", CHECK)
        call("npm", "install", "--no-audit", "ms@2.1.3", cwd=project.folder)
        call(BINARY, "build", project.folder, "-o", "job.wasm", cwd=folder)

    return once(run_folder(tmp_path_factory) / "job-typescript", make) / "job.wasm"


@pytest.fixture
def run(mrhost, typescript_job):
    def run(lines, *flags, **options):
        mrhost.write("in/a", lines)
        return mrhost.run("--mapper", typescript_job, "--input", "in", *flags, **options)

    return run


def test_typescript_and_npm_packages_are_bundled(run):
    assert run("2s\n7\n").stdout == b"timed\t2000\nplain\t7\n"


def test_a_stack_shows_the_jobs_files_and_lines(run):
    error = run("1\nsoon\n", code=1).stderr
    assert "RangeError: no number" in error
    assert "at check (lib/check.ts:4:" in error
    assert "at map (job.ts:21:" in error
    assert "caused by: Error: inner" in error
    assert all(".ts:" in line for line in error.splitlines() if line.strip().startswith("at "))


def test_a_fraction_is_refused_even_as_the_first_value(run):
    error = run("1.5\n", code=1).stderr
    assert "cannot write 1.5 as an integer" in error
    assert "job.ts:21:" in error


def test_endless_recursion_names_its_record(run):
    assert "byte 2" in run("1\nrecurse\n", code=1).stderr


def test_random_follows_the_seed_and_differs_by_task(mrhost, run):
    mrhost.write("in/b", "random\n" * 500)
    first, again, other = (
        [float(n) for n in run("random\n" * 500, "--seed", seed).stdout.split()]
        for seed in (1, 1, 2)
    )
    assert first == again
    assert len({*first, *other}) == 2000
    assert {int(10 * number) for number in first} == set(range(10))


def test_all_that_is_printed_arrives(run):
    printed = run("print\n").stderr
    assert printed.count("x") >= 20_000
    assert '{ big: [1n, "é"] }' in printed


def test_only_side_files_exist(mrhost, run):
    mrhost.write("b", "")
    assert run("exists\n", "--file", "in/a").stdout == b"true false\n"


def test_one_record_may_write_more_than_fits_in_memory(run):
    assert run("flood\n", "--guest-memory", "8M").stdout.count(b"\n") == 50_000


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('import "left-pad"; export default 1;', "run `npm install`"),
        ('import "node:http"; export default 1;', "a job has only node:fs"),
        ("export default class {", "job.js:1"),
        ("export class Mine {}", "job.js must export default"),
        ("export default class {}", "a class that extends Job"),
        ('\nthrow new Error("early");\nexport default 1;', "job.js:2:"),
    ],
)
def test_a_mistake_fails_the_build(mrhost, source, message):
    mrhost.write("package.json", '{"type": "module"}')
    mrhost.write("job.js", source)
    assert message in mrhost("build", code=1, env=environment()).stderr
    assert not list(mrhost.folder.glob("*.wasm"))
