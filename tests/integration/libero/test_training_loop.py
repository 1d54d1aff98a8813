import robotrial
from robotrial.store import read_evidence


def test_a_pick_is_confirmed_on_stored_starts_that_selection_did_not_use(assets, tmp_path):
    scene = {"env": "libero:spatial", "env_args": assets | {"task_ids": 0, "image_size": 32}}
    quick = {"max_steps": 1, "workers": 1, "video": "none", "progress": False}
    checkpoints = robotrial.Checkpoints(tmp_path, trials=2, **scene, **quick)
    checkpoints.evaluate(1, "idle")
    confirmed = checkpoints.confirm("idle", trials=2)
    assert (confirmed.trials, confirmed.left_out) == (2, 0)
    assert read_evidence(confirmed.folder).trials["start"].to_list() == ["2", "3"]
