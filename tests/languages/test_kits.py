"""The test kits of JavaScript and C, against the binary. Rust's are in jobs/rust-steps."""

import random
import shutil
from pathlib import Path

from support import BINARY
from toolchains import call

JOBS = Path(__file__).parent / "jobs"


def test_a_javascript_test_runs_whole_jobs_in_the_binary(mrhost, driving):
    mrhost("new", "project", "--lang", "js")
    mrhost.write("project/side.txt", "1")
    for source in *JOBS.glob("js-steps/*.js"), JOBS / "steps-output.txt":
        shutil.copy(source, "project")
    assert "pass 4" in call("npm", "test", cwd="project")


PRINTING_JOB = r"""
#include <stdio.h>
#include "mrhost.h"

static void map(mr_row key, mr_row value) {
    (void)key;
    mr_text line = mr_get_text(value, 0);
    char text[64];
    long long micros, units;
    snprintf(text, sizeof text, "%.*s", (int)line.length, line.data);
    sscanf(text, "%lld %lld", &micros, &units);
    mr_write(MR(mr_date_of((int32_t)(micros / 86400000000)), mr_timestamp_of(micros)),
             MR(mr_timestamptz_of(micros), mr_decimal_of(units, 4), mr_bool_of(units > 0),
                MR_IF(units % 2, (int64_t)units), mr_bytes_of(line.data, 2)));
}

const mr_job mrhost_job = {.mapper = {.map = map}};
"""
PRINTING_TEST = r"""
#include <stdio.h>
#include "testing.h"

int main(void) {
    static char cases[1 << 16];
    if (fread(cases, 1, sizeof cases - 1, fopen("cases.txt", "r"))) mr_test_text(cases);
    fputs(mr_test_map(), fopen("printed.txt", "w"));
}
"""


def test_the_c_kit_prints_values_as_the_host_does(mrhost):
    rng = random.Random(1)
    times = [-62_135_596_800_000_000, 253_402_300_799_999_999, -1, 0, 1000, 1_500_000]
    times += [rng.randrange(*times[:2]) // step * step for step in [1, 10**3, 10**6] * 50]
    units = [
        0,
        -1,
        2**63 - 1,
        *(rng.randrange(-(2**63), 2**63) >> rng.randrange(64) for _ in times),
    ]
    mrhost("new", "p", "--lang", "c")
    mrhost.write("p/job.c", PRINTING_JOB)
    mrhost.write("p/test.c", PRINTING_TEST)
    mrhost.write("p/cases.txt", "".join(f"{a} {b}\n" for a, b in zip(times, units, strict=False)))
    call("make", "test", cwd=mrhost.folder / "p")
    call(BINARY, "build", "p", cwd=mrhost.folder)
    printed = mrhost.run("--mapper", "p/p.wasm", "--input", "p/cases.txt", "--reducers", "0").stdout
    assert printed.count(b"\n") == len(times)
    assert (mrhost.folder / "p/printed.txt").read_bytes() == printed
