"""The conformance job, or a mapper whose source comes from `-D map=...`.

A Python build takes half a minute, so one component serves every test.
"""

import random  # noqa: F401 - Puts a seeded generator in the snapshot.

from conformance import Conformance


class Scripted(Conformance):
    def __init__(self):
        super().__init__()
        if source := self.config.get("map"):
            names = {**globals(), "self": self}
            exec(source, names)
            self.map = names["map"]
            self.map_setup = self.map_cleanup = lambda: None
            self.defaults = lambda: {"reducers": 0}
