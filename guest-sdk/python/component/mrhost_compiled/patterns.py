"""Lays out a regular expression as steps for native/compiled/matcher.c.

`re` parses the pattern, and says what each of its classes holds. CPython keeps the patterns that
have backreferences, a group in a lookaround or inside a loop's body, or a loop around what may be
empty.
"""

from __future__ import annotations

import re
import struct
import warnings
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

_compiler, _parser = import_module("re._compiler"), import_module("re._parser")

STEP = struct.Struct("<iii16si")
MOST_STEPS = 2000
ENDLESS = 1 << 30
ASCII = "".join(map(chr, range(128)))

NO_OTHERS, ALL_OTHERS = -1, -2

Action = IntEnum(
    "Action", "ONE MOST ALL FEWEST MARK FORK JUMP ANCHOR PRESENT ABSENT ACCEPT", start=0
)
# Each has its number in matcher.h, and then the one for re.MULTILINE.
ANCHORS = {
    "AT_BEGINNING_STRING": (0, 0),
    "AT_BEGINNING": (0, 1),
    "AT_END_STRING": (2, 2),
    "AT_END": (3, 4),
    "AT_BOUNDARY": (5, 5),
}
CHARACTERS = "LITERAL", "NOT_LITERAL", "ANY", "IN"
REPEATS = {"MAX_REPEAT": Action.MOST, "POSSESSIVE_REPEAT": Action.ALL, "MIN_REPEAT": Action.FEWEST}


class Class(NamedTuple):
    """These are a bit for each ASCII character, and which of the others it has."""

    bits: bytes = b""
    others: int | Callable[[str], object] = NO_OTHERS


class Step(NamedTuple):
    action: int
    first: int = 0
    second: int = 0
    members: Class = Class()


Steps = list[Step]


class UnsuitedError(Exception):
    pass


def program_of(pattern: re.Pattern[Any]) -> tuple[object, ...] | None:
    if not isinstance(pattern.pattern, str):
        return None
    # Any warning was given when the job compiled the pattern.
    with warnings.catch_warnings(action="ignore"):
        tree = _parser.parse(pattern.pattern, pattern.flags)
    try:
        steps = [*_sequence(tree, pattern.flags), Step(Action.ACCEPT)]
    except UnsuitedError:
        return None
    tests = tuple({step.members.others: 0 for step in steps if callable(step.members.others)})

    def packed(step: Step, follower: Step, is_wide: bool) -> bytes:
        action = Action.ALL if _is_final(step, follower, is_wide) else step.action
        bits, others = step.members
        number = tests.index(others) if callable(others) else others
        return STEP.pack(action, step.first, step.second, bits, number)

    pairs = [*zip(steps, _followers(steps), strict=True)]
    programs = (b"".join(packed(*pair, is_wide) for pair in pairs) for is_wide in (False, True))
    return *programs, tests, pattern.groups, dict(pattern.groupindex)


def _followers(steps: Steps) -> Steps:
    """Returns the next step after each that is not a mark."""
    followers = steps[-1:]
    for step in reversed(steps[1:]):
        followers.append(followers[-1] if step.action == Action.MARK else step)
    return followers[::-1]


def _is_final(step: Step, follower: Step, is_wide: bool) -> bool:
    """A repeat need not give back a character that the next step cannot take."""
    own, other = step.members, follower.members
    takes_one = follower.action == Action.ONE or (
        follower.action <= Action.FEWEST and follower.first > 0
    )
    overlap = int.from_bytes(own.bits) & int.from_bytes(other.bits)
    may_overlap = is_wide and NO_OTHERS not in (own.others, other.others)
    return step.action == Action.MOST and takes_one and not overlap and not may_overlap


def _require(condition: object) -> None:
    if not condition:
        raise UnsuitedError


def _sequence(tree: Any, flags: int) -> Steps:
    steps = [step for node in tree for step in _node(node, flags)]
    _require(len(steps) < MOST_STEPS)
    return steps


