"""Seeds `random` and `numpy.random` for the task when they are first used.

Unseeded, every task would go on from the snapshot's state. Seeded at once, every task would count
for `--incremental` as one that depends on its random numbers.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import _mrhost_native as native

GENERATOR: Any = vars(random)["_inst"]
# Every other method of the generator goes through these.
READERS = "random", "getrandbits", "getstate"
WRITERS = "seed", "setstate"
METHODS = {name: getattr(GENERATOR, name) for name in READERS + WRITERS}


class Forward(partial[Any]):
    """A function whose target can change after `from random import random`, at the speed of C."""

    def aim(self, target: Callable[..., Any]) -> None:
        self.__setstate__((target, (), {}, vars(self)))  # type: ignore[attr-defined]

    def __get__(self, instance: object, owner: object = None) -> Forward:
        """Like the method that it replaces, it takes no `self` from a class that holds it."""
        return self


FORWARDS = {name: Forward(method) for name, method in METHODS.items()}
for name, forward in FORWARDS.items():
    update_wrapper(forward, METHODS[name])
    vars(forward)["__self__"] = GENERATOR
    setattr(random, name, forward)


def first_use(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    for each, forward in FORWARDS.items():
        forward.aim(METHODS[each])
        vars(GENERATOR).pop(each, None)
    if name in READERS:
        GENERATOR.seed()
    try:
        return METHODS[name](*arguments, **keywords)
    except BaseException:
        if name in WRITERS:
            GENERATOR.seed()
        raise


def seed_numpy_on_first_use(module: Any) -> None:
    bits = module.get_bit_generator()
    is_due = False

    def seeded() -> Any:
        nonlocal is_due
        if is_due:
            is_due = False
            module.set_bit_generator(bits)
            module.seed()
        return bits

    class Unseeded:
        """Stands in for the bit generator, and for its lock, which every draw takes."""

        def __getattribute__(self, name: str) -> Any:
            if name == "lock":
                return self
            return bits.capsule if name == "capsule" else getattr(seeded(), name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(seeded(), name, value)

        def __enter__(self) -> None:
            seeded()

        def __exit__(self, *_: object) -> None:
            pass

    # This takes the lock too, and must not count as a use.
    module.set_bit_generator(Unseeded())
    is_due = True


class NumpyFinder:
    """Importing `numpy.random` would seed it, which is left to its first use too."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_unseeded(module: ModuleType) -> None:
                with fixed_entropy():
                    execute(module)
                seed_numpy_on_first_use(module)

            vars(spec.loader)["exec_module"] = execute_unseeded
        return spec


@contextmanager
def fixed_entropy() -> Iterator[None]:
    """Within it, the system's random bytes are the same in every task, and are not the host's."""
    native.fix_entropy(True)
    try:
        yield
    finally:
        native.fix_entropy(False)


def seed_on_first_use() -> None:
    GENERATOR.gauss_next = None
    for name, forward in FORWARDS.items():
        forward.aim(partial(first_use, name))
        setattr(GENERATOR, name, forward)
    if module := sys.modules.get("numpy.random"):
        seed_numpy_on_first_use(module)
    else:
        sys.meta_path.insert(0, NumpyFinder)
