"""After --overwrite, the output is as closed, or as shared, as it was."""

import os
import stat
import struct

import pytest
from e2e.checks import source
from server import wait_until

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
STRANGER = 4321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


def acl(user, permissions):
    """Linux's form of an ACL that is closed to all but the owner and `user`."""
    nobody = 0xFFFFFFFF
    entries = [(1, 7, nobody), (2, permissions, user), (4, 0, nobody), (16, permissions, nobody)]
    entries.append((32, 0, nobody))
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def access(path):
    status = path.stat()
    acls = {name: os.getxattr(path, name) for name in os.listxattr(path) if "acl" in name}
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acls


@pytest.fixture
def out(mrhost):
    mrhost.run(*source(mrhost), "--output", "work/out", umask=0o022)
    return mrhost.folder / "work/out"


def overwrite(mrhost, *flags, **options):
    job = [*source(mrhost, ["new"]), "--output", "work/out", "--overwrite"]
    return mrhost.run(*job, *flags, umask=0o022, **options)


@pytest.mark.parametrize("flags", [[], ["--jail"]])
@pytest.mark.parametrize("mode", [0o700, 0o2750, 0o1777])
def test_the_mode_stays(mrhost, out, mode, flags):
    out.chmod(mode)
    overwrite(mrhost, *flags)
    assert access(out)[0] == mode and (out / "part-r-00000").read_text() == "0\tnew\n"


def test_both_acls_stay_and_new_files_inherit_the_default(mrhost, out):
    os.setxattr(out, ACCESS, acl(STRANGER, 5))
    os.setxattr(out, DEFAULT, acl(STRANGER + 1, 4))
    before = access(out)
    overwrite(mrhost)
    (out / "by-hand").touch()
    assert access(out) == before
    assert access(out / "part-r-00000") == access(out / "_SUCCESS") == access(out / "by-hand")


def test_the_parents_default_acl_does_not_open_the_output(mrhost, out):
    out.chmod(0o750)
    os.setxattr(out.parent, DEFAULT, acl(STRANGER, 5))
    before = [access(out), access(out / "part-r-00000")]
    overwrite(mrhost)
    assert [access(out), access(out / "part-r-00000")] == before


def test_closed_files_stay_closed_under_any_name(mrhost, out):
    (out / "part-r-00000").chmod(0o600)
    overwrite(mrhost, "--reducers", 2)
    assert [access(part)[0] for part in out.glob("part-*")] == [0o600, 0o600]


def test_each_partition_keeps_its_own_mode(mrhost):
    mrhost.write("in.csv", "land,n\nde,1\nfr,2\n")
    job = ["--input", "in.csv", "--input-format", "csv", "--input-schema", "land:text,n:int"]
    job += ["--output-rows", "--output-format", "jsonl", "--partition-output-by", "land"]
    job += ["--output", "out", "--overwrite"]
    mrhost.run(*job, umask=0o022)
    (mrhost.folder / "out/land=de").chmod(0o700)
    mrhost.run(*job, umask=0o022)
    assert [access(mrhost.folder / f"out/land={land}")[0] for land in ["de", "fr"]] == [
        0o700,
        0o755,
    ]


def test_the_staged_output_is_private(mrhost, out):
    # Without a format, the job would wait for the first bytes before it stages anything.
    stream = "--input", "-", "--input-format", "text", "--spread"
    os.setxattr(out.parent, DEFAULT, acl(STRANGER, 5))
    os.setxattr(out, ACCESS, acl(STRANGER, 5))
    staging = out.with_name(".out.mrhost-tmp")
    with mrhost.start("run", *stream, "--output", out, "--overwrite") as job:
        wait_until((staging / "new").exists)
        assert access(staging)[0] == 0o700
        job.communicate(b"new\n", 60)
    assert job.returncode == 0


@needs_root
def test_the_owner_and_group_stay_and_new_files_follow_setgid(mrhost, out):
    os.chown(out, STRANGER, STRANGER + 1)
    out.chmod(0o2750)
    overwrite(mrhost)
    assert access(out) == (0o2750, STRANGER, STRANGER + 1, {})
    assert (out / "part-r-00000").stat().st_gid == STRANGER + 1


@needs_root
def test_a_group_that_matters_and_cannot_be_kept_is_refused(mrhost, out):
    no_chown = ["setpriv", "--bounding-set=-chown", "--inh-caps=-chown"]
    os.chown(out, -1, STRANGER)
    out.chmod(0o750)
    assert f"keep its group {STRANGER}" in overwrite(mrhost, wrapper=no_chown, code=2).stderr
    assert "new" not in (out / "part-r-00000").read_text()
    out.chmod(0o700)
    overwrite(mrhost, wrapper=no_chown)
    assert access(out)[0] == 0o700


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_a_report_keeps_its_mode(mrhost, name):
    report = mrhost.write(name, "")
    report.chmod(0o600)
    mrhost.run(*source(mrhost), "--report", name)
    assert access(report)[0] == 0o600 and report.read_text()
