"""docs/flags.md and the help say what the binary does."""

import re

import pytest
from support import ROOT


def flags_in(shown):
    return set(re.findall(r"^(?:  -\w, | {6})(--[\w-]+)", shown.stdout.decode(), re.M))


def test_the_page_of_flags_is_up_to_date(mrhost):
    page = (ROOT / "docs/flags.md").read_text()
    assert page == mrhost("flag-reference").stdout.decode(), "run scripts/write-reference"
    offered = flags_in(mrhost.run("--help"))
    listed = set(re.findall(r"^\| `(--[\w-]+)", page, re.M))
    assert offered == listed | {"--help", "--quiet"}


@pytest.mark.parametrize(
    ("command", "own"), [("run", set()), ("submit", {"--server", "--detach", "--name"})]
)
def test_the_short_help_has_a_dozen_flags_and_the_long_one_the_rest(mrhost, command, own):
    short, whole = mrhost(command, "-h"), mrhost(command, "--help")
    common = flags_in(short) - own - {"--help", "--quiet"}
    assert len(common) == 12 and {"--output", "--where", "--define"} <= common
    assert flags_in(short) | own | {"--sort-by", "--append", "--timeout"} <= flags_in(whole)
    for shown in short, whole:
        assert f"Examples:\n  mrhost {command} job.py " in shown.stdout.decode()
    assert "\nSandbox:\n" in whole.stdout.decode()
