"""A run starts only in a folder that is empty or robotrial's own."""

import pytest
from running import study

from robotrial import InputError
from robotrial.core.checks import CheckResult


def test_a_run_starts_beside_earlier_checks_but_not_beside_other_files(tmp_path):
    (tmp_path / "again").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        study(tmp_path, trials=1)
    result = tmp_path / CheckResult.kind / "0" / "result.json"
    result.parent.mkdir(parents=True)
    result.touch()
    assert study(tmp_path, trials=1).summary.complete
