"""Chooses and downloads a job's packages with pip, which here runs none of their code.

Usage: mrhost_fetch.py PIP WORKING FOLDER FORMS PROJECT WHEELS

PIP is the folder of the pip whose insides this script was written for, and WORKING is the user's
working folder. FOLDER holds wanted.txt, constraints.txt and recipes.json. It gets site/ with the
wheels unpacked, source/NAME/ for each source package, and manifest.json. A package with a recipe
is only listed. FORMS is `any` or `wheels`. If PROJECT is not empty, pip reads the requirements.txt
in that folder instead. If WHEELS is not empty, pip looks only in that folder.
"""

from __future__ import annotations

import json
import logging
import os
import re
import resource
import shutil
import sys
import zipfile
from collections import defaultdict
from email import message_from_string
from pathlib import Path
from typing import Any

sys.path.insert(0, sys.argv[1])
# Python is isolated, so it does not look beside the script.
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from mrhost_pip import SOURCE_SETTINGS, keep_only, lower_limit
from mrhost_unpack import installed_name, unpack_source, unpack_zip, zip_files
from pip._internal.cli import cmdoptions
from pip._internal.cli.main import main as pip_main
from pip._internal.exceptions import InstallationError, PipError
from pip._internal.index.package_finder import LinkEvaluator, LinkType
from pip._internal.models.wheel import Wheel
from pip._internal.operations import prepare
from pip._internal.req import req_install
from pip._internal.req.constructors import install_req_from_line
from pip._internal.resolution.resolvelib.factory import Factory
from pip._internal.resolution.resolvelib.resolver import Resolver
from pip._vendor import tomli
from pip._vendor.packaging import markers
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.utils import canonicalize_name
from pip._vendor.packaging.version import InvalidVersion, Version
from pip._vendor.urllib3.response import HTTPResponse

WORKING, FOLDER, FORMS, PROJECT = sys.argv[2], Path(sys.argv[3]), sys.argv[4], sys.argv[5]
ONLY_FOLDER = sys.argv[6]
# For each package that has a recipe, the versions that it suits.
RECIPES: dict[str, list[str]] = json.loads((FOLDER / "recipes.json").read_bytes())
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
MAX_DOWNLOADED = 1 << 30
# A header in an archive may claim any size, and is read into memory.
MAX_MEMORY = 2 << 30

# For each project, the versions that the index has in each form.
WHEELS: dict[str, set[Version]] = defaultdict(set)
SOURCES: dict[str, set[Version]] = defaultdict(set)
NATIVE_WHEELS: dict[str, set[Version]] = defaultdict(set)
MANIFEST: list[dict[str, Any]] = []
downloaded = 0


def forbid_escapes(event: str, _: object) -> None:
    """A second line of defence: pip would run a package's code in a child process."""
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        raise PermissionError("no program may run while a job's packages are fetched")
    if event in ("os.symlink", "os.link"):
        raise PermissionError("no link may be made while a job's packages are fetched")


def note_link(evaluator: Any, link: Any, evaluate: Any = LinkEvaluator.evaluate_link) -> Any:
    kind, detail = evaluate(evaluator, link)
    name = canonicalize_name(evaluator.project_name)
    try:
        if name in RECIPES:
            if kind == LinkType.candidate and Version(detail) not in map(Version, RECIPES[name]):
                return LinkType.format_unsupported, "no recipe suits this version"
        elif kind == LinkType.candidate:
            (WHEELS if link.is_wheel else SOURCES)[name].add(Version(detail))
        elif kind == LinkType.platform_mismatch and link.is_wheel and not link.is_yanked:
            NATIVE_WHEELS[name].add(Version(Wheel(link.filename).version))
    except InvalidVersion:
        pass
    return kind, detail


class Refusal(InstallationError):  # type: ignore[misc]
    def __init__(self, name: str, version: object, reason: str) -> None:
        super().__init__(f"{name} {version} cannot run in the sandbox: {reason}.")
        self.name, self.version = name, Version(str(version))


def resolve(resolver: Any, roots: list[Any], **named: Any) -> Any:
    try:
        return choose(resolver, roots, **named)
    except Refusal as refusal:
        # What goes wrong in a trial is not the user's error.
        logging.disable()
        # A job has no say in the tools that a package's build asks for.
        remedy = find_remedy(resolver, roots, refusal) if FORMS == "any" else ""
        logging.disable(logging.NOTSET)
        raise InstallationError(f"{refusal}{remedy}") from None


def explain(
    factory: Any, error: Any, limits: Any, original: Any = Factory.get_installation_error
) -> Any:
    """Names the versions that work, if the job or a package asks for another that has no recipe."""
    for requirement, parent in error.causes:
        name, request = requirement.project_name, requirement.get_candidate_lookup()[1]
        if name not in RECIPES or not request:
            continue
        wanted = request.specifier & limits[name].specifier if name in limits else request.specifier
        if not any(wanted.filter(RECIPES[name])):
            asker = f", which {parent.name} {parent.version} asks for," if parent else ""
            lines = " or ".join(f"`{name}=={version}`" for version in RECIPES[name])
            reason = f"mrhost has no recipe for it.\nThese versions work: {lines}."
            return InstallationError(f"{name}{wanted}{asker} cannot run in the sandbox: {reason}")
    return original(factory, error, limits)


