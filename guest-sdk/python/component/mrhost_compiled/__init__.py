"""The interpreter's side of compiled code. native/compiled has the runtime that this code calls.

- `listing`: the job's functions, which the host compiles
- `task`: runs a batch compiled, and has the interpreter run the records that do not fit
- `objects`: tells the runtime what the job's functions, classes and constants are
- `catalog`: the parts of the standard library that compiled code may use
- `models`: some of those parts, written again so that they can be compiled
- `patterns`: lays out a regular expression for the runtime's matcher
"""
