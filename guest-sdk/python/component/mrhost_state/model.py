"""Objects, variables and calls, as the analysis sees them."""

from __future__ import annotations

import ast
import copy
import os
from collections.abc import Callable, Hashable, Set
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Things = Set["Thing"]
# A file and a line.
Place = tuple[str, int]

NOTHING: Things = frozenset()

# The phases. SETUP is all that runs once in a task, with the module's code and the cleanup.
# The call of a cached function is a phase too: what it makes outlives the record.
SETUP, RECORD = "setup", "record"

# About a second's work in the sandbox.
MAX_STEPS = 50_000
# Deeper calls wait for their turn, which spares the stack.
MAX_DEPTH = 10


class Doubt(Exception):
    """Reads as a sentence: `job.py:12 changes what outlives a record`."""

    def __init__(self, path: str, line: int, reason: str) -> None:
        super().__init__(f"{path}:{line} {reason}")
        self.path, self.line, self.reason = path, line, reason


class PathDoubt(Doubt):
    """The state is only something cached about the input's path."""


class Kind(Enum):
    # A built-in container or value. It changes only by the methods that are known to change it.
    DATA = auto()
    # A NumPy array, whose slices are views.
    ARRAY = auto()
    # A library's object that no method changes, such as a path.
    SEALED = auto()
    # An iterator, a file, a hasher or the like. Any use changes it, but nothing that it is given.
    STATEFUL = auto()
    # An unknown library's object. Any use may change it, and all that it is given.
    FOREIGN = auto()
    # An instance of a class that has only the job's own code.
    OWN = auto()
    # A function, a class or a module.
    CODE = auto()


class Cell:
    """What a variable or a field may hold. It only grows, and then its readers run again."""

    __slots__ = ("readers", "things")

    def __init__(self) -> None:
        self.things = NOTHING
        self.readers: set[Frame] = set()

    def get(self, frame: Frame) -> Things:
        self.readers.add(frame.reader)
        return self.things

    def add(self, things: Things) -> None:
        if not things <= self.things:
            self.things = self.things | things
            for reader in self.readers:
                reader.analysis.due[reader] = None


class Thing:
    """Stands for all the objects that one place makes, or for some that the module has made."""

    # Where it was made, unless the module made it.
    place: Place | None = None
    # Of a tuple whose fields are known by position.
    size: int | None = None
    # Of a defaultdict.
    factory: Cell | None = None
    # Its class is one of the job's.
    is_own = False

    def __init__(self, kind: Kind = Kind.CODE, phase: object = SETUP, cls: Any = None) -> None:
        self.kind, self.phase, self.cls = kind, phase, cls
        # What it holds under a name or a constant key, under any other, and all of that.
        self.fields: dict[Hashable, Cell] = {}
        self.unnamed = Cell()
        self.contents = Cell()

    def field(self, name: Hashable) -> Cell:
        if name not in self.fields:
            self.fields[name] = Cell()
        return self.fields[name]

    def get(self, frame: Frame, name: Hashable) -> Things:
        if name is None:
            return self.contents.get(frame)
        return self.field(name).get(frame) | self.unnamed.get(frame)

    def put(self, things: Things, name: Hashable = None) -> None:
        (self.unnamed if name is None else self.field(name)).add(things)
        self.contents.add(things)

    def may_have(self, attribute: str) -> bool:
        return self.cls is None or hasattr(self.cls, attribute)


class _Plain(Thing):
    """Any value that cannot change and holds no other, such as a number or a string."""

    def get(self, frame: Frame, name: Hashable) -> Things:
        return ONLY_PLAIN

    def put(self, things: Things, name: Hashable = None) -> None:
        pass


PLAIN = _Plain(Kind.DATA)
ONLY_PLAIN: Things = frozenset({PLAIN})


class Live(Thing):
    """A function, a class or a module that is there already."""

    def __init__(self, value: Any) -> None:
        super().__init__()
        self.value = value


class Closure(Thing):
    """A function that `frame` defines."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda, frame: Frame) -> None:
        super().__init__(phase=frame.phase)
        self.node, self.frame = node, frame
        self.defaults: dict[str, Cell] = {}


class Bound(Thing):
    """A function with its first argument."""

    def __init__(self, function: Thing, receiver: Thing) -> None:
        super().__init__()
        self.function, self.receiver = function, receiver


class Method(Thing):
    """A library's method. With no receiver, its first argument is that."""

    def __init__(self, receiver: Thing | None, name: str) -> None:
        super().__init__()
        self.receiver, self.name = receiver, name


class Cached(Thing):
    """The functions that it holds, under `functools.cache`."""


