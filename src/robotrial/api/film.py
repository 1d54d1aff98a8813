"""`film`: a video of any stored trial."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from robotrial.api.results import report
from robotrial.api.sources import with_shards_joined
from robotrial.core.errors import InputError, unknown
from robotrial.rollout.replay import film_trials
from robotrial.store import read_evidence, read_manifest


def film(
    run: Path | str,
    trials: int | Sequence[int] = (),
    *,
    policy: str | None = None,
    task: str | None = None,
    failures: bool = False,
    limit: int | None = None,
    env: object = None,
) -> list[Path]:
    """Replay trials from their stored actions, and add the videos to the run and its report.

    Give the trials' numbers, or take the first `limit` (5) that match `policy`, `task` and
    `failures`. A replay that departs from what was stored is refused. `env` is needed only if the
    run's environment was a Python object or has moved. Trials at the console are never replayed:
    the videos that were made of them are returned.
    """
    ids = [trials] if isinstance(trials, int) else list(trials)
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be 1 or more, not {limit}.")
    if ids and (policy or task or failures or limit):
        raise InputError("Give the trials' numbers or filters to choose them by, not both.")
    [folder] = map(Path, with_shards_joined([run]))
    ids = ids or _matching(folder, policy, task, failures, limit or 5)
    if read_manifest(folder).console:
        return _filmed_live(folder, ids, env)
    videos = film_trials(folder, ids, env)
    report(folder)
    return videos


def _filmed_live(folder: Path, ids: Sequence[int], env: object) -> list[Path]:
    videos = dict(read_evidence(folder).trials.select("trial", "video").iter_rows())
    lacking = [each for each in ids if not videos.get(each)]
    if lacking or env is not None:
        cause = f"Trial {lacking[0]} has no video" if lacking else "Leave out --env"
        raise InputError(f"{cause}: trials at the console are filmed as they run, never replayed.")
    return [folder / videos[each] for each in ids]


def _matching(
    folder: Path, policy: str | None, task: str | None, failures: bool, limit: int
) -> list[int]:
    table = read_evidence(folder).trials
    chosen = table.filter(
        table["steps"].is_not_null() | table["video"].is_not_null(), status="scored"
    )
    for column, name in (("policy", policy), ("task", task)):
        if name is not None:
            if name not in table[column]:
                raise unknown(column, name, table[column].unique(maintain_order=True))
            chosen = chosen.filter(chosen[column] == name)
    if failures:
        chosen = chosen.filter(success=False)
    if chosen.is_empty():
        raise InputError("No stored trial matches, so there is nothing to film.")
    return chosen["trial"].head(limit).to_list()
