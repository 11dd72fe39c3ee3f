"""Builds lxml from the C that its source carries, with libxml2 and libxslt linked in."""

# ruff: noqa: SIM905 - Names read best as in a header.

import re
from pathlib import Path
from typing import Any

import mrhost_recipe as recipe
from mrhost_recipe import configure, defines, units, write

PACKAGE, XML, XSLT = Path("source/src/lxml"), Path("libxml2"), Path("libxslt")
INCLUDES = [XML / "include", XSLT]
# These are programs and tests, or need a network or shared libraries.
NOT_BUILT = re.compile("test|run|lint|shell|xmllint|xmlcatalog|nanohttp|xmlmodule")
XSLT_FEATURES = """CLOCK_GETTIME GETTIMEOFDAY GMTIME_R LOCALTIME_R SNPRINTF VSNPRINTF STAT
    SYS_STAT_H SYS_TIME_H SYS_TYPES_H UNISTD_H""".split()


def libxml2() -> list[Any]:
    absent = "THREADS THREAD_ALLOC HTTP ICU MODULES ZLIB".split()
    values: dict[str, object] = {f"WITH_{name}": 0 for name in absent}
    values |= dict(VERSION="2.15.4", LIBXML_VERSION_NUMBER=21504, LIBXML_VERSION_EXTRA="")
    header = XML / "include/libxml/xmlversion.h"
    configure(f"{header}.in", header, 1, **values)
    features = defines("HAVE_DECL_GETENTROPY", "HAVE_STDINT_H", XML_SYSCONFDIR='"/etc"')
    # mrhost's runtime has this function, and WASI's headers do not.
    write(XML / "config.h", f"{features}int dup(int);\n")
    sources = sorted(path for path in XML.glob("*.c") if not NOT_BUILT.match(path.name))
    own = units(["recipe/strict_iconv.c"], [])
    return own + units(sources, [XML, *INCLUDES], "-Diconv=strict_iconv")


def libxslt() -> list[Any]:
    values: dict[str, object] = dict(WITH_PROFILER=1)
    values |= dict(VERSION="1.1.45", LIBXSLT_VERSION_NUMBER=10145, LIBXSLT_VERSION_EXTRA="")
    values |= dict(
        LIBEXSLT_VERSION="0.8.25", LIBEXSLT_VERSION_NUMBER=825, LIBEXSLT_VERSION_EXTRA=""
    )
    for header in XSLT / "libxslt/xsltconfig.h", XSLT / "libexslt/exsltconfig.h":
        configure(f"{header}.in", header, 0, **values)
    write(XSLT / "config.h", defines(*(f"HAVE_{name}" for name in XSLT_FEATURES)))
    return units(sorted(XSLT.glob("*/*.c")), INCLUDES)


def main() -> None:
    libraries = libxml2() + libxslt()
    includes = [PACKAGE, PACKAGE / "includes", *INCLUDES]
    # Its other modules are Python, which it compiles only for speed.
    for name in "etree", "objectify", "_elementpath":
        own = units([PACKAGE / f"{name}.c"], includes, "-O1", "-DCYTHON_CLINE_IN_TRACEBACK=0")
        recipe.extension(f"lxml.{name}", own + libraries)
    recipe.install(PACKAGE, "*.py", "*.xsl", "*.rng")
    licenses = [*Path("source").glob("LICENSE*"), XML / "Copyright", XSLT / "Copyright"]
    recipe.describe("source", *licenses)


if __name__ == "__main__":
    main()
