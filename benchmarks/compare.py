"""Print the peer table: ``python -m benchmarks.compare [WORD ...] [--scale 0.1]``."""

import argparse
import gc

from fastcmb.scaling.workloads import best_time

from .peers import THREADS
from .registry import OURS, cases


def seconds(value):
    """Write a time with three digits."""
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if value >= pair[1]), ("µs", 1e-6))
    return f"{value / size:.3g} {unit}"


def row(*cells):
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells):
    """Print the head of a Markdown table."""
    row(*cells)
    print("|---" * len(cells) + "|")


def measure(calls, budget):
    """Time each call. Quick ones take a second turn, so that a slow spell hits none alone."""
    times = {}
    for name, call in calls.items():
        first = best_time(call, 0)
        times[name] = first if first > 10 * budget else min(first, best_time(call, budget))
    return {
        name: min(time, best_time(calls[name], budget)) if time < budget else time
        for name, time in times.items()
    }


def main():
    """Time the chosen cases, and print each beside its peers and target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run the cases whose group or name holds one of these"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full sizes")
    arguments = parser.parse_args()
    print(f"Best times with {THREADS} threads. The ratio is the peer's time over fastcmb's.\n")
    head("Work", "Rows", "fastcmb", "Peer", "Peer's time", "Ratio", "Target")
    for case in cases().values():
        if arguments.words and not any(
            word == case.group or word in case.name for word in arguments.words
        ):
            continue
        rows = case.sized(arguments.scale)
        times = measure(case.build(rows), min(1.0, arguments.scale))
        ours = times.pop(OURS)
        first = (case.name, f"{rows:,}", seconds(ours))
        for prefix, target in case.targets.items():
            peer = min((name for name in times if name.startswith(prefix)), key=times.get)
            ratio = times[peer] / ours
            row(
                *first,
                peer,
                seconds(times[peer]),
                f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}",
                f"{round(target, 2):g}" + " (missed)" * (ratio < target) if target else "",
            )
            first = ("",) * 3
        if not case.targets:
            row(*first, *("",) * 4)
        gc.collect()


if __name__ == "__main__":
    main()
