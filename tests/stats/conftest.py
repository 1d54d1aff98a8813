import pytest


@pytest.fixture
def measured():
    """Pass a figure through this, and `pytest -rP` shows it: the source of those in the manual."""

    def show(name, figure):
        print(f"{name}: {figure:.4f}")
        return figure

    return show
