"""Compiles a folder of Java classes against Hadoop's jars, once for each version of them."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from support import TOOLS

QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def compiled(source_folder: Path, jars: Path) -> Path:
    """The folder of the compiled classes, which is named after their source."""
    sources = sorted(source_folder.glob("*.java"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = TOOLS / "hadoop-classes" / digest[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            built = Path(work, "classes")
            javac = ["javac", *(f"-J{flag}" for flag in QUICK_START), "-proc:none"]
            javac += ["-encoding", "UTF-8", "-cp", f"{jars}/*"]
            subprocess.run([*javac, "-d", built, *sources], check=True)
            try:
                built.rename(folder)
            except OSError:
                if not folder.exists():  # Else another process was first.
                    raise
    return folder
