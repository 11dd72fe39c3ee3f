"""Reads rows through the binary, with no code between the reader and the writer."""

import json

from e2e.checks import MAP_ONLY, part_lines


def reading(path, format, schema=None):
    """The flags that read `path`."""
    return ["--input", path, "--input-format", format, *(["--input-schema", schema] * bool(schema))]


def as_text(mrhost, path, format, *flags):
    """The rows that a mapper gets as JSON text, parsed."""
    lines = part_lines(mrhost, *reading(path, format), *MAP_ONLY, *flags)
    return [json.loads(line.split("\t", 1)[1]) for part in lines for line in part]


def as_columns(mrhost, path, format, schema, *flags):
    """The rows that a mapper gets under `schema`, as JSON Lines output shows them."""
    parts = converted(mrhost, path, format, schema, "jsonl", *flags)
    return [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]


def converted(mrhost, path, format, schema, to, *flags):
    """The part files of the format `to` that the rows become."""
    output = ["--output-rows", "--output-format", to, "--output", "out", "--overwrite"]
    mrhost.run(*reading(path, format, schema), *MAP_ONLY, *output, *flags)
    return sorted((mrhost.folder / "out").glob("part-*"))
