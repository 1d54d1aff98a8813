"""Checks of a dataset alone: its files, its numbers, its timing and its splits."""

from robotrial.checks.data.inspection import check_dataset

__all__ = ["check_dataset"]
