"""Chooses and downloads a job's packages with pip, which here runs none of their code.

Usage: mrhost_fetch.py PIP FOLDER FORMS PROJECT

PIP is the folder of the pip whose insides this script was written for. FOLDER holds wanted.txt and
constraints.txt. It gets site/ with the wheels unpacked, source/NAME/ for each source package, and
manifest.json. FORMS is `any` or `wheels`. If PROJECT is not empty, pip reads the requirements.txt
in that folder instead.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from email import message_from_string
from pathlib import Path
from typing import Any

sys.path.insert(0, sys.argv[1])

from pip._internal.cli import cmdoptions
from pip._internal.cli.main import main as pip_main
from pip._internal.exceptions import InstallationError
from pip._internal.index.package_finder import LinkEvaluator, LinkType
from pip._internal.models.wheel import Wheel
from pip._internal.operations import prepare
from pip._internal.resolution.resolvelib.factory import Factory
from pip._internal.resolution.resolvelib.resolver import Resolver
from pip._vendor import tomli
from pip._vendor.packaging import markers
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.utils import canonicalize_name
from pip._vendor.packaging.version import InvalidVersion, Version

FOLDER, FORMS, PROJECT = Path(sys.argv[2]), sys.argv[3], sys.argv[4]
PLATFORM = "pyemscripten_2026_0_wasm32"
GUEST = {
    "implementation_name": "cpython",
    "implementation_version": "3.14.0",
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_release": "0.0.0",
    "platform_system": "wasi",
    "platform_version": "0.0.0",
    "python_full_version": "3.14.0",
    "python_version": "3.14",
    "sys_platform": "wasi",
}
# Build tools that drive other programs, which the sandbox does not have.
FOREIGN_BUILDS = {
    **dict.fromkeys(["maturin", "setuptools-rust"], "Rust"),
    **dict.fromkeys(["meson", "meson-python"], "Meson"),
    **dict.fromkeys(["cmake", "scikit-build", "scikit-build-core"], "CMake"),
    "cffi": "cffi",
}
MAX_UNPACKED = 1 << 30

# For each project, the versions that the index has in each form.
WHEELS: dict[str, set[Version]] = defaultdict(set)
SOURCES: dict[str, set[Version]] = defaultdict(set)
NATIVE_WHEELS: dict[str, set[Version]] = defaultdict(set)
MANIFEST: list[dict[str, Any]] = []
unpacked = 0


def forbid_programs(event: str, _: object) -> None:
    """A second line of defence: pip would run a package's code in a child process."""
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        raise PermissionError("no program may run while a job's packages are fetched")


def note_link(evaluator: Any, link: Any, evaluate: Any = LinkEvaluator.evaluate_link) -> Any:
    kind, detail = evaluate(evaluator, link)
    name = canonicalize_name(evaluator.project_name)
    try:
        if kind == LinkType.candidate:
            (WHEELS if link.is_wheel else SOURCES)[name].add(Version(detail))
        elif kind == LinkType.platform_mismatch and link.is_wheel and not link.is_yanked:
            NATIVE_WHEELS[name].add(Version(Wheel(link.filename).version))
    except InvalidVersion:
        pass
    return kind, detail


def refuse(name: str, version: object, reason: str) -> InstallationError:
    message = f"{name} {version} cannot run in the sandbox: {reason}."
    if WHEELS[name]:
        newest = max(WHEELS[name])
        if newest > Version(str(version)):
            message += f"\nA later version can: ask for `{name}>={newest}`."
        else:
            message += f"\nThe last version that can is {newest}: ask for `{name}=={newest}`."
    return InstallationError(message)


def resolve(resolver: Any, *arguments: Any, original: Any = Resolver.resolve, **named: Any) -> Any:
    """Refuses a version that pip chose only because the later ones have nothing but native code."""
    chosen = original(resolver, *arguments, **named)
    for name, criterion in resolver._result.criteria.items():
        if name not in WHEELS and name not in SOURCES:
            continue
        wanted = [it.get_candidate_lookup()[1] for it in criterion.iter_requirement()]
        wanted += [it for it in arguments[0] if it.name and canonicalize_name(it.name) == name]
        later = [
            version
            for version in NATIVE_WHEELS[name] - WHEELS[name] - SOURCES[name]
            if version > resolver._result.mapping[name].version
            and not version.is_prerelease
            and all(it.specifier.contains(version) for it in wanted if it)
        ]
        if later:
            raise refuse(name, max(later), "it is published only as native code")
    return chosen


def build_requires(source: Path) -> list[str]:
    path = source / "pyproject.toml"
    table = tomli.loads(path.read_text("utf-8")) if path.is_file() else {}
    requires = map(Requirement, table.get("build-system", {}).get("requires", ["setuptools"]))
    return [str(it).partition(";")[0] for it in requires if not it.marker or it.marker.evaluate()]


def listed_requirements(source: Path) -> list[str]:
    """From the requires.txt of older setuptools, whose headings are `[extra:marker]`."""
    paths = sorted(
        [*source.glob("*.egg-info/requires.txt"), *source.glob("*/*.egg-info/requires.txt")]
    )
    found, condition = [], ""
    for line in paths[0].read_text("utf-8").splitlines() if paths else []:
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            conditions = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
            condition = "; " + " and ".join(conditions)
        elif line.strip():
            found.append(line + condition)
    return found


