"""Run folders and sheets with known contents, written through the real store."""

import io

import numpy as np
import polars as pl
from PIL import Image

from robotrial.analysis import analyse
from robotrial.core.environment import Task
from robotrial.core.events import RigFaulted, Rollout, Verdict
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance
from robotrial.core.spec import Layout, Part, Spec
from robotrial.core.steps import Calls, Steps
from robotrial.core.trial import NOMINAL, Condition, Delay
from robotrial.store import Manifest, RunWriter, read_evidence
from robotrial.video import Video

STEPS, HZ = 20, 10.0
GREY_A_STEP = 10
"""The frame of step k is a grey of this times k, so that a test can tell which one is shown."""

HOSTILE = (
    "</script><img src=x onerror=alert(1)><!--",
    '[bold red]$\\frac{a$ | *"x"* `y` @team #1 \x1b[2J 策略',
    "=HYPERLINK(1) <script>alert(2)</script> {{ 7 * 7 }}",
)


def sheet(outcomes, name="sheet.csv", **columns):
    """Imported results: `outcomes` maps each policy to its trials' outcomes."""
    rows = [(policy, success) for policy, column in outcomes.items() for success in column]
    table = pl.DataFrame(rows, {"policy": pl.String, "success": pl.Boolean}, orient="row")
    table = table.with_columns(pl.Series(name, values) for name, values in columns.items())
    return Evidence(name, trial_table(table), tuple(PolicyRecord(name=name) for name in outcomes))


def outcomes(successes, trials):
    return [True] * successes + [False] * (trials - successes)


def write_run(
    folder,
    policies=("old", "new"),
    tasks=("pick", "push"),
    delays=(),
    solves=lambda policy, start: start < (3, 9)[policy],
    filmed=lambda policy, start: start in (2, 4),
    lost=(),
    mapped=False,
    text="put the cube away",
):
    """Ten starts a task, of which 2 and 4 are the random sample. Returns the run's analysis."""
    conditions = [NOMINAL]
    conditions += [
        Condition(f"delay {ms} ms", "delay", float(ms), "ms", ("clock",), Delay(ms))
        for ms in delays
    ]
    plan = pl.DataFrame(
        [
            (policy, task, condition.name, start, 2**60 + 100 * number + start, start in (2, 4))
            for start in range(10)
            for number, task in enumerate(tasks)
            for condition in conditions
            for policy in policies
        ],
        ["policy", "task", "condition", "start", "seed", "sampled"],
        orient="row",
    ).with_columns(trial=pl.int_range(pl.len()))
    video = _video()
    with RunWriter(folder) as writer:
        writer.begin(_manifest(policies, tasks, conditions, mapped, text), plan)
        writer.put("frames/0-0.png", _png())
        events = []
        for row in plan.iter_rows(named=True):
            trial, policy = row["trial"], policies.index(row["policy"])
            if trial in lost:
                events.append(RigFaulted(trial=trial, attempt=1, error=text, gave_up=True))
                continue
            success = solves(policy, row["start"]) and row["condition"] == NOMINAL.name
            events += _events(row, success, text)
            if filmed(policy, row["start"]):
                writer.put_steps(trial, _steps(trial, mapped))
                events.append(writer.put_video(trial, 1, video))
        writer.log(*events)
    return analyse([read_evidence(folder)])


def _manifest(policies, tasks, conditions, mapped, text):
    spec = Spec(Layout.of(Part("move", 2), Part(text)), Layout.of(Part("hand", 2)), control_hz=HZ)
    return Manifest(
        study={},
        protocol=ProtocolRecord(
            environment=text,
            tasks=tuple(Task(task, STEPS, ("reached", text)) for task in tasks),
            success_rule="any_step",
            control_hz=HZ,
            spec=spec,
        ),
        policies=tuple(
            PolicyRecord(
                name=name,
                identity=f"identity-{index}",
                checkpoint=f"weights-{index}.pt",
                checkpoint_hash=f"hash-{index}",
                code_commit="c0ffee",
                action_steps=4 + index,
                factors={"model": name},
                mapping=({"flip": text},) if mapped else (),
                first_frames={"front": "frames/0-0.png"},
            )
            for index, name in enumerate(policies)
        ),
        conditions=tuple(conditions),
        provenance=Provenance(workers=2, gpu="Test GPU"),
    )


def _events(row, success, text):
    key = {"trial": row["trial"], "attempt": 1}
    rollout = Rollout(
        **key,
        end_reason="success" if success else "timeout",
        max_steps=STEPS,
        steps=STEPS,
        success_step=5 + row["start"] if success else None,
        fingerprint=str(row["seed"]),
        instruction=text,
        calls=21,
        latency_ms=(3.0, 40.0),
        latency_counts=(18, 2),
        warmup_ms=(900.0,),
    )
    failure = None if success else text
    return rollout, Verdict(**key, success=success, progress=1 if success else 0.5, failure=failure)


def _steps(trial, mapped):
    """The first number of the state is 100 × trial + step."""
    step = np.arange(STEPS)
    action = np.column_stack([np.sin(step / 3), np.cos(step / 3), step > 8])
    proposed = np.column_stack([action, step]) if mapped else action.copy()
    proposed[0] = np.nan
    asked = step[1:]
    return Steps(
        time=step / HZ,
        state=np.column_stack([100.0 * trial + step, np.zeros(STEPS)]),
        proposed=proposed,
        mapped=action,
        executed=action.clip(-0.8, 0.8),
        call=step - 1,
        success=np.zeros(STEPS),
        progress=step / STEPS,
        reward=np.full(STEPS, np.nan),
        incidents=((8, "grasped", "<b>cube</b>"),),
        calls=Calls(asked, asked, asked * 1.0, asked * 0.0, asked < 2, asked**0, proposed[1:]),
    )


def _video():
    video = Video(HZ)
    for step in range(STEPS):
        video.add(np.full((48, 64, 3), GREY_A_STEP * step, np.uint8))
    return video.finish()


def _png():
    buffer = io.BytesIO()
    Image.new("RGB", (24, 16), "teal").save(buffer, "png")
    return buffer.getvalue()
