from lerobot.processor.factory import make_policy_processor_pipelines


def make_plain_pre_post_processors(config, dataset_stats=None):
    """No steps, so that none costs lerobot-eval any time."""
    return make_policy_processor_pipelines(input_steps=[], output_steps=[])
