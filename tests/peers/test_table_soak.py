"""Random appends, replacements and kills lose and double no row of a local table.

strace kills a job at a chosen system call, so a seed always gives the same kills.
"""

import itertools
import random
import shutil
import signal

import pytest
from e2e.daily import BY_DAY, DELTA, PARQUET, REPLACE, after, age_receipts, days, pairs

# Every change to a folder is one of these. The question mark passes over a name that is unknown.
CALLS = ["?rename,?renameat", "renameat2", "?link,linkat", "?unlink", "unlinkat", "fsync", "syncfs"]
FORMATS = pytest.mark.parametrize("kind", [PARQUET, DELTA], ids=["parquet", "delta"])


def change(mrhost, kind, rows, mode, new, call, number):
    """Writes `new` to a table of `rows`, again if that is killed. Returns whether it was."""
    table, expected = mrhost.folder / "t", after(rows, mode, new)
    flags = [*days(mrhost, *new), *kind, *BY_DAY, mode, "--threads", 1, "--temp-dir", "."]
    injection = ["-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={number}"]
    outcome = mrhost.run(*flags, code=None, wrapper=["strace", "-f", "-o", "log", *injection])
    context = f"{mode} {new} at {call} {number}: {outcome.stderr}"
    assert outcome.code in (0, -signal.SIGKILL), context
    if outcome.code:
        assert pairs(table, kind == DELTA) in (rows, expected), context
        age_receipts(table)
        mrhost.run(*flags)
    assert pairs(table) == expected, context
    return outcome.code != 0


@FORMATS
@pytest.mark.parametrize("steps", [25, pytest.param(600, marks=pytest.mark.long)])
def test_a_soak(mrhost, kind, steps):
    rng, ids, rows, kills = random.Random(steps), itertools.count(), [], 0
    for _ in range(steps):
        mode = rng.choices(["--append", REPLACE, "--overwrite"], [10, 8, 1])[0]
        new = [(rng.randrange(6), next(ids)) for _ in range(rng.randint(1, 4))]
        call, number = rng.choice(CALLS), rng.choice([1, 1, 2, 3, 4])
        kills += change(mrhost, kind, rows, mode, new, call, number)
        rows = after(rows, mode, new)
    assert kills > steps / 4
    assert not list(mrhost.folder.glob("t/_mrhost*"))


@FORMATS
@pytest.mark.parametrize(
    ("old", "mode"),
    [
        ([(1, 1), (2, 2)], "--append"),
        pytest.param([(1, 1), (2, 2)], REPLACE, marks=pytest.mark.long),
        pytest.param([], "--append", marks=pytest.mark.long),
    ],
)
def test_a_kill_at_each_step(mrhost, kind, old, mode):
    kills = 0
    for call in CALLS:
        for number in itertools.count(1):
            shutil.rmtree(mrhost.folder / "t", ignore_errors=True)
            if old:
                mrhost.run(*days(mrhost, *old), *kind, *BY_DAY)
            if not change(mrhost, kind, old, mode, [(2, 3), (3, 4)], call, number):
                break
            kills += 1
    assert kills > 5
