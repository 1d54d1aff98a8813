"""What `serve` adds to a call with two 224 px images on loopback. The budget is 2 ms.

The server is a process of its own, and the policy does nothing, so a call's time is all overhead.
Exits with 1 if the median is over the budget.
"""

import argparse
import sys
from contextlib import closing
from time import perf_counter

import numpy as np
from harness import ROBOTRIAL, start, visiting

from robotrial.core.policy import Observation
from robotrial.policies.remote import connect

BUDGET_MS = 2.0
WARMUP_CALLS = 100


def still(observation):
    return np.zeros((50, 7))


def time_calls(act, calls):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), dtype=np.uint8)
    images = {"front": pixels[0], "wrist": pixels[1]}
    times = []
    for step in range(WARMUP_CALLS + calls):
        observation = Observation(np.zeros(8), images, "put the bowl on the plate", step)
        began = perf_counter()
        act(observation)
        times.append((perf_counter() - began) * 1000)
    return np.percentile(times[WARMUP_CALLS:], [50, 95, 99])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3000)
    calls = parser.parse_args().calls
    command = [*ROBOTRIAL, "serve", f"{__file__}:still", "--port", "0"]
    with (
        start(command) as server,
        visiting(server) as link,
        closing(connect(link, {})) as client,
    ):
        client.reset(0)
        served = time_calls(client.act, calls)
    p50, p95, p99 = served - time_calls(still, calls)
    print(f"serve adds {p50:.2f} ms (P50), {p95:.2f} ms (P95), {p99:.2f} ms (P99); {calls} calls")
    return int(p50 > BUDGET_MS)


if __name__ == "__main__":
    sys.exit(main())
