"""Layer 2: a policy's actions against recorded ones, and the ways in which that error misleads."""

from robotrial.offline.run import Watcher, run_offline

__all__ = ["Watcher", "run_offline"]
