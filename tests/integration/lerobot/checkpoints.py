"""Small checkpoints with random weights and PushT-like statistics, saved by LeRobot itself."""

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.processor import bind_relative_anchor

from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Spec

STATE, IMAGE = "observation.state", "observation.image"
PUSHT_INPUTS = {STATE: (2,), IMAGE: (3, 96, 96)}
PUSHT = Spec(Layout(2), Layout(2), {"top": (96, 96)})

ACT = {
    "chunk_size": 12,
    "n_action_steps": 5,
    "dim_model": 32,
    "n_heads": 2,
    "dim_feedforward": 32,
    "n_encoder_layers": 1,
    "n_vae_encoder_layers": 1,
    "pretrained_backbone_weights": None,
}
DIFFUSION = {
    "horizon": 8,
    "n_action_steps": 3,
    "down_dims": (16, 32),
    "diffusion_step_embed_dim": 16,
    "num_train_timesteps": 4,
    "pretrained_backbone_weights": None,
}
VQBET = {
    "n_obs_steps": 3,
    "action_chunk_size": 2,
    "gpt_n_layer": 1,
    "gpt_n_head": 2,
    "gpt_input_dim": 16,
    "gpt_output_dim": 16,
    "gpt_hidden_dim": 16,
    "vqvae_embedding_dim": 16,
    "pretrained_backbone_weights": None,
}


def statistics(shape):
    if len(shape) == 3:
        mean = torch.tensor([0.9, 0.8, 0.7]).reshape(3, 1, 1)
        return {"mean": mean, "std": mean / 4, "min": mean * 0, "max": mean * 0 + 1}
    mean = torch.linspace(230, 290, shape[0])
    spread = {"min": mean - 200, "max": mean + 190, "q01": mean - 150, "q99": mean + 160}
    return {"mean": mean, "std": mean / 2.5, **spread}


def save(folder, kind, settings, inputs=PUSHT_INPUTS, action=2, data=None, rename=None):
    """`data` gives the shapes that have statistics, where they are not those of `inputs`."""
    types = {STATE: FeatureType.STATE, "observation.environment_state": FeatureType.ENV}
    config = make_policy_config(
        kind,
        input_features={
            key: PolicyFeature(types.get(key, FeatureType.VISUAL), shape)
            for key, shape in inputs.items()
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (action,))},
        device="cpu",
        **settings,
    )
    torch.manual_seed(0)
    model = get_policy_class(kind)(config)
    model.save_pretrained(folder)
    shapes = {**inputs, "action": (action,)} if data is None else data
    stats = {key: statistics(shape) for key, shape in shapes.items()}
    before, after = make_pre_post_processors(config, dataset_stats=stats)
    before.steps[0].rename_map = rename or {}
    before.save_pretrained(folder)
    after.save_pretrained(folder)
    return folder


def episode(steps, spec=PUSHT, seed=0, instruction="push the block"):
    random = np.random.default_rng(seed)
    return [
        Observation(
            state=random.uniform(0, 512, spec.state.size),
            images={
                name: random.integers(0, 256, (*shape, 3), dtype=np.uint8)
                for name, shape in spec.cameras.items()
            },
            instruction=instruction,
            step=step,
        )
        for step in range(steps)
    ]


def lerobot_selector(folder, cameras=None):
    """From an observation to an action by LeRobot's own calls, queue and all."""
    config = PreTrainedConfig.from_pretrained(folder)
    model = get_policy_class(config.type).from_pretrained(folder)
    before, after = make_pre_post_processors(config, folder)
    bind_relative_anchor(model, before)

    def select(seen):
        batch = {STATE: torch.tensor(seen.state, dtype=torch.float32), "task": seen.instruction}
        for camera, key in (cameras or {"top": IMAGE}).items():
            batch[key] = torch.tensor(seen.images[camera].transpose(2, 0, 1) / 255).float()
        with torch.inference_mode():
            return after(model.select_action(before(batch)))[0].numpy()

    return select


def lerobot_actions(folder, observations, cameras=None, seed=lambda step: step):
    """With torch seeded before each step."""
    select, actions = lerobot_selector(folder, cameras), []
    for each in observations:
        torch.manual_seed(seed(each.step))
        actions.append(select(each))
    return np.array(actions)


def save_vision_language_model(folder):
    """SmolVLA builds on a SmolVLM, whose config and tokenizer it reads from this folder."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    marks = {
        "image_token": "<image>",
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
        "end_of_utterance_token": "<end_of_utterance>",
        "video_token": "<video>",
    }
    words = ["<pad>", "<unk>", *marks.values(), "push", "pull", "the", "block"]
    splitter = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=marks
    )
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor()
    ).save_pretrained(folder)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    transformers.SmolVLMConfig(
        vision_config={**small, "num_hidden_layers": 1, "image_size": 64, "patch_size": 16},
        text_config={
            **small,
            "model_type": "llama",
            "num_hidden_layers": 2,
            "num_key_value_heads": 2,
            "vocab_size": len(words),
        },
        image_token_id=2,
        pad_token_id=0,
    ).save_pretrained(folder)
    return {
        "vlm_model_name": str(folder),
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
        "chunk_size": 6,
        "n_action_steps": 4,
        "num_steps": 3,
    }
