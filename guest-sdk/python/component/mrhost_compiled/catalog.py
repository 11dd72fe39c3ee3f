"""The parts of the standard library that compiled code may use.

A record may run twice, and CPython gets only copies of compiled code's lists and dicts. So all that
is named here has no effect, changes no argument, and gives the same result each time.
"""

from __future__ import annotations

import json
import operator
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import combinations, islice
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

from mrhost import Job
from mrhost_program import JOB, LIBRARY


def _qualified(**modules: str) -> frozenset[str]:
    return frozenset(
        f"{module}.{name}" for module, text in modules.items() for name in text.split()
    )


# No method changes an instance of these classes. Only a hasher is an exception, and a method that
# keeps no state changes none but the record's own.
PLAIN_CLASSES = _qualified(
    blake2="blake2b blake2s",
    builtins="bool bytes complex float int str",
    datetime="IsoCalendarDate date datetime time timedelta timezone",
    decimal="Decimal",
    fractions="Fraction",
    hmac="HMAC",
    ipaddress="IPv4Address IPv4Network IPv6Address IPv6Network",
    md5="md5",
    re="Match Pattern RegexFlag",
    sha1="sha1",
    sha2="SHA224Type SHA256Type SHA384Type SHA512Type",
    struct="Struct",
    time="struct_time",
    typing="Union",
    uuid="UUID",
    zoneinfo="ZoneInfo",
)
_MODULES = frozenset({"binascii", "cmath", "math", "statistics", "unicodedata", "urllib.parse"})
_FUNCTIONS = _qualified(
    base64="""b16decode b16encode b32decode b32encode b64decode b64encode urlsafe_b64decode
        urlsafe_b64encode""",
    bisect="bisect_left bisect_right",
    builtins="""abs all any ascii bin chr dict dict.fromkeys divmod format hex isinstance len list
        max min oct ord pow repr round slice sorted sum tuple""",
    calendar="isleap monthrange timegm weekday",
    fnmatch="fnmatch fnmatchcase",
    heapq="nlargest nsmallest",
    hmac="digest new",
    html="escape unescape",
    ipaddress="ip_address ip_network",
    json="dumps loads",
    operator="add eq floordiv ge gt le lt mod mul ne neg sub truediv",
    posixpath="basename dirname join normpath split splitext",
    re="compile escape findall fullmatch match search split sub subn",
    sha2="sha224 sha256 sha384 sha512",
    shlex="quote split",
    string="capwords",
    struct="pack unpack unpack_from",
    textwrap="dedent shorten wrap",
    uuid="uuid3 uuid5",
    zlib="adler32 compress crc32 decompress",
) | {"mrhost._row.Row"}
# These are compiled from the library's own code, with the helpers in their modules.
COMPILED_FUNCTIONS = {
    "calendar": ["timegm"],
    "html": ["escape", "unescape"],
    "statistics": ["quantiles"],
    "urllib.parse": ["parse_qs", "parse_qsl", "unquote", "unquote_plus", "urlparse", "urlsplit"],
}
_FOREIGN = JOB, f"{LIBRARY}/site-packages"
_IMPURE = frozenset({"clear_cache", "from_file", "now", "today", "utcnow"})


def is_pure(name: str) -> bool:
    """Takes what `name_of` gives."""
    owner, _, last = name.rpartition(".")
    is_known = name in _FUNCTIONS or name in PLAIN_CLASSES
    return is_known or ((owner in _MODULES or owner in PLAIN_CLASSES) and last not in _IMPURE)


def name_of(thing: object) -> str:
    """Returns the full name of a function or a class of the library, or else an empty string.

    It goes by what the thing is, since a job may have put its own in a library's place.
    """
    if thing is Job.increment:
        return "mrhost.increment"
    if thing is str.maketrans:
        return "builtins.str.maketrans"
    if isinstance(thing, MethodDescriptorType | WrapperDescriptorType):
        return f"{name_of(thing.__objclass__)}.{thing.__name__}"
    if isinstance(thing, BuiltinFunctionType):
        if isinstance(thing.__self__, type):
            return f"{name_of(thing.__self__)}.{thing.__name__}"
        if not isinstance(thing.__self__, ModuleType | None):
            return ""
        if thing.__module__ == "_csv" and import_module("_csv").field_size_limit() < 1 << 16:
            return ""
        return f"{thing.__module__}.{thing.__qualname__}".lstrip("_")
    if isinstance(thing, FunctionType):
        module, name = thing.__globals__.get("__name__"), thing.__code__.co_qualname
    elif isinstance(thing, type):
        module, name = thing.__module__, thing.__qualname__
    else:
        return ""
    path = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    if module not in sys.modules or path.startswith(_FOREIGN) or _is_patched(module, name):
        return ""
    return f"{module}.{name}".lstrip("_")


