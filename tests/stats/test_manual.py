import doctest
from pathlib import Path

from robotrial import stats

MANUAL = Path(__file__).parents[2] / "docs" / "statistics.md"


def test_the_examples_run():
    failed, attempted = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


def test_every_public_name_is_documented():
    text = MANUAL.read_text(encoding="utf-8")
    assert [name for name in stats.__all__ if name not in text] == []
