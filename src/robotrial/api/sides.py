"""One study file for `run` and `real`: each command takes its own side of it."""

from __future__ import annotations

from robotrial.core.errors import InputError
from robotrial.core.study import Study

_FOR_BOTH = (
    *("policies", "seed", "baseline", "stop_early"),
    *("action_steps", "ensemble", "threads", "timeout"),
)
_ONLY_DRIVEN = ("action_steps", "ensemble", "threads", "timeout")
_DATA = ("dataset", "test_dataset", "horizon")


def without_hardware(study: Study) -> Study:
    """Without `real` if `env` is a simulator. Where `real` stays, `env` must not be opened."""
    if (real := study.real) is None:
        return study
    tabletop = isinstance(study.env, str) and study.env.partition(":")[0] == "tabletop"
    simulated = real.env is not None or tabletop or real.mode == "rehearsal"
    return study.model_copy(update={"real": None}) if simulated else study


def on_robot(study: Study) -> Study:
    """The study as the console reads it, with the robot as `env`."""
    real = study.real
    if real is None or real.env is None:
        if real and (real.env_args or real.trials):
            raise InputError(
                "`real.env_args` and `real.trials` go with `real.env`. Where `env` is the robot, "
                "put them beside it."
            )
        return study.model_copy(update=dict.fromkeys(_DATA))  # these are for `run` and `check`
    keys = [key for key in _FOR_BOTH if real.mode != "manual" or key not in _ONLY_DRIVEN]
    out = study.out and study.out.resolve()
    return Study(
        env=real.env,
        env_args=real.env_args,
        trials=real.trials,
        # The manifest stores `real`, and nothing may build the robot from a run folder.
        real=real.model_copy(update={"env": None, "env_args": {}, "trials": None}),
        out=out and out.with_name(f"{out.name}-real"),
        **{key: getattr(study, key) for key in keys},
    )
