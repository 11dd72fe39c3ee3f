"""Results as a Markdown table."""

from .results import Figures, Result

HEADINGS = ["workload", "seconds", "of which fsync", "peak MiB", "open files"]
HEADINGS += ["against", "its seconds", "its peak MiB", "result", "target"]


def number(value: float | None) -> str:
    """Three significant digits, and never an exponent."""
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{round(value, 4):.3g}"


def goal(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else '**missed**'}"


def comparison(subject: Figures, rival: Figures) -> list[str]:
    speedup = rival.seconds / subject.seconds
    result, target = f"{number(speedup)}× the speed", ""
    if rival.least_speedup is not None:
        target = goal(f"≥ {rival.least_speedup:g}×", speedup >= rival.least_speedup)
    elif rival.most_slowdown is not None:
        result = f"{number(1 / speedup)}× the time"
        target = goal(f"≤ {rival.most_slowdown:g}×", 1 / speedup <= rival.most_slowdown)
    elif rival.most_extra is not None:
        extra = subject.seconds - rival.seconds
        result = f"{extra * 1000:.0f} ms more"
        target = goal(f"≤ {rival.most_extra * 1000:g} ms", extra <= rival.most_extra)
    return [rival.name, number(rival.seconds), number(rival.peak_mebibytes), result, target]


def lines(result: Result) -> list[list[str]]:
    subject, limit = result.subject, result.most_mebibytes
    own = [subject.seconds, subject.fsync_seconds, subject.peak_mebibytes, subject.open_files]
    left = [result.title, *map(number, own)]
    right = [comparison(subject, rival) for rival in result.rivals]
    if limit is not None:
        met = goal(f"≤ {limit} MiB", subject.peak_mebibytes <= limit)
        right.insert(0, ["", "", "", f"{number(subject.peak_mebibytes)} MiB", met])
    if (most := result.most_seconds) is not None:
        met = goal(f"≤ {most * 1000:g} ms", subject.seconds <= most)
        right.insert(0, ["", "", "", f"{number(subject.seconds * 1000)} ms", met])
    return [([""] * len(left) if index else left) + cells for index, cells in enumerate(right)]


def render(results: list[Result]) -> str:
    rows = [
        HEADINGS,
        ["---"] * len(HEADINGS),
        *(line for result in results for line in lines(result)),
    ]
    machines = "; ".join(sorted({result.machine for result in results}))
    runs = " or ".join(map(str, sorted({result.subject.runs for result in results})))
    note = f"Medians of {runs} runs (slow peers run once), on {machines}."
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{note}"
