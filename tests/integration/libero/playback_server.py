"""An openpi server that plays a stored solution, and keeps every request for the test to check.

It needs nothing from robotrial's clients. Its arguments are the solution and a folder.
"""

import sys
from itertools import count
from pathlib import Path

import numpy as np
from policies.remote.stand_ins import openpi_server

CHUNK = 10


def main(solution, folder):
    states, actions, numbers = solution["states"], solution["actions"], count()

    def model(inputs):
        # The protocol has no step and no reset, so the robot's state says how far the trial is.
        distances = np.abs(states - inputs["observation/state"]).max(axis=1)
        step = int(distances.argmin())
        np.savez(folder / f"{next(numbers):04}.npz", step=step, **inputs)
        return {"actions": actions[step : step + CHUNK]}

    with openpi_server(model) as url:
        print(url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(dict(np.load(sys.argv[1])), Path(sys.argv[2]))