class Partial(Thing):
    """A `functools.partial`. Its fields are `size` arguments by position, and others by name."""

    FUNCTION = ("function",)


class Super(Thing):
    def __init__(self, after: type, receiver: Thing) -> None:
        super().__init__()
        self.after, self.receiver = after, receiver


class Arguments(NamedTuple):
    positional: list[Things]
    named: dict[str, Things]
    # What any other parameter may get, as from `*items`.
    spread: Things = NOTHING

    def at(self, index: int) -> Things:
        return self.positional[index] if index < len(self.positional) else self.spread

    def after(self, count: int) -> Arguments:
        return self._replace(positional=self.positional[count:])

    def behind(self, first: Thing) -> Arguments:
        return self._replace(positional=[{first}, *self.positional])

    def all(self) -> Things:
        return frozenset(self.spread).union(*self.positional, *self.named.values())


NO_ARGUMENTS = Arguments([], {})


class Analysis:
    def __init__(self, folder: str, may_count: bool) -> None:
        self.folder = os.path.join(folder, "")
        # The method may add to counters and write to named outputs.
        self.may_count = may_count
        # The frames that have yet to run, or have read a cell that has grown since.
        self.due: dict[Frame, None] = {}
        self.steps = self.depth = 0
        # By the `id` of each object of the module's, which `alive` keeps from being reused.
        self.known: dict[int, Thing] = {}
        self.alive: list[object] = []
        # The defaultdicts that a record looks into, and all that one uses in another way.
        self.grown: dict[Thing, Place] = {}
        self.looked_at: set[Thing] = set()
        self.path_doubt: PathDoubt | None = None
        # The functions that a library is calling back.
        self.called_back: set[Thing] = set()
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        """The same object for the same key. That there are only so many ends the analysis."""
        if key not in self._made:
            self._made[key] = make(*arguments)
        made: T = self._made[key]
        return made

    def intern(self, make: Callable[..., T], *arguments: Hashable) -> T:
        return self.once((make, *arguments), make, *arguments)

    def owns(self, path: object) -> bool:
        return isinstance(path, str) and path.startswith(self.folder)

    def settle(self) -> None:
        while self.due:
            next(iter(self.due)).run()


class Frame:
    """The calls of one function, from one place, in one phase."""

    def __init__(self, analysis: Analysis, phase: object, body: Callable[[Frame], None]) -> None:
        self.analysis, self.phase, self.body = analysis, phase, body
        self.reader = self
        self.result = Cell()
        # Where it has got to.
        self.path, self.line = "", 1
        self.node: ast.AST | None = None
        self.is_running = False
        analysis.due[self] = None

    def run(self) -> None:
        analysis = self.analysis
        if self in analysis.due and not self.is_running and analysis.depth < MAX_DEPTH:
            del analysis.due[self]
            self.is_running = True
            analysis.depth += 1
            called_back, analysis.called_back = analysis.called_back, set()
            self.body(self)
            analysis.called_back = called_back
            analysis.depth -= 1
            self.is_running = False

    def cached(self) -> Frame:
        """Itself, for a call whose result is kept."""
        if self.phase is SETUP:
            return self
        frame = copy.copy(self)
        frame.phase = self.node or self.reader
        return frame

    def once(self, tag: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        """The same object each time that it comes to this place."""
        return self.analysis.once((self.reader, self.phase, self.node, tag), make, *arguments)

    def make(self, kind: Kind, cls: Any = None, tag: Hashable = None) -> Thing:
        thing = self.once((kind, cls, tag), Thing, kind, self.phase, cls)
        thing.place = thing.place or (self.path, self.line)
        return thing

    def make_data(self, things: Things = NOTHING, kind: Kind = Kind.DATA) -> Thing:
        """A new value of any shape, which stands for its new parts too."""
        thing = self.make(kind)
        thing.put({thing, *things})
        return thing

    def make_tuple(self, fields: list[Things]) -> Thing:
        thing = self.make(Kind.DATA, tuple, len(fields))
        thing.size = len(fields)
        for index, field in enumerate(fields):
            thing.put(field, index)
        return thing

    def change(self, thing: Thing, reason: str = "changes what outlives a record") -> None:
        if thing is not PLAIN and self.phase is not SETUP and thing.phase is not self.phase:
            raise self.doubt(reason)

    def step(self, count: int = 1) -> None:
        self.analysis.steps += count
        if self.analysis.steps > MAX_STEPS:
            raise self.doubt("is in more code than can be analysed")

    def doubt(self, reason: str, place: Place | None = None) -> Doubt:
        path, line = place or (self.path, self.line)
        return Doubt(path.removeprefix(self.analysis.folder), line, reason)
