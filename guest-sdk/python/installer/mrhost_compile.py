"""Compiles C and C++ into shared libraries for WebAssembly.

Usage: mrhost_compile.py ZIG ROOT HEADERS MEMORY

ROOT stands for the guest's /python. Each recipe under ROOT/wheel, which mrhost_wheel.py wrote, is
replaced by its library. Sources and flags are a stranger's. So the compiler sees a file system
with nothing but ROOT and the headers, takes no flag that could name another file, and refuses
inline assembly, whose `.incbin` would get past that file system.
"""

# ruff: noqa: SIM905 - Flags read best as on a command line.

from __future__ import annotations

import json
import os
import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

ZIG, ROOT, HEADERS = map(Path, sys.argv[1:4])
OVERLAY = Path("overlay.json").absolute()
VISIBLE = {"/python": ROOT, "/headers": HEADERS, "/zig": ZIG / "lib"}
ALLOWED_FLAG = re.compile(
    r"-[DU]\w.*|-I/python/.*|-std=[\w+]+|-f(wrapv|no-strict-aliasing|(un)?signed-char)"
    r"|-fvisibility=(hidden|default)|-fno-rtti|-O1|-msimd128"
)
# The headers that any unit includes take as long as this many bytes of its own.
HEADERS_SIZE = 100_000
FLAGS = """--target=wasm32-wasip1 -O2 -fPIC -fvisibility=default -fno-strict-overflow -DNDEBUG -w
    -fno-gnu-inline-asm -fno-ident -ferror-limit=3 -fno-caret-diagnostics -nostdinc
    -Wno-error=incompatible-function-pointer-types -Wno-error=int-conversion
    -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_MMAN -D_WASI_EMULATED_GETPID
    -D_WASI_EMULATED_PROCESS_CLOCKS""".split()
# As the interpreter's libc++ was built.
CPP_FLAGS = """-isystem /zig/libcxx/include -isystem /zig/libcxxabi/include
    -D_LIBCPP_ABI_VERSION=2 -D_LIBCPP_ABI_NAMESPACE=__2 -D_LIBCPP_HAS_THREADS=1
    -D_LIBCPP_HAS_THREAD_API_PTHREAD=1 -D_LIBCPP_HAS_MONOTONIC_CLOCK=1 -D_LIBCPP_HAS_MUSL_LIBC=1
    -D_LIBCPP_HAS_LOCALIZATION=1 -D_LIBCPP_HAS_UNICODE=1 -D_LIBCPP_HAS_WIDE_CHARACTERS=1
    -D_LIBCPP_HAS_RANDOM_DEVICE=1 -D_LIBCPP_HAS_FILESYSTEM=1 -D_LIBCPP_PSTL_BACKEND_SERIAL
    -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE""".split()
INCLUDES = """-isystem /headers -isystem /zig/include -isystem /zig/libc/include/wasm-wasi-musl
    -isystem /zig/libc/include/generic-musl""".split()


def run(*command: object, text: str = "") -> None:
    # No variable may add a folder to the search, and __DATE__ must not differ between builds.
    environment = {"SOURCE_DATE_EPOCH": "946684800"}
    words = [str(word) for word in (ZIG / "zig", *command)]
    done = subprocess.run(words, input=text.encode(), env=environment, capture_output=True)
    if done.returncode != 0:
        lines = done.stderr.decode(errors="replace").replace("/python/job/", "").splitlines()
        sys.exit("\n".join(line for line in lines if "<stdin>:" not in line or "error" in line))


def compile_unit(unit: dict[str, Any], output: Path) -> None:
    source = os.path.normpath(unit["source"])
    is_cpp = source.endswith((".cc", ".cpp", ".cxx"))
    if not source.startswith("/python/") or not (is_cpp or source.endswith(".c")):
        sys.exit(f"error: {os.path.basename(source)} is neither C nor C++")
    own = [flag for flag in unit["flags"] if ALLOWED_FLAG.fullmatch(flag)]
    own = [flag for flag in own if not flag.startswith("-std=") or ("++" in flag) == is_cpp]
    flags = [*FLAGS, *own, *(CPP_FLAGS if is_cpp else []), *INCLUDES]
    flags += ["-ivfsoverlay", str(OVERLAY), "-x", "c++" if is_cpp else "c"]
    # clang looks for a file that it is given on the real file system, and for an include on ours.
    run("clang", *flags, "-c", "-", "-o", output, text=f'#include "{source}"\n')


def size_of(unit: dict[str, Any]) -> int:
    """Stands for the time that a unit takes. One that includes much still takes a while."""
    path = ROOT / os.path.normpath(unit["source"]).removeprefix("/python/")
    return HEADERS_SIZE + (path.stat().st_size if ROOT in path.parents and path.is_file() else 0)


def compile_all(units: list[dict[str, Any]]) -> dict[str, Path]:
    """Gives the object file of each unit, by its JSON. The largest start first, on all cores."""
    distinct = {json.dumps(unit): unit for unit in sorted(units, key=size_of, reverse=True)}
    objects = {key: Path(f"{number}.o").absolute() for number, key in enumerate(distinct)}
    total, done = sum(map(size_of, distinct.values())), 0
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        tasks = {pool.submit(compile_unit, distinct[key], objects[key]): key for key in distinct}
        for count, task in enumerate(as_completed(tasks), 1):
            if task.exception():
                break
            done += size_of(distinct[tasks[task]])
            print(f"compiled {100 * done // total}%, {count} of {len(tasks)} files", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    # The first fault in this order is reported, whichever came first in time.
    for task in tasks:
        task.result()
    return objects


def link(library: Path, objects: list[Path]) -> None:
    options = ["-shared", "--experimental-pic", "--unresolved-symbols=import-dynamic"]
    run("wasm-ld", *options, "-Bsymbolic", *objects, "-o", "library.so")
    library.write_bytes(Path("library.so").read_bytes())


def main() -> None:
    if sys.platform == "linux":
        limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
        memory = int(sys.argv[4]) if limit < 0 else min(limit, int(sys.argv[4]))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    roots = [
        {"type": "directory-remap", "name": name, "external-contents": str(folder)}
        for name, folder in VISIBLE.items()
    ]
    overlay = {"version": 0, "use-external-names": False, "fallthrough": False, "roots": roots}
    OVERLAY.write_text(json.dumps(overlay, ensure_ascii=False), "utf-8")
    libraries = {
        path: json.loads(path.read_bytes())["recipe"]
        for path in sorted((ROOT / "wheel").rglob("*"))
        if path.is_file() and path.read_bytes().startswith(b'{"recipe":')
    }
    objects = compile_all([unit for units in libraries.values() for unit in units])
    for library, units in libraries.items():
        link(library, list(dict.fromkeys(objects[json.dumps(unit)] for unit in units)))


if __name__ == "__main__":
    main()
