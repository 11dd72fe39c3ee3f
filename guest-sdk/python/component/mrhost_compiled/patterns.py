"""Lays out a regular expression as steps for native/compiled/matcher.c, which takes ASCII text.

`re` parses the pattern, and says what each of its classes holds. CPython keeps the patterns that
have backreferences, groups in a loop or a lookaround, or a loop around what may be empty.
"""

from __future__ import annotations

import re
import struct
import warnings
from enum import IntEnum
from importlib import import_module
from typing import Any

_compiler, _parser = import_module("re._compiler"), import_module("re._parser")

STEP = struct.Struct("<iii16s")
MOST_STEPS = 2000
ENDLESS = 1 << 30
ASCII = "".join(map(chr, range(128)))

Action = IntEnum("Action", "ONE MOST ALL FEWEST MARK FORK JUMP ANCHOR NEIGHBOUR ACCEPT", start=0)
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

Steps = list[bytes]


class UnsuitedError(Exception):
    pass


def program_of(pattern: re.Pattern[Any]) -> tuple[bytes, int, dict[str, int]] | None:
    if not isinstance(pattern.pattern, str):
        return None
    # Any warning was given when the job compiled the pattern.
    with warnings.catch_warnings(action="ignore"):
        tree = _parser.parse(pattern.pattern, pattern.flags)
    try:
        steps = [*_sequence(tree, pattern.flags), _step(Action.ACCEPT)]
    except UnsuitedError:
        return None
    return (
        b"".join(map(_without_retries, steps, _followers(steps))),
        pattern.groups,
        dict(pattern.groupindex),
    )


def _followers(steps: Steps) -> Steps:
    """Returns the next step after each that is not a mark."""
    followers = steps[-1:]
    for step in reversed(steps[1:]):
        followers.append(followers[-1] if STEP.unpack(step)[0] == Action.MARK else step)
    return followers[::-1]


def _without_retries(step: bytes, follower: bytes) -> bytes:
    """A repeat need not give back a character that the next step cannot take."""
    action, least, most, members = STEP.unpack(step)
    next_action, next_least, _, next_members = STEP.unpack(follower)
    takes_one = next_action == Action.ONE or (next_action <= Action.FEWEST and next_least > 0)
    overlap = int.from_bytes(members) & int.from_bytes(next_members)
    is_final = action == Action.MOST and takes_one and not overlap
    return _step(Action.ALL, least, most, members) if is_final else step


def _step(action: int, first: int = 0, second: int = 0, members: bytes = b"") -> bytes:
    return STEP.pack(action, first, second, members)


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
            return [_step(Action.ONE, members=_members(node, flags))]
        case name, (least, most, body) if name in REPEATS:
            return _repeat(REPEATS[name], least, min(most, ENDLESS), body, flags)
        case "SUBPATTERN", (group, added, removed, body):
            # `re` looks for a match's first character by the outer flags.
            _require(not added & (re.ASCII | re.UNICODE))
            steps = _sequence(body, _compiler._combine_flags(flags, added, removed))
            marks = [_step(Action.MARK, 2 * group + end) for end in (0, 1)] if group else []
            return [*marks[:1], *steps, *marks[1:]]
        case "BRANCH", (_, [*others, last]):
            steps = _sequence(last, flags)
            for body in reversed(others):
                own = [*_sequence(body, flags), _step(Action.JUMP, len(steps) + 1)]
                steps = [_step(Action.FORK, 1, len(own) + 1), *own, *steps]
            return steps
        case "AT", place if place.name in ANCHORS:
            number = ANCHORS[place.name][bool(flags & re.MULTILINE)]
            return [_step(Action.ANCHOR, number, members=_as_bits(re.findall(r"\w", ASCII)))]
        case "ASSERT" | "ASSERT_NOT" as name, (direction, body) if _is_character(body):
            members = _members(body[0], flags)
            return [_step(Action.NEIGHBOUR, min(direction, 0), name == "ASSERT", members)]
    raise UnsuitedError


def _is_character(body: Any) -> bool:
    return len(body) == 1 and body[0][0].name in CHARACTERS


def _repeat(action: int, least: int, most: int, body: Any, flags: int) -> Steps:
    if _is_character(body):
        _require(least < ENDLESS)
        return [_step(action, least, most, _members(body[0], flags))]
    own = _sequence(body, flags)
    has_groups = any(STEP.unpack(step)[0] == Action.MARK for step in own)
    _require(action != Action.ALL and body.getwidth()[0] > 0 and (most <= 1 or not has_groups))
    _require((least if most == ENDLESS else most) * len(own) < MOST_STEPS)

    def optional(steps: Steps) -> Steps:
        first, second = (1, len(steps) + 1) if action == Action.MOST else (len(steps) + 1, 1)
        return [_step(Action.FORK, first, second), *steps]

    if most == ENDLESS:
        return own * least + optional([*own, _step(Action.JUMP, -len(own) - 1)])
    rest: Steps = []
    for _ in range(most - least):
        rest = optional(own + rest)
    return own * least + rest


def _members(node: Any, flags: int) -> bytes:
    if node[0].name == "LITERAL" and not flags & re.IGNORECASE:
        return _as_bits([*ASCII[node[1] : node[1] + 1]])
    state = _parser.State()
    state.flags = flags
    return _as_bits(_compiler.compile(_parser.SubPattern(state, [node]), flags).findall(ASCII))


def _as_bits(characters: list[str]) -> bytes:
    bits = bytearray(16)
    for code in map(ord, characters):
        bits[code & 15] |= 1 << (code >> 4)
    return bytes(bits)
