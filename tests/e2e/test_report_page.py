"""`--report run.html`."""

from html.parser import HTMLParser

import pytest
from e2e.checks import assert_harmless, source
from guests.probes import probe

MARKUP = "\"'><script>alert(1)</script><img src=x>&amp;"


class Page(HTMLParser):
    """Fails on anything that could load or run something."""

    def __init__(self, path):
        super().__init__()
        self.text, self.titles = "", []
        html = path.read_text()
        assert_harmless(html)
        assert "url(" not in html
        assert "@import" not in html
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        assert tag not in {"script", "img", "link", "iframe", "object", "a", "form"}
        names = {"lang", "charset", "http-equiv", "name", "content", "class", "style", "title"}
        assert set(dict(attrs)) <= names
        self.titles += [value for name, value in attrs if name == "title"]

    def handle_data(self, data):
        self.text += data + "\n"


def page(mrhost, *job, code=0):
    mrhost.run(*job, "--report", "run.html", code=code)
    return Page(mrhost.folder / "run.html")


def test_the_page_shows_tasks_phases_skew_and_counters(mrhost):
    job = [*probe(), *source(mrhost, ["a"] * 1500 + ["b"] * 500), "--reducers", 2]
    shown = page(mrhost, *job, "--report", "run.json")
    for fact in ["succeeded", "compile", "1.50 times", "1,500", "mapped", "2,000", "probe.wasm"]:
        assert fact in shown.text
    for task in ["map 0", "reduce 0", "reduce 1"]:
        assert any(task in title for title in shown.titles)
    assert (mrhost.folder / "run.json").read_text().startswith("{")


def test_a_counters_name_and_a_files_name_stay_text(mrhost):
    name = MARKUP.replace("/", "")
    mrhost.write(name, "a\n")
    shown = page(mrhost, *probe(act="count", arg=MARKUP), "--input", name)
    assert MARKUP in shown.text
    assert any(name in title for title in shown.titles)


def test_a_failures_record_stays_text(mrhost):
    shown = page(mrhost, *probe(act="escapes-in-failure"), *source(mrhost, [MARKUP]), code=1)
    assert "failed" in shown.text
    assert MARKUP in shown.text


@pytest.mark.parametrize("flags", [("--input", "absent"), ("--job", "absent")], ids=str)
def test_a_job_that_never_starts_replaces_the_last_page(mrhost, flags):
    page(mrhost, *source(mrhost))
    shown = page(mrhost, *flags, code=None)
    assert "absent" in shown.text
    assert "succeeded" not in shown.text


def test_a_pipeline_names_its_steps_and_says_which_were_reused(mrhost):
    mrhost.write("job.toml", '[[step]]\nname = "early"\n[[step]]\nname = "late"')
    job = ["--job", "job.toml", *source(mrhost), "--resume"]
    assert "reused" not in page(mrhost, *job).text
    shown = page(mrhost, *job)
    assert "early (reused)" in shown.text
    assert "late" in shown.text


def test_thousands_of_tasks_make_a_small_page(mrhost):
    job = [*source(mrhost, range(6000)), "--input-format", "n-line", "--reducers", 100]
    assert len(page(mrhost, *job).titles) < 3000


def test_a_report_that_cannot_be_written_is_refused_before_the_job(mrhost):
    refused = mrhost.run(*source(mrhost), "--report", "absent/run.html", code=2)
    assert "--report" in refused.stderr
    assert refused.stdout == b""


def test_a_report_may_live_in_the_output(mrhost):
    for _ in range(2):
        mrhost.run(*source(mrhost), "--output", "out", "--overwrite", "--report", "out/_run.html")
        assert "succeeded" in Page(mrhost.folder / "out/_run.html").text
