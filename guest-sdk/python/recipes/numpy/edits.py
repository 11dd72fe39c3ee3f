"""Makes NumPy's integers those of a 64-bit machine, wherever Python can see them."""

from pathlib import Path

from mrhost_recipe import read, replace, substitute, write

WHEEL = Path("wheel/numpy")
HEADERS = WHEEL / "_core/include/numpy"
CORE = Path("source/numpy/_core/src")
ARRAY, UFUNC = CORE / "multiarray", CORE / "umath"
RANDOM = Path("source/numpy/random")
DECLARATIONS = """
NPY_NO_EXPORT PyObject *npy_widen_indices(PyObject *result);
NPY_NO_EXPORT int npy_has_wide_indices(PyArrayObject *array);
NPY_NO_EXPORT int npy_check_indices(PyArrayObject *array);
NPY_NO_EXPORT PyArrayObject *npy_narrow_indices(PyArrayObject *array);
"""


def name_the_types() -> None:
    """int32 becomes C's `int`, as on Linux. Each name of `long` and `intp` then means int64."""
    replace(HEADERS / "npy_common.h", "#elif NPY_BITSOF_LONG == 32", "#elif 0")
    substitute(ARRAY / "arraytypes.h.src", r"define INT(_not_size_named)", r"define LONG\1")
    casts = ARRAY / "stringdtype/casts.cpp"
    substitute(casts, r"<npy_(u?)int,(.*)NPY_(U?)INT>", r"<npy_\1long,\2NPY_\3LONG>", 4)
    types = ARRAY / "arraytypes.c.src"
    substitute(types, r"(LETTER_TO_NUM\('.'\) = |DescrFromType\()NPY_(U?)INTP", r"\1NPY_\2INT64", 6)
    letters = "LETTER_TO_NUM('l') = NPY_INT64; LETTER_TO_NUM('L') = NPY_UINT64;"
    substitute(types, r"LETTER_TO_NUM\('T'\) =", rf"{letters} \g<0>")
    longs = r'\g<0>\n    "long": "intp",\n    "ulong": "uintp",'
    substitute(WHEEL / "_core/_type_aliases.py", '"uint": "uintp",', longs)
    # A buffer that C exports still has 32-bit longs.
    substitute(ARRAY / "buffer.c", r"native \? NPY_(U?)(LONG|INTP) :", r"native ? NPY_\1INT :", 4)
    replace(WHEEL / "_core/_internal.py", "'l': 'l',\n    'L': 'L',", "'l': 'i',\n    'L': 'I',")
    # Cython's `intp_t` is for the items of an array of `np.intp`.
    declarations = WHEEL / "__init__.cython-30.pxd"
    substitute(declarations, r"ctypedef npy_(u?)intp +(u?intp_t)", r"ctypedef npy_\1int64 \2", 2)


def widen_the_default() -> None:
    compatibility = HEADERS / "npy_2_compat.h"
    replace(compatibility, "NPY_DEFAULT_INT NPY_INTP", "NPY_DEFAULT_INT NPY_INT64")
    replace(compatibility, "? NPY_INTP : NPY_LONG", "? NPY_INT64 : NPY_LONG")
    widen(ARRAY / "abstractdtypes.c", 4)
    for name in "convert_datatype.c", "descriptor.c", "ctors.c":
        widen(ARRAY / name, 1)

    ufuncs = UFUNC / "ufunc_object.c"
    substitute(ufuncs, r"&PyArray_(U?)IntpDType", r"&PyArray_\1Int64DType", 3)
    replace(ufuncs, "ITEMSIZE(arr) < sizeof(npy_intp)", "ITEMSIZE(arr) < sizeof(npy_int64)")
    substitute(ufuncs, r"( (dt|descr) = PyArray_DescrFromType)\(NPY_INTP", r"\1(NPY_INT64", 2)
    replace(ufuncs, "*(npy_intp *)in = val;", "*(npy_int64 *)in = val;")
    replace(ufuncs, "(*operand) != NPY_LONG)", "(*operand) != NPY_DEFAULT_INT)")

    for name, types, results in ("string_ufuncs.cpp", 6, 3), ("stringdtype_ufuncs.cpp", 8, 2):
        widen(UFUNC / name, types)
        replace(UFUNC / name, "*(npy_intp *)out =", "*(npy_int64 *)out =", results)
        # A bound of a slice means the same when it is clipped.
        clipped = r"Py_MAX(Py_MIN(*(npy_int64 *)\1, NPY_MAX_INTP), -NPY_MAX_INTP)"
        substitute(UFUNC / name, r"\*\(npy_intp ?\*\)(st\w+_ptr)", clipped, 3)