def find_remedy(resolver: Any, roots: list[Any], refusal: Refusal) -> str:
    """Names another version of the package, or of one that the job pins, once it has been tried."""
    asked = {canonicalize_name(root.name): root for root in roots if root.name}
    pinned = [
        name
        for name, root in asked.items()
        if WHEELS[name] and not root.constraint and max(WHEELS[name]) not in root.specifier
    ]
    resolver.factory.preparer.require_hashes = False
    for name in [name for name in dict.fromkeys([refusal.name, *pinned]) if WHEELS[name]][:4]:
        newest = max(WHEELS[name])
        extras = ",".join(sorted(asked[name].extras)) if name in asked else ""
        is_later = name == refusal.name and newest > refusal.version
        line = f"{name}{f'[{extras}]' if extras else ''}{'>=' if is_later else '=='}{newest}"
        others = [root for root in roots if root.constraint or root is not asked.get(name)]
        if can_install(resolver, install_req_from_line(line, user_supplied=True), others):
            which = "A later version" if is_later else f"With {name} {newest}, the requirements"
            return f"\n{which} can: ask for `{line}`."
    return ""


def can_install(resolver: Any, request: Any, others: list[Any]) -> bool:
    try:
        alone = choose(resolver, [request], check_supported_wheels=True)
        chosen = alone.get_requirement(request.name)
        resolver.factory.preparer.prepare_linked_requirements_more([chosen])
        # A release that only reserves a name is a wheel too, with no code in it.
        if not chosen.is_wheel or not has_code(chosen.local_file_path):
            return False
        choose(resolver, [request, *others], check_supported_wheels=True)
    except (PipError, KeyError):
        return False
    return True


def has_code(wheel: str) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        modules = (file for file in archive.infolist() if file.filename.endswith((".py", ".so")))
        return any(module.file_size > 0 for module in modules)


def choose(resolver: Any, *arguments: Any, original: Any = Resolver.resolve, **named: Any) -> Any:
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
            raise Refusal(name, max(later), "it is published only as native code")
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
        if tool in FOREIGN_BUILDS and name not in RECIPES:
            reason = f"it has no WebAssembly wheel, and its source needs {FOREIGN_BUILDS[tool]}"
            raise Refusal(name, version, reason)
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
        # pip is about to read the wheel's metadata into memory.
        zip_files(request.local_file_path)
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


def stream(response: Any, *rest: Any, original: Any = HTTPResponse.stream, **named: Any) -> Any:
    """Counts all that pip reads from the network: the index's pages, and the packages."""
    global downloaded
    for chunk in original(response, *rest, **named):
        downloaded += len(chunk)
        if downloaded + (response.length_remaining or 0) > MAX_DOWNLOADED:
            raise InstallationError("the packages' downloads are larger than 1 GiB")
        yield chunk


def public_modules(wheel: str) -> list[str]:
    pattern = re.compile(r"([a-zA-Z]\w*)(/__init__\.py|\.py|\.[^/]*so)")
    matches = (pattern.fullmatch(installed_name(name)) for name in zip_files(wheel))
    return sorted({match[1] for match in matches if match} - {"test", "tests"})


def links_in(folder: str, names: list[str]) -> list[str]:
    """Only a folder that the user's own project names can have any."""
    return [name for name in names if Path(folder, name).is_symlink()]


def install(_: object, request: Any) -> None:
    name = canonicalize_name(request.name)
    package = {"name": name, "version": str(request.get_dist().version), "build_requires": None}
    if name in RECIPES:
        modules = [name]
    elif request.is_wheel:
        unpack_zip(request.local_file_path, FOLDER / "site", installed_name)
        modules = public_modules(request.local_file_path)
    else:
        source = Path(request.unpacked_source_directory)
        shutil.copytree(source, FOLDER / "source" / name, ignore=links_in)
        # The real names are known once it is built.
        modules, package["build_requires"] = [name], build_requires(source)
    MANIFEST.append({**package, "preload": modules if request.user_supplied else []})


def main() -> int:
    markers.default_environment = lambda: dict(GUEST)
    cmdoptions.check_dist_restriction = lambda *_: None
    LinkEvaluator.evaluate_link = note_link
    Resolver.resolve = resolve
    prepare._get_prepared_distribution = prepared
    prepare.unpack_file = req_install.unpack_file = unpack_source
    HTTPResponse.stream = stream
    Factory.make_requirements_from_spec = dependency
    Factory.get_installation_error = explain
    prepare.RequirementPreparer.save_linked_requirement = install
    sys.addaudithook(forbid_escapes)

    if sys.platform == "linux":
        lower_limit(resource.RLIMIT_DATA, MAX_MEMORY)
    # These three are the user's own limits on what may be chosen.
    keep_only((*SOURCE_SETTINGS, "constraint", "pre", "require-hashes"), WORKING)
    if ONLY_FOLDER:
        os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=Path(ONLY_FOLDER).as_uri())

    (FOLDER / "site").mkdir()
    os.chdir(PROJECT or FOLDER)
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
            print(Refusal(name, max(NATIVE_WHEELS[name]), reason), file=sys.stderr)
    MANIFEST.sort(key=lambda package: package["name"])
    (FOLDER / "manifest.json").write_text(json.dumps(MANIFEST), "utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
