"""Reads rows through the binary, with no code between the reader and the writer."""

import json

from e2e.checks import MAP_ONLY


def reading(path, format, schema=None):
    """The flags that read `path`."""
    return ["--input", path, "--input-format", format, *(["--input-schema", schema] * bool(schema))]


def as_text(mrhost, path, format, *flags):
    """The rows that a mapper gets as JSON text, parsed."""
    return parsed(converted(mrhost, path, format, None, "text", *flags))


def as_columns(mrhost, path, format, schema, *flags):
    """The rows that a mapper gets under `schema`, as JSON Lines output shows them."""
    return parsed(converted(mrhost, path, format, schema, "jsonl", *flags))


def parsed(parts):
    return [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]


def converted(mrhost, path, format, schema, to, *flags):
    """The part files of the format `to` that the rows become."""
    output = ["--output-rows", "--output-format", to, "--output", "out", "--overwrite"]
    mrhost.run(*reading(path, format, schema), *MAP_ONLY, *output, *flags)
    return sorted((mrhost.folder / "out").glob("part-*"))
