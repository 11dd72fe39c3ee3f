"""With the companion wheel, a first pandas job needs no network and builds no package."""

import subprocess
import sys
import venv

from support import BINARY, ROOT
from toolchains import call, run_folder

JOB = """\
import sys
import pandas as pd
print(pd.read_csv(sys.stdin).cents.sum() * 119 // 100)
"""


def test_a_first_pandas_job_downloads_nothing(tmp_path, tmp_path_factory):
    # The tests of the languages compile the same code, and sharing it saves minutes.
    compiled = {"MRHOST_CACHE_DIR": str(run_folder(tmp_path_factory) / "languages-cache")}
    env = {"MRHOST_BINARY": str(BINARY), **compiled}
    call(ROOT / "scripts/build-wheel", "--packages", "wheels", cwd=tmp_path, env=env)
    venv.create(tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    call(*pip, "install", "--no-deps", *(tmp_path / "wheels").iterdir(), cwd=tmp_path)

    (tmp_path / "job.py").write_text(JOB)
    # The environment has no pip of its own, so no tool could be downloaded either.
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PIP_NO_INDEX": "1", **compiled}
    command = [tmp_path / "venv/bin/mrhost", "run", "--mapper", "job.py", "--input", "-"]
    rows = b"cents\n2000000000\n2000000000\n"
    ran = subprocess.run(command, input=rows, cwd=tmp_path, env=env, capture_output=True)
    assert ran.stdout == b"4760000000\t\n", ran.stderr.decode()
    assert b"downloading" not in ran.stderr and b"compiling" not in ran.stderr
