"""Makes tar and zip archives in memory."""

import io
import tarfile
import zipfile

ZIP_METHODS = {
    "zip": zipfile.ZIP_DEFLATED,
    "stored.zip": zipfile.ZIP_STORED,
    "bzip2.zip": zipfile.ZIP_BZIP2,
    "lzma.zip": zipfile.ZIP_LZMA,
}


def special(kind, target=""):
    """A tar member that is not a file, such as a link."""
    member = tarfile.TarInfo()
    member.type, member.linkname = kind, target
    return member


def pack(kind, members, **options):
    """`kind` is an extension, and `members` a dict or pairs of a name and bytes or a `special`."""
    file = io.BytesIO()
    members = members.items() if isinstance(members, dict) else members
    if kind in ZIP_METHODS:
        with zipfile.ZipFile(file, "w", ZIP_METHODS[kind]) as archive:
            for name, content in members:
                with archive.open(name, "w", **options) as member:
                    member.write(content)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode=f"w:{kind[4:]}", **options) as archive:
        for name, content in members:
            if isinstance(content, bytes):
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                content.name = name
                archive.addfile(content)
    return file.getvalue()
