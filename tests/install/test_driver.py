"""The manual's example of `mrhost.run`, from an installed wheel: as a script and in Jupyter."""

import json
import re
import sys
import sysconfig

import pyarrow
import pyarrow.parquet
import pytest
from jupyter_client.manager import start_new_kernel
from toolchains import call, code_in, environment

EXAMPLE = next(block for block in code_in("python.md", "python") if "mrhost.run(Spending" in block)
SPENDING = "[('ada', 500), ('bo', 0)]"
# The wheel's environment is bare, and borrows Polars and the kernel from that of the tests.
LIBRARIES = {"PYTHONPATH": sysconfig.get_path("purelib")}


@pytest.fixture(autouse=True)
def tables(tmp_path):
    (tmp_path / "orders.csv").write_text("id,customer\n1,ada\n2,bo\n")
    items = pyarrow.table({"order_id": [1, 1], "cents": [200, 300]})
    pyarrow.parquet.write_table(items, tmp_path / "items.parquet")


def test_the_example_runs_as_a_script_and_is_typed(programs, tmp_path):
    (tmp_path / "spending.py").write_text(EXAMPLE + "print(frame.rows())\n")
    env = {**LIBRARIES, "PATH": str(tmp_path)}
    printed = call(programs / "python", "spending.py", cwd=tmp_path, env=env)
    assert printed.splitlines()[-1] == SPENDING
    (tmp_path / "use.py").write_text("import mrhost\nreveal_type(list(mrhost.run('a', 'b')))\n")
    mypy = ["-m", "mypy", "--python-executable", programs / "python", "use.py"]
    assert "list[mrhost._row.Row]" in call(sys.executable, *mypy, cwd=tmp_path)


class Notebook:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def run(self, cell, on_output=lambda output: None):
        """Returns the cell's reply, and the contents of all that it displayed."""
        outputs = []

        def note(message):
            outputs.append(message["content"])
            on_output(message["content"])

        reply = self.client.execute_interactive(cell, output_hook=note, timeout=600)
        return reply["content"], outputs

    def shown(self, cell, kind="text/plain"):
        reply, outputs = self.run(cell)
        assert reply["status"] == "ok", reply
        return [output["data"][kind] for output in outputs if kind in output.get("data", ())]


@pytest.fixture
def notebook(programs, tmp_path, monkeypatch):
    command = [str(programs / "python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = tmp_path / "jupyter/kernels/wheel/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": command, "display_name": "wheel", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    env = {**environment(), **LIBRARIES, "IPYTHONDIR": str(tmp_path / "ipython")}
    manager, client = start_new_kernel(kernel_name="wheel", cwd=tmp_path, env=env)
    yield Notebook(manager, client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_example_runs_in_a_jupyter_kernel(notebook, tmp_path):
    assert any("<progress" in html for html in notebook.shown(EXAMPLE, "text/html"))
    assert notebook.shown("frame.rows()") == [SPENDING]

    # The job keeps the base that it was made from, and calls the helper that is defined now.
    notebook.run("%pwd\ndef share(n):\n    return 0\nclass Base(Job):\n    tag = '<b>'")
    notebook.run(
        "class Shares(Base):\n    def map(self, _, row):\n        yield self.tag, share(row.cents)"
    )
    notebook.run("class Base(Job):\n    tag = 'new'\n\ndef share(n):\n    return 600 // n")
    preview = notebook.shown("mrhost.run(Shares, frame.head(1))", "text/html")[-1]
    assert "<td>&lt;b&gt;</td><td>1</td>" in preview

    reply, _ = notebook.run("mrhost.run(Shares, frame)")
    assert reply["ename"] == "JobError"
    lines = r'"Cell In\[4\]", line 3, in map.*"Cell In\[5\]", line 5, in share\s+return 600 // n'
    assert re.search(lines, reply["evalue"], re.DOTALL), reply["evalue"]

    def interrupt(output):
        if "spinning" in output.get("text", ""):
            notebook.manager.interrupt_kernel()

    notebook.run("def share(n):\n    print('spinning')\n    while True: pass")
    reply, _ = notebook.run("mrhost.run(Shares, frame, report='report.json')", interrupt)
    assert reply["ename"] == "KeyboardInterrupt"
    assert json.loads((tmp_path / "report.json").read_text())["status"] == "interrupted"
