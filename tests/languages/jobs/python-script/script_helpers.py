"""A module beside the script, which the sandbox could not import."""

import ctypes  # noqa: F401

MARK = "!"


def _upper(text):
    return text.upper()


def shout(text):
    return _upper(text) + MARK
