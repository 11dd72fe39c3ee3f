"""Flags that run the two Rust test guests. Their sources say what each setting does."""

from support import example


def defines(settings):
    return [word for name, value in settings.items() for word in ("-D", f"{name}={value}")]


def probe(*roles, **settings):
    """The probe component as the mapper, and in any further `roles`.

    Where `at` names a step of another role, the probe takes that role too.
    """
    place = settings.get("at", "").partition(".")[0]
    role = {"reduce": "reducer", "combine": "combiner", "partition": "partitioner"}.get(
        place, place
    )
    roles = {"mapper", *roles, role} - {"", "map", "driver"}
    return ["--mapper", example("probe"), *defines({"roles": ",".join(sorted(roles)), **settings})]


def command(**settings):
    """The Streaming program as the mapper if `map` is set, and the reducer if `reduce` is."""
    flags = [
        flag for mode, flag in [("map", "--mapper"), ("reduce", "--reducer")] if mode in settings
    ]
    path = example("probe-command")
    return [*(word for flag in flags for word in (flag, path)), *defines(settings)]
