"""Points hf-libero at the test assets, for which it has no setting."""

from importlib import import_module

from rows import LIBERO_ASSETS


def use_test_assets() -> None:
    vars(import_module("libero.libero"))["_assets_path_cache"] = str(LIBERO_ASSETS)
