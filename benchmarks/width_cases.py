"""The cases of width.py. Each makes its input in the current folder, and says what to call on it.

Heavy imports are local, since the process that measures imports this too.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

TOYS = Path(__file__).resolve().with_name("toys.py")


@dataclass(frozen=True)
class Call:
    """A function's arguments, from which `words` makes the command's."""

    args: tuple[str, ...] = ()
    options: dict[str, object] = field(default_factory=dict)

    def words(self, command: str) -> list[object]:
        words: list[object] = [command, *self.args]
        for key, value in self.options.items():
            if (command, key) in (("axes", "study"), ("film", "trials")):  # these have no flag
                words += value if isinstance(value, list) else [value]
            else:
                words += [f"--{key}", value]
        return words


@dataclass(frozen=True)
class Case:
    name: str
    """The command, then what sets this case apart."""
    size: str
    """With {} for the number that grows, which the work is proportional to."""
    small: int
    usual: int | None
    prepare: Callable[[int], Call]
    after: str | None = None
    """The case whose results are this one's input."""
    visit: Callable[[str, int], None] | None = None
    """For a server: what its user does with the link."""

    @property
    def command(self) -> str:
        return self.name.partition("-")[0]

    @property
    def sizes(self) -> dict[str, int]:
        larger = {"usual": self.usual, "large": 10 * self.usual} if self.usual else {}
        return {"small": self.small} | larger


def _policies(count):
    gains = (0.3 + 0.3 * number / count for number in range(count))
    return [
        {"name": f"p{number}", "policy": f"{TOYS}:Steer", "args": {"gain": gain}}
        for number, gain in enumerate(gains)
    ]


def _study(policies, **keys):
    study = {"env": f"{TOYS}:glides", "policies": policies, "out": "run"} | keys
    Path("study.yaml").write_text(json.dumps({k: v for k, v in study.items() if v is not None}))
    return Call(("study.yaml",))


def _run(policies=2, trials=2, axes=None, **sizes):
    return _study(_policies(policies), trials=trials, env_args=sizes, axes=axes)


def _drift(levels):
    return [{"axis": f"{TOYS}:drift", "args": {"levels": levels}}]


def _interrupted(trials):
    """As if the run had been killed two trials before its end."""
    log = Path("run/events.jsonl")
    lines = log.read_bytes().splitlines(keepends=True)
    rollouts = [n for n, line in enumerate(lines) if line.startswith(b'{"event":"rollout"')]
    log.write_bytes(b"".join(lines[: rollouts[-2]]))
    return Call(("study.yaml",))


def _unfilmed(count):
    from robotrial.store import read_evidence

    table = read_evidence(Path("run")).trials
    return Call(("run",), {"trials": table.filter(~table["sampled"])["trial"][:count].to_list()})