def describe_source(request: Any) -> None:
    """Takes the metadata from PKG-INFO, where pip would run the package's build to get it."""
    source = Path(request.unpacked_source_directory)
    if not request.name or not (source / "PKG-INFO").is_file():
        raise InstallationError(f"{request} is neither a wheel nor a source distribution")
    metadata = message_from_string((source / "PKG-INFO").read_text("utf-8", "replace"))
    name, version = canonicalize_name(request.name), metadata["Version"]
    for tool in (canonicalize_name(Requirement(it).name) for it in build_requires(source)):
        if tool in FOREIGN_BUILDS:
            reason = f"it has no WebAssembly wheel, and its source needs {FOREIGN_BUILDS[tool]}"
            raise refuse(name, version, reason)
    if not metadata.get_all("Requires-Dist"):
        for line in listed_requirements(source):
            metadata["Requires-Dist"] = line
    folder = FOLDER / "metadata" / f"{name.replace('-', '_')}-{Version(version)}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    kept = [
        "Metadata-Version",
        "Name",
        "Version",
        "Requires-Python",
        "Requires-Dist",
        "Provides-Extra",
    ]
    lines = [f"{field}: {value}\n" for field in kept for value in metadata.get_all(field, [])]
    (folder / "METADATA").write_text("".join(lines), "utf-8")
    request.metadata_directory = str(folder)


def prepared(request: Any, *rest: Any, original: Any = prepare._get_prepared_distribution) -> Any:
    if request.is_wheel:
        return original(request, *rest)
    describe_source(request)
    return request.get_dist()


def dependency(
    factory: Any, text: str, *rest: Any, original: Any = Factory.make_requirements_from_spec
) -> Any:
    """A package may no more name an address or a path than a job may."""
    if Requirement(text).url and not PROJECT:
        raise InstallationError(f"a package asks for `{text}`, by its address")
    return original(factory, text, *rest)


def charge(path: str, sizes: Iterable[int]) -> None:
    """Refuses an archive before it is unpacked, if the packages would take too much room."""
    global unpacked
    for size in sizes:
        # Each file takes a block, however small it is.
        unpacked += size + 4096
        if unpacked > MAX_UNPACKED:
            name = os.path.basename(path)
            raise InstallationError(f"with {name}, the packages unpack to more than 1 GiB")


def sizes_in(tar: tarfile.TarFile) -> Iterable[int]:
    """A hard link becomes a copy, which may be of the largest file before it."""
    largest = 0
    for member in tar:
        largest = max(largest, member.size)
        yield largest if member.islnk() else member.size


def unpack_source(path: str, *rest: Any, original: Any = prepare.unpack_file) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            charge(path, (member.file_size for member in archive.infolist()))
    else:
        with tarfile.open(path) as tar:
            charge(path, sizes_in(tar))
    original(path, *rest)


def unpack_wheel(path: str) -> list[str]:
    """Gives the public top-level modules."""
    modules = set()
    with zipfile.ZipFile(path) as wheel:
        charge(path, (member.file_size for member in wheel.infolist()))
        for member in wheel.infolist():
            name = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member.filename)
            member.filename = name.replace("-wasm32-emscripten.so", "-wasm32-wasi.so")
            if name:
                wheel.extract(member, FOLDER / "site")
            if found := re.fullmatch(r"([a-zA-Z]\w*)(/__init__\.py|\.py|\.[^/]*so)", name):
                modules.add(found[1])
    return sorted(modules - {"test", "tests"})


def install(_: object, request: Any) -> None:
    name = canonicalize_name(request.name)
    package = {"name": name, "version": str(request.get_dist().version), "build_requires": None}
    if request.is_wheel:
        modules = unpack_wheel(request.local_file_path)
    else:
        source = Path(request.unpacked_source_directory)
        shutil.copytree(source, FOLDER / "source" / name, symlinks=True)
        # The real names are known once it is built.
        modules, package["build_requires"] = [name], build_requires(source)
    MANIFEST.append({**package, "preload": modules if request.user_supplied else []})


def main() -> int:
    markers.default_environment = lambda: dict(GUEST)
    cmdoptions.check_dist_restriction = lambda *_: None
    LinkEvaluator.evaluate_link = note_link
    Resolver.resolve = resolve
    prepare._get_prepared_distribution = prepared
    prepare.unpack_file = unpack_source
    Factory.make_requirements_from_spec = dependency
    prepare.RequirementPreparer.save_linked_requirement = install
    sys.addaudithook(forbid_programs)

    (FOLDER / "site").mkdir()
    os.chdir(PROJECT or FOLDER)
    # Either would let pip pass over a newer version for its form.
    os.environ.update(PIP_PREFER_BINARY="0", PIP_ONLY_BINARY=":none:", PIP_NO_BINARY=":none:")
    arguments = ["download", "--dest", str(FOLDER / "downloads"), "--progress-bar", "off"]
    arguments += ["--python-version", "3.14", "--implementation", "cp", "--platform", PLATFORM]
    arguments += ["--requirement", "requirements.txt" if PROJECT else "wanted.txt"]
    arguments += ["--constraint", str(FOLDER / "constraints.txt")]
    arguments += ["--only-binary", ":all:"] if FORMS == "wheels" else []
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    status = int(pip_main(arguments))
    for name in NATIVE_WHEELS.keys() if status else ():
        if NATIVE_WHEELS[name] and not WHEELS[name] and not SOURCES[name]:
            reason = "it is published only as native code"
            print(refuse(name, max(NATIVE_WHEELS[name]), reason), file=sys.stderr)
    MANIFEST.sort(key=lambda package: package["name"])
    (FOLDER / "manifest.json").write_text(json.dumps(MANIFEST), "utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
