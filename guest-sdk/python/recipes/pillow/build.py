"""Builds Pillow with zlib and libjpeg-turbo, and so with PNG and JPEG."""

import re
from pathlib import Path
from typing import Any

import mrhost_recipe as recipe
from mrhost_recipe import configure, read, substitute, units

SOURCE, ZLIB, JPEG = Path("source/src"), Path("zlib"), Path("jpeg")
CORE = "_imaging", "decode", "encode", "map", "display", "outline", "path"


def libjpeg() -> list[Any]:
    values = dict(JPEG_LIB_VERSION=62, VERSION="2.1.5", LIBJPEG_TURBO_VERSION_NUMBER=2001005)
    values |= dict(BITS_IN_JSAMPLE=8, INLINE="inline", SIZE_T=4)
    for name in "jconfig.h", "jconfigint.h", "jversion.h":
        configure(JPEG / f"{name}.in", JPEG / name, "", **values)
    substitute(JPEG / "jconfig.h", r"#cmakedefine (\w+_SUPPORTED)", r"#define \1", 3)
    for name in "jconfig.h", "jconfigint.h":
        substitute(JPEG / name, r"#cmakedefine .*", "", 2)
    listed = re.findall(r"set\(JPEG_SOURCES ([^)]*)", read(JPEG / "CMakeLists.txt"))
    names = [*re.findall(r"\w+\.c", " ".join(listed)), "jsimd_none.c"]
    return units([JPEG / name for name in names], [JPEG])


def main() -> None:
    version = re.findall(r"(?m)^Version: (.*)", read("source/PKG-INFO"))[0]
    flags = "-DHAVE_LIBJPEG", "-DHAVE_LIBZ", f'-DPILLOW_VERSION="{version}"'

    def own(*sources: Path) -> list[Any]:
        return units(sources, ["recipe", ZLIB, JPEG], *flags)

    core = own(*(SOURCE / f"{name}.c" for name in CORE), *sorted(SOURCE.glob("libImaging/*.c")))
    zlib = units(sorted(path for path in ZLIB.glob("*.c") if not path.name.startswith("gz")), [])
    recipe.extension("PIL._imaging", core + zlib + libjpeg())
    for name in "_imagingmath", "_imagingmorph":
        recipe.extension(f"PIL.{name}", own(SOURCE / f"{name}.c", SOURCE / "libImaging/Mode.c"))
    recipe.install(SOURCE / "PIL", "*.py")
    licenses = "source/LICENSE", ZLIB / "LICENSE", JPEG / "LICENSE.md", JPEG / "README.ijg"
    recipe.describe("source", *licenses)


if __name__ == "__main__":
    main()
