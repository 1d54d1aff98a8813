"""Layer 1: what can be wrong with the data, or between the data, a policy and an environment."""

from robotrial.checks.suite import run_checks

__all__ = ["run_checks"]