@cache
def _is_patched(module: str, name: str) -> bool:
    """Whether the job has changed what a function or a class of the library relies on."""
    if module == "json" and name == "loads":
        return not _decodes_as_usual()
    if module == "json" and name == "dumps":
        return not _encodes_as_usual()
    home = getattr(sys.modules[module], name, None)
    if module == "csv" and name == "DictReader" and not _reads_as_usual(sys.modules[module]):
        return True
    helpers = vars(home if isinstance(home, type) else sys.modules[module]).values()
    return any(map(_is_foreign, helpers))


def _is_foreign(thing: object) -> bool:
    return isinstance(thing, FunctionType) and thing.__code__.co_filename.startswith(_FOREIGN)


def _decodes_as_usual() -> bool:
    """The runtime has its own `json.loads`, which knows nothing of another default decoder."""
    decoder, usual = vars(json)["_default_decoder"], vars(json.JSONDecoder())["scan_once"]
    scanner = vars(decoder).get("scan_once")
    hooks = "object_hook", "object_pairs_hook", "parse_constant", "parse_float", "parse_int"
    methods = *vars(decoder).values(), *vars(json.JSONDecoder).values()
    return (
        type(decoder) is json.JSONDecoder
        and type(scanner) is type(usual)
        and not any(map(_is_foreign, methods))
        and all(getattr(scanner, name) == getattr(usual, name) for name in (*hooks, "strict"))
        and not any((json.loads.__kwdefaults__ or {}).values())
    )


def _reads_as_usual(csv: ModuleType) -> bool:
    """The model of `DictReader` has its defaults, and the dialect that a plain reader has."""
    own, usual = csv.get_dialect("excel"), csv.reader([]).dialect
    return csv.DictReader.__init__.__defaults__ == (None, None, None, "excel") and all(
        getattr(own, name) == getattr(usual, name) for name in dir(usual) if name[0] != "_"
    )


def _encodes_as_usual() -> bool:
    encoder = vars(json)["_default_encoder"]
    members = *vars(json.JSONEncoder).values(), *vars(json.encoder).values()
    switched_on = [name for name, value in (json.dumps.__kwdefaults__ or {}).items() if value]
    return (
        type(encoder) is json.JSONEncoder
        and vars(encoder) == vars(json.JSONEncoder())
        and (encoder.item_separator, encoder.key_separator) == (", ", ": ")
        and switched_on == ["ensure_ascii", "check_circular", "allow_nan"]
        and not any(map(_is_foreign, members))
    )


def _order(first: Any, second: Any) -> int | None:
    if first < second:
        return -1
    return 1 if first > second else 0 if first <= second else None


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Counter": Counter,
    "combinations": lambda items, count: tuple(islice(combinations(items, count), 1 << 16)),
    "defaultdict": defaultdict,
    "finditer": lambda *arguments: [*re.finditer(*arguments)],
    "frozenset": frozenset,
    "join": lambda separator, items: separator.join(items),
    "order": _order,
    **{function.__name__: function for function in (ascii, float, format, len, repr, str, tuple)},
}
_HOMES = {
    **dict.fromkeys(("fsum", "prod"), "math"),
    **dict.fromkeys(("fmean", "mean", "median", "pstdev", "stdev"), "statistics"),
    **dict.fromkeys(("gmtime", "strftime"), "time"),
}


def operation(name: str) -> Callable[..., Any]:
    """Returns what does one step for which the runtime has no code of its own."""
    home = import_module(_HOMES[name]) if name in _HOMES else operator
    return _OPERATIONS.get(name) or getattr(home, name)
