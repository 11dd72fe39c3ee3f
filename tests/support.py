"""Runs the binary and reads what it leaves behind."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("MRHOST", ROOT / "target/release/mrhost"))
# Downloaded peers and toolchains, kept between runs.
TOOLS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "mrhost-dev"
# For the pass of `scripts/test --long` that gives every job --jail.
IS_JAILED = "MRHOST_TEST_JAIL" in os.environ


def example(name):
    """The path of a component that scripts/build-examples made."""
    path = ROOT / "target/examples" / f"{name}.wasm"
    assert path.exists(), f"{path} is missing: run scripts/build-examples"
    return path


def parts(folder):
    """The bytes of each part file in an output folder, by name."""
    return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("part-*"))}


@dataclass
class Outcome:
    code: int
    stdout: bytes
    stderr: str


@dataclass
class Mrhost:
    folder: Path
    cache_dir: Path

    def write(self, name, content):
        """Makes a file in the test's folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *args, env=None, wrapper=(), **popen):
        """Starts the binary, after the words of `wrapper` if any, and does not wait."""
        streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if IS_JAILED and args[:1] == ("run",):
            args = ("run", "--jail", *args[1:])
        caches = {"MRHOST_CACHE_DIR": str(self.cache_dir), "XDG_CACHE_HOME": str(TOOLS)}
        return subprocess.Popen(
            [str(word) for word in (*wrapper, BINARY, *args)],
            cwd=self.folder,
            env={**os.environ, **caches, **(env or {})},
            **{**streams, **popen},
        )

    def __call__(self, *args, code=0, stdin=b"", timeout=300, **start):
        """Runs the binary and checks its exit code, unless `code` is None."""
        with self.start(*args, **start) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            finally:
                process.kill()
        outcome = Outcome(process.returncode, stdout, stderr.decode())
        assert "mrhost panicked" not in outcome.stderr, outcome.stderr
        assert code is None or outcome.code == code, outcome.stderr
        return outcome

    def run(self, *args, **options):
        """`mrhost run`."""
        return self("run", *args, **options)

    def report(self, *args, **options):
        """`mrhost run`, giving its JSON report."""
        self.run(*args, "--report", "report.json", **options)
        return json.loads((self.folder / "report.json").read_text())
