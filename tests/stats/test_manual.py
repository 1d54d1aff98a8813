from pathlib import Path

from robotrial import stats

MANUAL = Path(__file__).parents[2] / "docs" / "statistics.md"


def test_every_public_name_is_documented():
    text = MANUAL.read_text(encoding="utf-8")
    assert [name for name in stats.__all__ if name not in text] == []
