"""The policies without a network as a LeRobot plug-in, in the three files that it looks for."""

from lerobot_policy_plain.configuration_plain import PlainConfig

__all__ = ["PlainConfig"]