def widen(path: Path, times: int) -> None:
    substitute(path, r"\b(NPY_INT|PyArray_Int)[Pp](\b|DType)", r"\g<1>64\2", times)


def widen_returned_indices() -> None:
    """Arithmetic on what `argsort` and its like return is then 64-bit too."""
    substitute(ARRAY / "common.h", r"#define NPY_ITER_REDUCTION_AXIS", rf"{DECLARATIONS}\g<0>")
    widened = r"npy_widen_indices(\g<0>)"
    searches = "Arg(Max|Min)WithKeepdims|ArgSort|ArgPartition|SearchSorted|Nonzero"
    substitute(ARRAY / "methods.c", rf"_?PyArray_({searches})\(self[^()]*\)", widened, 6)
    calls = r"PyArray_(Where\(obj|LexSort\(obj|Scalar\(&count)[^()]*\)"
    substitute(ARRAY / "multiarraymodule.c", calls, widened, 3)
    results = r"(?<=return )(\(PyObject \*\)ans|PyArray_Return\(ret\)|ret_tuple)(?=;)"
    substitute(ARRAY / "compiled_base.c", results, widened, 4)


def check_given_indices() -> None:
    """An index of int64 is taken wherever one of `intp` is, and is never cut short."""
    # The contents of an `out` array do not matter.
    check = r"""
    if (newtype->type_num == NPY_INTP && npy_has_wide_indices(arr)) {
        if (!(flags & NPY_ARRAY_WRITEBACKIFCOPY) && npy_check_indices(arr) < 0) {
            Py_DECREF(newtype);
            return NULL;
        }
        flags |= NPY_ARRAY_FORCECAST;
    }
    \g<0>"""
    substitute(ARRAY / "ctors.c", r"if \(flags & NPY_ARRAY_SAME_KIND_CASTING\)", check)
    signed = "PyDataType_ISSIGNED(dtype) &&"
    replace(ARRAY / "ctors.c", signed, f"{signed} dtype->type_num != NPY_INTP &&")
    narrow = r"if (!(arr = npy_narrow_indices(arr))) goto failed_building_indices;\n\g<0>"
    substitute(ARRAY / "mapping.c", r"if \(fancy_ndim < PyArray_NDIM\(arr\)\)", narrow)
    end_of_conversion = r"(?s)(NON_INTEGRAL_ERROR_MSG\);\s+Py_DECREF\(ret\);.*?)return ret;"
    substitute(ARRAY / "compiled_base.c", end_of_conversion, r"\1return npy_narrow_indices(ret);")
    copy = "PyArray_FROM_OTF((PyObject *)ktharray, NPY_INTP, NPY_ARRAY_ENSURECOPY)"
    replace(ARRAY / "item_selection.c", "PyArray_Cast(ktharray, NPY_INTP)", copy)


def widen_legacy_generators() -> None:
    """They compute with C's `long`, whose size decides their limits and which bits they draw."""
    module = RANDOM / "mtrand.pyx"
    substitute(
        module, r"(?<=<)long(?= ?\*?>)|(?:(?<=cdef )|(?<=, ))long(?= \*| ni?\b)", "int64_t", 11
    )
    replace(module, "(n, np.NPY_INTP,", "(n, np.NPY_INT64,")
    replace(module, "cdef np.npy_intp _in ", "cdef int64_t _in ")
    replace(module, "_in = (<np.npy_intp*>", "_in = (<int64_t*>")
    limit = "LEGACY_CONS_NON_NEGATIVE_INBOUNDS_LONG"
    substitute(module, rf"(?m)^ +{limit},\n", "")
    write(module, read(module).replace(limit, "CONS_NON_NEGATIVE"))
    substitute(
        RANDOM / "src/legacy/legacy-distributions.c", r"\blong(?=\)| \w+[ (;])", "int64_t", 6
    )
    replace(RANDOM / "src/distributions/distributions.c", "ULONG_MAX <= 0xffffffffUL", "0", 2)


def widen_choice() -> None:
    """`Generator.choice` counts up to the size of its population, which may not fit in memory."""
    module = RANDOM / "_generator.pyx"
    replace(module, "cdef np.npy_intp j\n", "cdef int64_t j\n")
    replace(module, "pi = (<np.npy_intp*>", "pi = (<int64_t*>")


def apply() -> None:
    name_the_types()
    widen_the_default()
    widen_returned_indices()
    check_given_indices()
    widen_legacy_generators()
    widen_choice()
    # The published modules keep their error flags in a variable, which ours must share.
    replace(CORE / "common/npy_fenv.h", "#ifdef __EMSCRIPTEN__", "#if 1")
