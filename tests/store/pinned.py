"""The figures of a summary that a later release must still give for a stored run."""

FIELDS = {
    "results": (
        ("policy", "condition"),
        ("trials", "successes", "rate", "interval", "failures", "unscored", "latency_ms.p50"),
    ),
    "comparisons": (
        ("baseline", "candidate", "condition"),
        ("paired", "difference", "difference_interval", "p_value", "verdict"),
    ),
    "effects": (("policy", "axis", "level"), ("difference", "p_value", "verdict")),
    "offline": (("policy",), ("mse", "by_horizon", "baselines", "figures.gripper_f1.value")),
    "checks": (("subject",), ("checks.outcome",)),
    "world": (("policy",), ("causal.verdict", "quality.finder.objects")),
    "real": (("mode",), ("conduct.policy", "conduct.attempts", "conduct.voids", "unblinded.by")),
}


def pick(value, path):
    if not path:
        return value
    if isinstance(value, list):
        return [pick(each, path) for each in value]
    return pick(value[path[0]], path[1:])


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [rounded(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def figures_of(summary):
    """One line for each entry of `--json`, so that a difference reads plainly."""
    whole = summary.model_dump(mode="json")
    return {
        " | ".join([kind, *(str(entry[name]) for name in names), field]): str(
            rounded(pick(entry, field.split(".")))
        )
        for kind, (names, fields) in FIELDS.items()
        for entry in whole[kind]
        for field in fields
    }
