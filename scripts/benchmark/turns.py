"""Times calls on the CPU in turns, so that a machine whose speed drifts slows them all alike."""

from collections.abc import Callable, Mapping
from random import Random
from statistics import median
from time import perf_counter

import onnxruntime as ort

# The turns end after this many seconds, within these counts.
SECONDS, LEAST_TURNS, MOST_TURNS = 5.0, 5, 201


def microseconds(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The median of each, after a turn to warm up. A call pays for the last one, so turns are shuffled."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    order, random, end = list(calls), Random(0), perf_counter() + SECONDS
    for turn in range(1 + MOST_TURNS):
        if turn > LEAST_TURNS and perf_counter() > end:
            break
        random.shuffle(order)
        for name in order:
            start = perf_counter()
            calls[name]()
            times[name].append(perf_counter() - start)
    return {name: median(own[1:]) * 1e6 for name, own in times.items()}


def session_options(threads: int) -> ort.SessionOptions:
    """For a session whose threads do not spin between runs, which would take cores from the other's turn."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
