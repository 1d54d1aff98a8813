"""LeRobot datasets, v2.0 to v3.0, with GR00T's additions. Neither LeRobot nor torch is needed."""

from robotrial.datasets.lerobot.reader import LeRobot

__all__ = ["LeRobot"]
