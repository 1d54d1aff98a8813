from contextlib import ExitStack
from functools import partial

import pytest
from real.cell import FakeTimer, InlinePolicy, opened

from robotrial.real import players


@pytest.fixture
def console(tmp_path, monkeypatch):
    """Opens a study's console. Opening another first closes the last, as the next day would."""
    with ExitStack() as stack:

        def console(fields, latency=lambda step: 0.0, inline=True, timer=None):
            stack.close()
            timer = timer or FakeTimer()
            if inline:
                stand_in = partial(InlinePolicy, timer, latency)
                monkeypatch.setattr(players, "PolicyProcess", stand_in)
            return stack.enter_context(opened(fields, tmp_path / "run", timer))

        console.close = stack.close
        yield console