def _node(node: Any, flags: int) -> Steps:
    match node[0].name, node[1]:
        case name, _ if name in CHARACTERS:
            return [Step(Action.ONE, members=_members(node, flags))]
        case name, (least, most, body) if name in REPEATS:
            return _repeat(REPEATS[name], least, min(most, ENDLESS), body, flags)
        case "SUBPATTERN", (group, added, removed, body):
            # `re` looks for a match's first character by the outer flags.
            _require(not added & (re.ASCII | re.UNICODE))
            steps = _sequence(body, _compiler._combine_flags(flags, added, removed))
            marks = [Step(Action.MARK, 2 * group + end) for end in (0, 1)] if group else []
            return [*marks[:1], *steps, *marks[1:]]
        case "BRANCH", (_, [*others, last]):
            steps = _sequence(last, flags)
            for body in reversed(others):
                own = [*_sequence(body, flags), Step(Action.JUMP, len(steps) + 1)]
                steps = [Step(Action.FORK, 1, len(own) + 1), *own, *steps]
            return steps
        case "AT", place if place.name in ANCHORS:
            number = ANCHORS[place.name][bool(flags & re.MULTILINE)]
            word = _members(_parser.parse(r"\w")[0], flags & re.ASCII) if number == 5 else Class()
            return [Step(Action.ANCHOR, number, members=word)]
        case "ASSERT" | "ASSERT_NOT" as name, (direction, body):
            steps = [*_sequence(body, flags), Step(Action.ACCEPT)]
            _require(not _count_marks(steps))
            action = Action.PRESENT if name == "ASSERT" else Action.ABSENT
            return [Step(action, len(steps) + 1, body.getwidth()[0] * (direction < 0)), *steps]
    raise UnsuitedError


def _count_marks(steps: Steps) -> int:
    return sum(step.action == Action.MARK for step in steps)


def _is_character(body: Any) -> bool:
    return len(body) == 1 and body[0][0].name in CHARACTERS


def _repeat(action: int, least: int, most: int, body: Any, flags: int) -> Steps:
    if _is_character(body):
        _require(least < ENDLESS)
        return [Step(action, least, most, _members(body[0], flags))]
    own = _sequence(body, flags)
    _require(action != Action.ALL and body.getwidth()[0] > 0)
    # `re` has its own rules for a group that some rounds of a loop do not reach.
    is_group = len(body) == 1 and body[0][0].name == "SUBPATTERN" and bool(body[0][1][0])
    _require(most <= 1 or _count_marks(own) == 2 * is_group)
    _require((least if most == ENDLESS else most) * len(own) < MOST_STEPS)

    def optional(steps: Steps) -> Steps:
        first, second = (1, len(steps) + 1) if action == Action.MOST else (len(steps) + 1, 1)
        return [Step(Action.FORK, first, second), *steps]

    if most == ENDLESS:
        return own * least + optional([*own, Step(Action.JUMP, -len(own) - 1)])
    rest: Steps = []
    for _ in range(most - least):
        rest = optional(own + rest)
    return own * least + rest


def _members(node: Any, flags: int) -> Class:
    name, content = node[0].name, node[1]
    if name == "LITERAL" and content < 128 and not flags & re.IGNORECASE:
        return Class(_as_bits([ASCII[content]]))
    return _class_of(node[0], tuple(content) if name == "IN" else content, flags)


@cache
def _class_of(kind: Any, content: Any, flags: int) -> Class:
    state = _parser.State()
    state.flags = flags if flags & re.ASCII else flags | re.UNICODE
    pattern = _compiler.compile(_parser.SubPattern(state, [(kind, content)]), state.flags)
    parts = content if kind.name == "IN" else [(kind, content)]
    others = pattern.match
    if not flags & re.IGNORECASE and all(_is_of_ascii(part.name, value) for part, value in parts):
        others = ALL_OTHERS if pattern.match("\x80") else NO_OTHERS
    return Class(_as_bits(pattern.findall(ASCII)), others)


def _is_of_ascii(name: str, value: Any) -> bool:
    """Whether this part of a class treats all the characters past ASCII alike."""
    highest = value[1] if name == "RANGE" else value
    return name in ("ANY", "NEGATE") or (name != "CATEGORY" and highest < 128)


def _as_bits(characters: list[str]) -> bytes:
    bits = bytearray(16)
    for code in map(ord, characters):
        bits[code & 15] |= 1 << (code >> 4)
    return bytes(bits)
