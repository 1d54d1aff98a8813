import dataclasses

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from robotrial.core.steps import Calls, Steps
from robotrial.store import RunWriter, read_steps


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.integers(0, 4), st.booleans())
def test_steps_come_back_as_they_were_stored(tmp_path_factory, seed, count, state_size, ragged):
    random = np.random.default_rng(seed)
    observed = np.flatnonzero(np.r_[True, random.random(count - 1) < random.random()])
    lengths = random.integers(1, 4, len(observed)) if ragged else np.full(len(observed), 2)
    timings = random.random((2, len(observed)))
    calls = Calls(
        observed, observed + 1, *timings, observed == 0, lengths, random.random((lengths.sum(), 3))
    )
    steps = Steps(
        np.arange(count) / 20,
        random.random((count, state_size)),
        *random.choice([np.nan, 0.25, -3], (3, count, 3)),
        random.integers(-1, 3, count),
        *random.choice([np.nan, 0, 1], (3, count)),
        incidents=((0, "collision", "palm: 桌"), (0, "dropped", "")),
        calls=calls,
    )
    folder = tmp_path_factory.mktemp("steps")
    with RunWriter(folder) as writer:
        writer.put_steps(1234, steps)
    np.testing.assert_equal(dataclasses.asdict(read_steps(folder, 1234)), dataclasses.asdict(steps))
