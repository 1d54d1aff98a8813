"""The mapping between an environment and a policy, as small declared transforms."""

from robotrial.transforms.mapping import Mapping, build_mapping
from robotrial.transforms.presets import default_preset, with_default_preset

__all__ = ["Mapping", "build_mapping", "default_preset", "with_default_preset"]
