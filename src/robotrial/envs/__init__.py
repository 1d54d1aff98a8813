"""Environments: one adapter for each simulator, and the check that every adapter must pass."""

from robotrial.envs.conformance import check_environment
from robotrial.envs.registry import open_benchmark

__all__ = ["check_environment", "open_benchmark"]
