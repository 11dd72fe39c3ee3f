"""docs/flags.md says what the binary does."""

import re

from support import ROOT


def test_the_page_of_flags_is_up_to_date(mrhost):
    page = (ROOT / "docs/flags.md").read_text()
    assert page == mrhost("flag-reference").stdout.decode(), "run scripts/write-reference"
    offered = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", mrhost.run("-h").stdout.decode(), re.M))
    assert offered - set(re.findall(r"`(--[\w-]+)", page)) == {"--help", "--quiet"}
