from contextlib import ExitStack
from functools import cache, partial

import pytest
from real.cell import FakeTimer, InlinePolicy, opened

from robotrial.real import players
from robotrial.rollout import provenance

versions = cache(provenance.package_versions)


@pytest.fixture
def console(tmp_path, monkeypatch):
    """Opens a study's console. Opening another first closes the last, as the next day would."""
    monkeypatch.setattr(provenance, "package_versions", versions)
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
