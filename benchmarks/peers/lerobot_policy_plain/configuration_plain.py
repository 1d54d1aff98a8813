from dataclasses import dataclass

from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from plain_policies import POLICIES


@PreTrainedConfig.register_subclass("plain")
@dataclass
class PlainConfig(PreTrainedConfig):
    kind: str = "numpy"

    observation_delta_indices = action_delta_indices = reward_delta_indices = None

    def __post_init__(self):
        super().__post_init__()
        shape = (POLICIES[self.kind]().actions,)
        self.output_features = {"action": PolicyFeature(FeatureType.ACTION, shape)}

    def validate_features(self):
        """Any picture and state will do."""

    def get_optimizer_preset(self):
        raise NotImplementedError("There is nothing to train.")

    get_scheduler_preset = get_optimizer_preset
