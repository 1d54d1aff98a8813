import polars as pl
import pytest
from running import invoke

import robotrial
from robotrial.api.layers import publish, results_folder
from robotrial.core.checks import Check, CheckResult
from robotrial.core.dataset import DatasetRecord
from robotrial.core.layers import Measured
from robotrial.core.records import Finding
from robotrial.store.layers import put_results, read_results

DATA = DatasetRecord(name="demos", format="lerobot", revision="1", episodes=2)
FAULT = Finding(code="planted", severity="error", message="<b>A fault.</b>")


def checked(subject, *findings, revision=None, **files):
    check = Check(name="shapes", outcome="error" if findings else "pass", evidence="seen")
    data = DATA.model_copy(update={"name": subject, "revision": revision or subject})
    result = CheckResult(subject=subject, dataset=data, checks=(check,), findings=findings)
    return Measured(result, {"rows": pl.DataFrame({"a": [1]})}, files)


def test_the_newest_result_of_a_subject_counts_and_the_older_stay(tmp_path):
    put_results(tmp_path, [checked("a", FAULT), *(checked("b") for _ in range(10))])
    put_results(tmp_path, [checked("a")])
    found = read_results(tmp_path)
    assert [(r.subject, r.findings, r.folder.name) for r in found] == [
        ("a", (), "11"),
        ("b", (), "10"),
    ]
    assert "planted" in (tmp_path / "checks/0/result.json").read_text()
    assert pl.read_parquet(found[0].folder / "rows.parquet")["a"].to_list() == [1]


def test_the_same_data_under_another_path_is_checked_only_once(tmp_path):
    put_results(tmp_path, [checked("a", FAULT), checked("b"), checked("../a", revision="a")])
    assert [result.subject for result in read_results(tmp_path)] == ["../a", "b"]


def test_results_without_trials_make_a_report_and_an_error_fails_the_command(tmp_path):
    summary = publish(results_folder(tmp_path / "out", "check"), [checked("a", FAULT)])
    assert [layer.number for layer in summary.layers if layer.present] == [1]
    assert "&lt;b&gt;A fault." in summary.report.read_text()
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert invoke("report", moved).returncode == 1
    with pytest.raises(robotrial.InputError, match="have none"):
        robotrial.report(moved, min_rate=0.5)


def test_a_result_that_cannot_be_written_whole_leaves_none(tmp_path):
    with pytest.raises(robotrial.RunStopped):
        put_results(tmp_path, [checked("a", **{"no/such/folder.png": b""})])
    assert read_results(tmp_path) == []


def test_a_folder_of_other_files_and_a_damaged_result_are_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(robotrial.InputError, match="holds other files"):
        results_folder(tmp_path, "check")
    (stored,) = put_results(tmp_path / "out", [checked("a")])
    (stored.folder / "result.json").write_text("{")
    with pytest.raises(robotrial.InputError, match=r"result\.json is damaged"):
        robotrial.report(tmp_path / "out")
