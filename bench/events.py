"""Times work on PyTorch's CUDA stream with events."""

import importlib
from collections.abc import Callable
from typing import Any

# A call that waits for the device would outlast any hold.
LONGEST_HOLD = 200_000_000


def mean_seconds(call: Callable[[], object], count: int, hold: int = 0) -> float:
    """For one of several calls that are queued back to back.

    hold: the cycles for which the device first waits, so that no host time counts. If the host was
        not done by then, it starts again with more.
    """
    cuda: Any = importlib.import_module("torch").cuda
    start, end = (cuda.Event(enable_timing=True) for _ in range(2))
    if hold:
        cuda._sleep(hold)
    start.record()
    for _ in range(count):
        call()
    end.record()
    was_late = 0 < hold < LONGEST_HOLD and start.query()
    end.synchronize()
    if was_late:
        return mean_seconds(call, count, 3 * hold)
    return float(start.elapsed_time(end)) / 1000 / count
