"""The conformance job, or one whose source comes from `-D map=METHOD` or `-D job=MODULE`."""

import random  # noqa: F401 - The methods from -D use it.
from types import ModuleType

from conformance import Conformance
from mrhost._module import Module


class Scripted(Conformance):
    def __init__(self):
        super().__init__()
        if source := self.config.get("job"):
            module = ModuleType("job")
            exec(source, vars(module))
            self.__class__ = Module(module).job(None)
            self.__init__()
        elif source := self.config.get("map"):
            names = {**globals(), "self": self}
            exec(source, names)
            self.map = names["map"]
            self.map_setup = self.map_cleanup = lambda: None
            self.defaults = lambda: {"reducers": 0}
