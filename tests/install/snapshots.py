"""Copies of the work tree, to install from."""

import shutil
import uuid

from support import ROOT, TOOLS
from toolchains import call

# Cargo names its intermediate files after the source's path, so a fixed one stops them piling up.
SOURCES = TOOLS / "install-test"


def snapshot(name):
    """A repository whose one commit is the work tree as it stands."""
    repository = SOURCES / name
    shutil.rmtree(repository, ignore_errors=True)
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for path in filter(None, listed.split("\0")):
        if (ROOT / path).exists():
            (repository / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, repository / path, follow_symlinks=False)
    # Cargo takes a git checkout, or a crate with its one old date, for unchanged since the last
    # run. A new, unused feature makes it compile again, under the same file names.
    for path in [repository / "host/Cargo.toml", *repository.glob("host/crates/*/Cargo.toml")]:
        path.write_text(f"{path.read_text()}\n[features]\nrun-{uuid.uuid4()} = []\n")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call("git", "init", cwd=repository)
    call("git", "add", "--all", cwd=repository)
    call("git", *author, "commit", "--no-gpg-sign", "--message", "Snapshot", cwd=repository)
    return repository
