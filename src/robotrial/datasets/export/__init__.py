"""Writes episodes in LeRobot's v3.0 format, without LeRobot."""

from robotrial.datasets.export.lerobot import Demonstration, Origin, write_lerobot

__all__ = ["Demonstration", "Origin", "write_lerobot"]
