"""An analysis without its passwords, tokens and keys, for what is written to be passed on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl
from pydantic import BaseModel

from robotrial.analysis import Analysis
from robotrial.core.errors import InputError

HIDDEN = "(hidden)"

_KEY = r"(?:token|(?:api|access|private)[_-]?key|secret\w*|passw(?:or)?d|credentials?|signature)"
_SECRET_KEY = re.compile(rf"(?:{_KEY}|authorization)$", re.IGNORECASE)
_VALUE = r"[^\s&\"',;(){}]+"
_IN_TEXT = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"(?<=://)[^\s/@]+@", f"{HIDDEN}@"),
        (rf"({_KEY}(?:=[\"']?|[\"']: ?[\"']?)|[?&](?:key|sig)=|\bBearer ){_VALUE}", rf"\1{HIDDEN}"),
        (rf"({_KEY}) {_VALUE} against {_VALUE}", rf"\1 {HIDDEN} against {HIDDEN}"),
    )
]
_SETTINGS = ("environment_args", "factors", "mapping")
_SHORTEST = 8
"""A shorter secret is hidden where it is named, and not sought elsewhere: it may be a word."""
_TEXTS = ("policy", "task", "condition", "instruction", "error", "failure", "scene", "object")


def redacted(analysis: Analysis) -> Analysis:
    """Hides settings whose names mark them as secret, their values wherever else they are
    quoted, and credentials in addresses and error messages. No figure changes."""
    known = sorted(set(_secrets(analysis.summary, False)), key=len, reverse=True)

    def clean(text: str) -> str:
        for pattern, replacement in _IN_TEXT:
            text = pattern.sub(replacement, text)
        for secret in known:
            text = text.replace(secret, HIDDEN)
        return text

    arms = {(clean(policy), clean(name)): arm for (policy, name), arm in analysis.arms.items()}
    if len(arms) < len(analysis.arms):
        raise InputError("Two policies' names differ only in a secret. Give them other names.")
    return replace(
        analysis,
        summary=_cleaned(analysis.summary, clean),
        trials=analysis.trials.with_columns(_column(analysis.trials[n], clean) for n in _TEXTS),
        evidence=tuple(replace(e, policies=_cleaned(e.policies, clean)) for e in analysis.evidence),
        arms=arms,
    )


def _column(column: pl.Series, clean: Callable[[str], str]) -> pl.Series:
    changed = {text: new for text in column.drop_nulls().unique() if (new := clean(text)) != text}
    return column.replace(changed) if changed else column


def _secrets(value: object, in_settings: bool) -> Iterator[str]:
    if isinstance(value, BaseModel):
        for name, each in value:
            yield from _secrets(each, name in _SETTINGS)
    elif isinstance(value, dict) and in_settings:
        for key, each in value.items():
            if _SECRET_KEY.search(key) and len(str(each)) >= _SHORTEST:
                yield str(each)
            yield from _secrets(each, in_settings)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets(each, in_settings)


def _cleaned(value: Any, clean: Callable[[str], str], in_settings: bool = False) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, BaseModel):
        fields = {name: _cleaned(each, clean, name in _SETTINGS) for name, each in value}
        return value.model_copy(update=fields)
    if isinstance(value, dict):
        return {
            _cleaned(key, clean): HIDDEN
            if in_settings and _SECRET_KEY.search(key)
            else _cleaned(each, clean, in_settings)
            for key, each in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(_cleaned(each, clean, in_settings) for each in value)
    return value
