"""Builds pandas as its meson.build does, for a NumPy whose `intp` is int64."""

from importlib import import_module
from pathlib import Path

import mrhost_recipe as recipe
from mrhost_recipe import read, replace, substitute, units, write

PACKAGE = Path("source/pandas")
LIBS = PACKAGE / "_libs"
FLAGS = "-DNPY_NO_DEPRECATED_API=0", "-DNPY_TARGET_VERSION=NPY_1_21_API_VERSION", "-std=c++20"
# Most of what Cython writes only calls the interpreter, and takes much longer to compile at -O2.
CYTHON_FLAGS = *FLAGS, "-DCYTHON_USE_TYPE_SPECS=1", "-O1"
TOKENIZER = ["src/parser/tokenizer.cpp", "src/parser/fast_float_wrappers.cpp"]
# Each module has these sources, beside its .pyx if it has one.
C_SOURCES = {
    "algos": ["simd/moments_scalar.cpp"],
    "lib": TOKENIZER,
    "parsers": [*TOKENIZER, "src/parser/io.c"],
    "tslibs.parsing": TOKENIZER,
    "pandas_parser": [*TOKENIZER, "src/parser/*.c"],
    "pandas_datetime": ["src/datetime/*.c", "src/vendored/numpy/datetime/*.c"],
    "_ujson": ["src/vendored/ujson/*/*.c"],
}


def widen_indices() -> None:
    for name, times in ("algos_common_helper.pxi.in", 2), ("lib.pyx", 1), ("internals.pyx", 11):
        replace(LIBS / name, "NPY_INTP", "NPY_INT64", times)
    replace(LIBS / "groupby.pyx", "Py_ssize_t[::1] out", "intp_t[::1] out")
    replace(PACKAGE / "compat/_constants.py", "IS64 = sys.maxsize > 2**32", "IS64 = True")


def do_without_the_system() -> None:
    """The sandbox has no `ctypes`, `mmap` or threads."""
    replace(PACKAGE / "errors/__init__.py", "import ctypes\n", "")
    interchange = PACKAGE / "core/interchange/from_dataframe.py"
    replace(interchange, "import ctypes\n", "")
    replace(interchange, "    ctypes_type = ", "    import ctypes\n\n    ctypes_type = ")
    common, reader, excel = (
        PACKAGE / "io" / name for name in ("common.py", "parsers/readers.py", "excel/_openpyxl.py")
    )
    for path in common, reader, excel:
        replace(path, "import mmap\n", "")
    substitute(common, r", mmap\.mmap(?=\))|(?<=\()mmap\.mmap, ", "", 2)
    substitute(common, r"memory_map &= .*", "memory_map = False")
    replace(excel, " and not isinstance(self._handles.handle, mmap.mmap)", "")
    replace(reader, 'if sys.platform == "emscripten":', 'if sys.platform == "wasi":')


def main() -> None:
    widen_indices()
    do_without_the_system()
    for template in LIBS.glob("*.pxi.in"):
        write(template.with_suffix(""), import_module("Cython.Tempita").sub(read(template)))
    write(LIBS / "simd/pandas_simd_config.h", recipe.defines("PANDAS_HAVE_SCALAR"))

    sources, in_cpp = sorted(LIBS.rglob("*.pyx")), LIBS / "window/aggregations.pyx"
    options = "-Xalways_allow_keywords=true", "--shared=pandas._libs._cyutility", "-Iinclude"
    recipe.translate([source for source in sources if source != in_cpp], *options)
    recipe.translate([in_cpp], *options, "--cplus")
    shared = LIBS / "_cyutility.c"
    recipe.run_cython([f"--generate-shared={shared}"], [shared])

    includes = [Path("include/numpy/_core/include"), LIBS / "include", LIBS / "simd"]
    includes += Path("source/subprojects").glob("fast_float-*/include")
    modules = {}
    for source in [*sources, shared]:
        name = ".".join(source.relative_to(LIBS).with_suffix("").parts)
        translated = source.with_suffix(".cpp" if source == in_cpp else ".c")
        modules[name] = units([translated], includes, *CYTHON_FLAGS)
    for name, patterns in C_SOURCES.items():
        found = sorted(path for pattern in patterns for path in LIBS.glob(pattern))
        modules[name] = modules.get(name, []) + units(found, includes, *FLAGS)
    for name, parts in modules.items():
        recipe.extension(f"pandas._libs.{name}", parts)

    recipe.install(PACKAGE, "*.py", "*.tpl")
    write("wheel/pandas/_version_meson.py", read("source/_version_meson.py"))
    recipe.describe("source", "source/LICENSE", *Path("source/LICENSES").iterdir())


if __name__ == "__main__":
    main()
