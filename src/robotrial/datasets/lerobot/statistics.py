"""The statistics that are stored for normalising."""

from __future__ import annotations

import numpy as np
from pydantic import JsonValue

from robotrial.core.spec import Array
from robotrial.datasets.faults import Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.lerobot.metadata import Loose

_WHOLE, _BY_EPISODE = "meta/stats.json", "meta/episodes_stats.jsonl"
Statistics = dict[str, dict[str, Array]]


class _Moments(Loose):
    min: JsonValue
    max: JsonValue
    mean: JsonValue
    std: JsonValue
    count: tuple[int]


class _Line(Loose):
    stats: dict[str, _Moments]


def read_statistics(folder: Folder, version: str, columns: list[str]) -> Statistics:
    """Those that LeRobot would use: in v2.1 it merges the episodes' own."""
    merge = _BY_EPISODE in folder and (version == "v2.1" or _WHOLE not in folder)
    try:
        if merge:
            lines = folder.json(_BY_EPISODE, list[_Line], lines=True)
            shared = [key for key in columns if lines and all(key in e.stats for e in lines)]
            return {key: _merge([line.stats[key] for line in lines]) for key in shared}
        stored = folder.json(_WHOLE, dict[str, JsonValue]) if _WHOLE in folder else {}
        return {
            key: {kind: np.array(values, dtype=np.float64) for kind, values in kinds.items()}
            for key in columns
            if isinstance(kinds := stored.get(key), dict)
        }
    except Unreadable:
        raise
    except (TypeError, ValueError):
        raise Unreadable(_BY_EPISODE if merge else _WHOLE, "its numbers are misshapen") from None


def _merge(episodes: list[_Moments]) -> dict[str, Array]:
    low, high, mean, std = (
        np.array([getattr(each, kind) for each in episodes], dtype=np.float64)
        for kind in ("min", "max", "mean", "std")
    )
    counts = np.array([max(1, each.count[0]) for each in episodes])
    overall = np.average(mean, axis=0, weights=counts)
    variance = np.average(std**2 + (mean - overall) ** 2, axis=0, weights=counts)
    return {"min": low.min(0), "max": high.max(0), "mean": overall, "std": np.sqrt(variance)}
