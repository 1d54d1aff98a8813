"""From one policy's sums to its result, and the tables that are stored beside it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from robotrial.core.dataset import DatasetRecord
from robotrial.core.errors import InputError
from robotrial.core.layers import Measured
from robotrial.core.offline import BASELINES, Leakage, OfflineResult
from robotrial.core.records import Finding, Provenance
from robotrial.core.words import counted
from robotrial.datasets.leakage import Leaks
from robotrial.offline import bias, cameras, fit, futures, gripper, modes, opening, rotations, skill
from robotrial.offline.examination import Paper, Script
from robotrial.offline.tally import Sheet, Tally

_PER_EPISODE = {
    **{name: name for name in ("mse", "mae", "normalised_mse", "nll", "rotation_error", "drift")},
    **{name: name for name in ("gripper_f1", "gripper_timing", "best_of_k", "energy_score")},
    **{f"{name}_mse": f"{name}/all" for name in BASELINES},
    **{f"{name}_mse": f"policy/{name}" for name in ("moving", "still")},
}
_SWITCH_COLUMNS = {
    **dict.fromkeys(("episode", "gripper", "event"), pl.String),
    **dict.fromkeys(("recorded", "predicted"), pl.Int64),
}


@dataclass(frozen=True)
class Marker:
    """Holds what is the same for every policy."""

    paper: Paper
    episodes: Collection[str]
    """Those that could be read for all policies."""
    dataset: DatasetRecord
    training: DatasetRecord | None
    leaks: Leaks | None
    findings: Sequence[Finding]
    provenance: Provenance

    def mark(self, script: Script, inputs: str | None) -> Measured:
        yardstick, name = self.paper.yardstick, script.record.name
        sheet = Sheet(name, tally := script.tally.among(self.episodes), findings=[*script.findings])
        frames = sum(script.frames[key] for key in self.episodes)
        errors = self._account_for_faults(sheet, script, frames)
        switches = [each for each in script.switches if each.episode in self.episodes]
        fit.enter(sheet)
        rotations.enter(sheet, yardstick)
        segments = skill.enter(sheet, yardstick)
        cameras.enter(sheet)
        dimensions = tuple(fit.dimensions(sheet, yardstick, bias.enter(sheet, yardstick)))
        timings = gripper.enter(sheet, yardstick, switches)
        forks, leakage = modes.enter(sheet), self._leakage(sheet)
        opening.enter(sheet)
        imagined = futures.enter(sheet, script.offsets)
        result = OfflineResult(
            subject=name,
            inputs=inputs,
            findings=(*self.findings, *sheet.findings),
            provenance=self.provenance,
            policy=name,
            record=script.record,
            dataset=self.dataset,
            horizon=self.paper.horizon,
            mse=sheet.figures["mse"].value,
            by_dimension=tuple(each.mse for each in dimensions),
            by_horizon=_by_step(tally, "mse"),
            baselines=segments["all"].baselines,
            figures=sheet.figures,
            training=self.training,
            episodes=len(tally.by_episode("mse")),
            frames=frames,
            policy_errors=errors,
            dimensions=dimensions,
            mae_by_horizon=_by_step(tally, "mae"),
            baselines_by_horizon={key: _by_step(tally, key) for key in segments["all"].baselines},
            segments=segments,
            gripper=tuple(timings),
            modes=forks,
            leakage=leakage,
            imagined=imagined,
            references=sheet.references,
        )
        tables = {"episodes": self._by_episode(script, tally), "actions": self._actions(script)}
        if switches:
            tables["gripper"] = pl.DataFrame(switches, _SWITCH_COLUMNS, orient="row")
        return Measured(result, tables)

    def _account_for_faults(self, sheet: Sheet, script: Script, frames: int) -> int:
        faults = [each for key, each in script.faults.items() if key in self.episodes]
        if not faults:
            return 0
        count, first = sum(count for count, _ in faults), faults[0][1]
        if not frames:
            raise InputError(f"{sheet.policy!r} failed at every frame. The first was {first}")
        sheet.say(
            "policy_errors",
            f"gave no usable chunk at {count:,} of {count + frames:,} frames. Its figures leave "
            f"them out, so they flatter it. The first was {first}",
            "error",
        )
        return count

    def _leakage(self, sheet: Sheet) -> Leakage | None:
        if self.leaks is None:
            return None
        everything = set(self.episodes)
        copies, scenes = (
            everything & {*self.leaks.duplicates},
            everything & {*self.leaks.same_scene},
        )
        leaked = sheet.tally.among(copies | scenes).figure("mse", "MSE on leaked episodes")
        clean = sheet.tally.among(everything - copies - scenes).figure(
            "mse", "MSE on clean episodes"
        )
        if leaked and clean:
            sheet.figures["clean_mse"] = clean
            sheet.say(
                "error_without_leaks",
                f"has an MSE of {leaked.value:.3g} on the "
                f"{counted(len(copies | scenes), 'leaked episode')}, and {clean.value:.3g} on the "
                "others. Only the second says how it does on new data.",
                "warning" if leaked.value < clean.value else "note",
            )
        return Leakage(
            duplicates=len(copies), same_scene=len(scenes), mse_leaked=leaked, mse_clean=clean
        )

    def _by_episode(self, script: Script, tally: Tally) -> pl.DataFrame:
        ids = [each.id for each in self.paper.episodes if each.id in self.episodes]
        table = pl.DataFrame(
            {
                "episode": ids,
                "frames": [script.frames[key] for key in ids],
                "policy_errors": [script.faults.get(key, (0, ""))[0] for key in ids],
            }
        )
        if self.leaks is not None:
            leaked = [key in self.leaks.duplicates or key in self.leaks.same_scene for key in ids]
            table = table.with_columns(leaked=pl.Series(leaked))
        columns = {name: tally.by_episode(key) for name, key in _PER_EPISODE.items()}
        return table.with_columns(
            pl.Series(name, [values.get(key) for key in ids], pl.Float64)
            for name, values in columns.items()
            if any(value is not None for value in values.values())
        )

    def _actions(self, script: Script) -> pl.DataFrame:
        """The sampled episodes, chunk after chunk, as the policy would execute them."""
        tables = []
        for key in (each for each in self.paper.sample if each in script.sampled):
            scored = script.sampled[key]
            run = scored.at(scored.rows[(scored.rows - scored.rows[0]) % self.paper.horizon == 0])
            size = run.predicted.shape[2]
            columns = {
                "step": np.repeat(run.targets[run.valid], size),
                "dimension": np.tile(np.arange(size), run.valid.sum()),
                "recorded": run.recorded[run.valid].ravel(),
                "predicted": run.predicted[run.valid].ravel(),
            }
            tables.append(pl.DataFrame(columns).select(pl.lit(key).alias("episode"), pl.all()))
        return pl.concat(tables) if tables else pl.DataFrame(schema={"episode": pl.String})


def _by_step(tally: Tally, name: str) -> tuple[float, ...]:
    """Steps that no episode is long enough for are left off."""
    values = tally.values(f"{name}/horizon")
    return tuple(values[~np.isnan(values)].tolist())
