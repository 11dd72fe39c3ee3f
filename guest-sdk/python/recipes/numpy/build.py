"""Builds NumPy's core and its random distributions anew. The rest is the published wheel."""

# ruff: noqa: SIM905 - Names read best as in a header.

import re
import sys
from importlib import import_module
from pathlib import Path

from mrhost_recipe import configure, defines, extension, read, translate, units, write

ROOT = Path("source/numpy/_core")
BUILD = Path("build")
HEADERS = [Path("wheel/numpy/_core/include"), ROOT / "include"]
FOLDERS = "common multiarray multiarray/stringdtype npymath umath highway".split()
INCLUDES = [*HEADERS, BUILD, *(ROOT / "src" / name for name in FOLDERS), HEADERS[0] / "numpy"]
FLAGS = """-DNPY_INTERNAL_BUILD -DHAVE_NPY_CONFIG_H -DNPY_DISABLE_HIGHWAY -DHWY_COMPILE_ONLY_SCALAR
    -std=c11 -std=c++17 -fno-rtti""".split()
# These are for tests, for BLAS, or for other processors. The flags' variable is in the wheel.
NOT_BUILT = re.compile(r"_tests|_simd|_qsort|cblasfuncs|xerbla|arm64|svml|npy_fenv")
BUILTINS = """ISNAN ISINF ISFINITE BSWAP32 BSWAP64 EXPECT MUL_OVERFLOW ADD_OVERFLOW
    SUB_OVERFLOW""".split()
COMPLEX = """CABS CACOS CACOSH CARG CASIN CASINH CATAN CATANH CEXP CLOG CPOW CSQRT CSIN CSINH CCOS
    CCOSH CTAN CTANH""".split()
# Each of these modules has these sources, beside its .pyx.
GENERATORS = {
    "mtrand": ["distributions/distributions.c", "legacy/*.c"],
    "_generator": ["distributions/*.c"],
}
# Each loop is compiled once, and none is chosen at run time. The vectorized sorts are left out.
DISPATCH = """
#undef NPY_MTARGETS_CONF_BASELINE
#undef NPY_MTARGETS_CONF_DISPATCH
#define NPY_MTARGETS_CONF_BASELINE(CB, ...) {}
#define NPY_MTARGETS_CONF_DISPATCH(TEST_FEATURE_CB, CB, ...)
"""


def write_configuration() -> None:
    features = ["FTELLO", "FSEEKO", "LDOUBLE_IEEE_QUAD_LE", "ATTRIBUTE_NONNULL"]
    # With the second, NumPy recognizes musl, and replaces its inexact complex functions.
    features += ["STRTOLD_L", "FEATURES_H"]
    features += [f"__BUILTIN_{name}" for name in BUILTINS]
    features += [name + size for name in COMPLEX for size in ("", "F", "L")]
    write(BUILD / "config.h", defines(*(f"HAVE_{name}" for name in features)))
    counts = dict(WITH_CPU_BASELINE_N=0, WITH_CPU_DISPATCH_N=0)
    template = "source/meson_cpu/main_config.h.in"
    configure(template, BUILD / "npy_cpu_dispatch_config.h", "", P="NPY_", **counts)
    for name in set(re.findall(r"'(\w+\.dispatch\.h)'", read(ROOT / "meson.build"))):
        baseline = "" if "sort" in name else "NPY__CPU_EXPAND(CB(__VA_ARGS__))"
        write(BUILD / name, DISPATCH.format(baseline))


def generate() -> list[Path]:
    """Runs NumPy's generators, and gives the sources that meson.build lists for the core."""
    sys.path += [str(ROOT.absolute()), str(ROOT.parent.absolute() / "_build_utils")]
    ufuncs = import_module("code_generators.generate_umath")
    write(BUILD / "__umath_generated.c", ufuncs.make_code(ufuncs.defdict, "generate_umath.py"))
    documentation = BUILD / "_umath_doc_generated.h"
    import_module("code_generators.generate_umath_doc").write_code(documentation)
    write(documentation, read(documentation))

    sources = []
    for name in sorted(
        set(re.findall(r"'(src/\S+\.(?:c|cc|cpp|src))'", read(ROOT / "meson.build")))
    ):
        source = ROOT / name
        if NOT_BUILT.search(name):
            continue
        if source.suffix == ".src":
            text = import_module("conv_template").process_str(read(source))
            source = BUILD / source.stem
            write(source, text)
        if source.suffix in (".c", ".cc", ".cpp"):
            sources.append(source)
    return sources


def main() -> None:
    import_module("edits").apply()
    write_configuration()
    sources = [*generate(), Path("recipe/indices.c")]
    # The loops of arithmetic and comparison are written so that a compiler can vectorize them.
    loops = [path for path in sources if re.fullmatch(r"loops_\w+\.dispatch\.c", path.name)]
    rest = [path for path in sources if path not in loops]
    parts = units(loops, INCLUDES, *FLAGS, "-msimd128") + units(rest, INCLUDES, *FLAGS)
    extension("numpy._core._multiarray_umath", parts)

    random = Path("source/numpy/random")
    write(random / "_bounded_integers.pxd", read("wheel/numpy/random/_bounded_integers.pxd"))
    for name, patterns in GENERATORS.items():
        translate([random / f"{name}.pyx"])
        found = sorted(path for pattern in patterns for path in random.glob(f"src/{pattern}"))
        sources, includes = [random / f"{name}.c", *found], [*HEADERS, random, random / "src"]
        extension(f"numpy.random.{name}", units(sources, includes, "-DNPY_NO_DEPRECATED_API=0"))


if __name__ == "__main__":
    main()
