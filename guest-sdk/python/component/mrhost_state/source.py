"""A function's syntax tree, and its names."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from types import CodeType

Function = ast.FunctionDef | ast.Lambda


@cache
def _parse(path: str) -> ast.Module:
    # Of a script or a notebook's cell, `mrhost.run` brings only the definitions that are used.
    texts = getattr(sys.modules.get("mrhost._rebuild"), "DEFINITIONS", {}).get(path)
    if texts is None:
        with open(path, "rb") as file:
            texts = [file.read()]
    # Importing the file has given its warnings already.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.Module([node for text in texts for node in ast.parse(text, path).body], [])


def definitions(code: CodeType) -> list[tuple[Function, str]]:
    """Each with the name of the class around it. Only lambdas on one line give several."""
    return list(_search(_parse(code.co_filename), code, ""))


def _search(parent: ast.AST, code: CodeType, owner: str) -> Iterator[tuple[Function, str]]:
    line = code.co_firstlineno
    for node in ast.iter_child_nodes(parent):
        first = getattr([*getattr(node, "decorator_list", ()), node][0], "lineno", line)
        if first <= line <= getattr(node, "end_lineno", line):
            name = getattr(node, "name", "<lambda>")
            if isinstance(node, Function) and (first, name) == (line, code.co_name):
                yield node, owner
            yield from _search(node, code, name if isinstance(node, ast.ClassDef) else owner)


class Scope:
    def __init__(self, function: Function) -> None:
        given = function.args
        self.positional = [parameter.arg for parameter in given.posonlyargs + given.args]
        self.named = [parameter.arg for parameter in given.kwonlyargs]
        self.locals = {*self.positional, *self.named}
        self.locals.update(rest.arg for rest in (given.vararg, given.kwarg) if rest)
        self.globals: set[str] = set()
        # These may change at any moment, as when an inner function runs.
        self.volatile: set[str] = set()
        self.first_yield: int | None = None
        self._read(function.body if isinstance(function.body, list) else [function.body])

    def _read(self, body: list[ast.stmt] | list[ast.expr]) -> None:
        outer: set[str] = set()
        nodes: list[ast.AST] = [*reversed(body)]
        while nodes:
            match node := nodes.pop():
                case ast.Name():
                    if not isinstance(node.ctx, ast.Load):
                        self.locals.add(node.id)
                    continue
                case ast.FunctionDef() | ast.Lambda():
                    self.locals.add(getattr(node, "name", ""))
                    inner = (part for part in ast.walk(node) if isinstance(part, ast.Nonlocal))
                    self.volatile.update(name for part in inner for name in part.names)
                    nodes.append(node.args)
                    continue
                case ast.comprehension():
                    # Its variables are its own.
                    nodes += node.iter, *node.ifs
                    continue
                case ast.Global():
                    self.globals.update(node.names)
                case ast.Nonlocal():
                    outer.update(node.names)
                case ast.NamedExpr():
                    self.volatile.add(node.target.id)
                case ast.Yield() | ast.YieldFrom():
                    self.first_yield = self.first_yield or node.lineno
                case ast.alias():
                    self.locals.add(node.asname or node.name.partition(".")[0])
                case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                    self.locals.add(node.name or "")
                case ast.MatchMapping():
                    self.locals.add(node.rest or "")
            nodes += reversed([*ast.iter_child_nodes(node)])
        self.locals -= outer | self.globals


scope_of = cache(Scope)
