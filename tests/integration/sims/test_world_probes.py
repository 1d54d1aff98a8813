"""The two trained reference models, on the real simulator."""

import pytest

import robotrial
from robotrial.policies.reference.world import Bystander, Dreamer


@pytest.mark.usefixtures("opengl")
def test_measurement_alone_tells_the_reference_models_apart(tmp_path):
    class SaysNone(Dreamer):
        coupling, supports, sampling = "none", Bystander.supports, Dreamer.sampling

    class SaysSequential(Bystander):
        coupling = "sequential"

    summary = robotrial.world(
        env="tabletop:pick-place",
        policies=[SaysNone(), SaysSequential()],
        axes=["future=donor", "video_steps=1", "action_steps=1"],
        trials=5,
        max_steps=32,
        workers=1,
        video="none",
        out=tmp_path / "run",
    )
    assert [each.causal.verdict for each in summary.world] == ["uses_future", "no_effect"]
    for result in summary.world:
        assert "coupling_not_as_declared" in {finding.code for finding in result.findings}
