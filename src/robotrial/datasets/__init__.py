"""Recorded demonstrations: one reader for each format, behind one episode type."""

from robotrial.datasets.opening import open_dataset

__all__ = ["open_dataset"]