def _data(policies=1, episodes=6, steps=60, dims=6, camera=False):
    import made_up

    sizes = {"steps": steps, "dims": dims, "camera": camera}
    made_up.write_dataset(Path("train"), episodes, 0, **sizes)
    made_up.write_dataset(Path("test"), max(2, episodes // 4), 1, **sizes)
    return _study(_policies(policies), env=None, out=None, dataset="train", test_dataset="test")


def _axes(levels):
    _run(axes=_drift(levels))
    return Call(options={"study": "study.yaml", "sheet": "levels.png"})


def _world(trials):
    return _study([f"{TOYS}:Dreamer"], trials=trials)


def _real(trials):
    limits = {"joints": {"low": -1, "high": 1, "step": 2}}
    real = {"mode": "rehearsal", "tasks": {"glide": ""}, "limits": limits, "seconds": 0.02}
    _study(_policies(2), env=f"{TOYS}:Glide", env_args={"hz": 200}, trials=trials // 2, real=real)
    return Call(("study.yaml",), {"port": 0})


def _operate(link, trials):
    import httpx

    def wait_for(phase):
        while (state := client.get("state").json())["phase"] != phase:
            time.sleep(0.01)
        return state

    def press(button, trial, **more):
        about = {"by": "bench", "page": "bench", "trial": trial, "attempt": 1}
        request = about | {"request": f"{button} {trial}"} | more
        client.post(button, json=request).raise_for_status()

    with httpx.Client(base_url=link, trust_env=False, timeout=30) as client:
        for trial in range(trials):
            press("reset", trial)
            press("start", trial, ticked=len(wait_for("ready")["checklist"]))
            wait_for("scoring")
            press("score", trial, completed=trial % 3 > 0)


def _table(policies, tasks, starts):
    import made_up

    rates = {f"p{number}": 0.3 + 0.5 * number / policies for number in range(policies)}
    return made_up.trials(policies * tasks * starts, rates, tasks)


def _stored(policies=2, tasks=5, starts=20):
    import made_up

    made_up.write_run(_table(policies, tasks, starts), Path("run"))
    return Call(("run",))


def _sheet(policies=2, tasks=5, starts=20):
    import made_up

    made_up.write_sheet(_table(policies, tasks, starts), Path("sheet.csv"))
    return Call(("sheet.csv",))


def _folders(count):
    import made_up

    tables = _table(count, 5, 20).partition_by("policy")
    for number, table in enumerate(tables):
        made_up.write_run(table, Path(f"run-{number}"))
    return Call(tuple(f"run-{number}" for number in range(count)))


def _shards(count):
    """A made-up run, dealt out as --shard does. Its files of steps are empty."""
    from robotrial.core.study import parse_shard
    from robotrial.store import RunWriter, paths, read_manifest, read_plan, shards

    _stored(starts=10 * count)
    manifest, plan = read_manifest(Path("run")), read_plan(Path("run"))
    owners = plan.select(shards.shard_numbers(count)).to_series()
    lines = Path("run", paths.LOG).read_bytes().splitlines(keepends=True)
    for number in range(1, count + 1):
        shard, own = f"{number}/{count}", plan["trial"].filter(owners == number)
        with RunWriter(shards.shard_folder(Path("parts"), parse_shard(shard))) as writer:
            writer.begin(manifest.model_copy(update={"study": {"shard": shard}}), plan)
            writer.put(paths.LOG, b"".join(lines[2 * n] + lines[2 * n + 1] for n in own))
            for file in (writer.folder / paths.steps_file(trial) for trial in own):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
    return Call(("parts",))


def _rates(policies=6, tasks=4):
    import made_up

    made_up.write_rates(policies, tasks, Path("rates.csv"))
    return Call(("rates.csv",))


def _ask(link, calls):
    import numpy as np

    from robotrial import Observation
    from robotrial.policies.remote import connect

    with closing(connect(link, {})) as client:
        client.reset(0)
        for step, state in enumerate(np.random.default_rng(0).normal(size=(calls, 32))):
            client.act(Observation(state, step=step))


def _growing(name, make, **fixed):
    """`make`, with the size as its argument `name`."""
    return lambda size: make(**{name: size}, **fixed)


def _fixed(*args, **options):
    return lambda size: Call(args, options)


_STUDY = _fixed("study.yaml")
_LONG = {"camera": True, "episodes": 4}
_LATENCY = {"env": f"{TOYS}:glides", "policy": f"{TOYS}:Steer"}

# fmt: off
CASES = (
    Case("init", "one file", 1, None, _STUDY),
    Case("run-trials", "{} trials: 2 policies, 10 steps", 20, 200, lambda n: _run(trials=n // 2)),
    Case("run-resumed", "the last 2 of {} trials", 20, 200, _interrupted, after="run-trials"),
    Case("run-policies", "{} policies × 10 starts", 2, 3, _growing("policies", _run, trials=10)),
    Case("run-tasks", "{} tasks × 2 policies × 2 starts", 1, 10, _growing("tasks", _run)),
    Case("run-conditions", "{} levels × 2 policies × 5 starts", 1, 4,
         lambda n: _run(trials=5, axes=_drift(n))),
    Case("run-steps", "4 trials of {} steps, 32 dimensions, filmed", 10, 300,
         _growing("steps", _run, dims=32)),
    Case("check-episodes", "{} training episodes of 60 steps", 4, 50,
         _growing("episodes", _data)),
    Case("check-steps", "6 filmed episodes of {} steps", 30, 300,
         _growing("steps", _data, **_LONG)),
    Case("check-dimensions", "{} dimensions, 25 episodes", 2, 14,
         _growing("dims", _data, episodes=20)),
    Case("offline-episodes", "{} training episodes of 60 steps", 4, 50, _STUDY,
         after="check-episodes"),
    Case("offline-steps", "6 filmed episodes of {} steps", 30, 300, _STUDY, after="check-steps"),
    Case("offline-dimensions", "{} dimensions, 25 episodes", 2, 14, _STUDY,
         after="check-dimensions"),
    Case("offline-policies", "{} policies, 25 episodes", 1, 2,
         _growing("policies", _data, episodes=20)),
    Case("axes", "{} levels, with a contact sheet", 1, 10, _axes),
    Case("world", "{} trials a condition", 2, 24, _world),
    Case("real", "{} trials of 4 ticks, rehearsed", 2, 10, _real, visit=_operate),
    Case("unblind", "{} trials", 2, 10, _fixed("run"), after="real"),
    Case("report-policies", "{} policies × 100 starts", 2, 4, _growing("policies", _stored)),
    Case("report-tasks", "{} tasks × 2 policies × 20 starts", 1, 50, _growing("tasks", _stored)),
    Case("report-shards", "{} shards of 100 trials", 2, 16, _shards),
    Case("compare-folders", "{} run folders of 100 trials", 2, 5, _folders),
    Case("compare-sheet", "{} starts × 5 tasks × 6 policies", 2, 100,
         _growing("starts", _sheet, policies=6)),
    Case("agreement-policies", "{} policies × 4 tasks", 3, 8, _growing("policies", _rates)),
    Case("agreement-tasks", "{} tasks × 6 policies", 1, 8, _growing("tasks", _rates)),
    Case("film", "{} trials", 1, 5, _unfilmed, after="run-trials"),
    Case("export-csv", "{} trials", 20, 200, _fixed("run", "table.csv"), after="run-trials"),
    Case("export-lerobot", "the 2 episodes of each of {} tasks", 1, 10,
         _fixed("run", "data", format="lerobot", policy="p0"), after="run-tasks"),
    Case("plan", "what {} trials can show", 20, 500, lambda n: Call(options={"trials": n})),
    Case("latency", "{} calls", 20, 400, lambda n: Call(options=_LATENCY | {"calls": n})),
    Case("serve", "{} calls", 20, 400, _fixed(f"{TOYS}:Steer", port=0), visit=_ask),
)
# fmt: on
