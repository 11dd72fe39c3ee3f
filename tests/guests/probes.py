"""Flags that run the Rust test guests. Their sources say what each setting does."""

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


def steps_probe(*steps, **settings):
    """The probe with named jobs as the mapper. It lists `steps`, if there are any.

    Each setting is `NAME=…` for every job, or `JOB={"NAME": …}` for one.
    """
    flat = {"driver.jobs": ",".join(dict.fromkeys(steps)), "driver.steps": ",".join(steps)}
    for name, value in settings.items():
        each = value if isinstance(value, dict) else None
        flat.update({f"{name}:{key}": it for key, it in each.items()} if each else {name: value})
    return ["--mapper", "steps.wasm", *defines(flat)]
