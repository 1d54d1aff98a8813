"""LingBot-VA's caches, moved on by what was observed and by nothing else.

LeRobot writes each prediction into the cache and clears it out before the next. Here a prediction
is undone at once, and a chunk is written only when its frames have been seen.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch

Frame = dict[str, Any]
"""One picture for each camera, as the model's encoder takes them."""

_CACHE = "pos"
_LEDGER = ("mask", "id", "is_pred")


class Memory:
    """The attention cache and the video encoder's, for one trial."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._layers = [block.attn1 for block in model.transformer.blocks]
        self._encoders = [part for name, part in model._frozen.items() if "streaming" in name]
        self._recent: deque[tuple[Frame, list[Any]]] = deque(maxlen=2)
        """The latest frames at which a chunk ended, each with the encoder's state there."""

    @property
    def empty(self) -> bool:
        return not self._recent

    @property
    def size_bytes(self) -> int:
        """Of the keys and values that are in use."""
        caches = (layer.attn_caches[_CACHE] for layer in self._layers)
        return sum(
            int(c["mask"].sum()) * (c["k"][:, 0].nbytes + c["v"][:, 0].nbytes) for c in caches
        )

    def begin(self, first: Frame) -> Any:
        """Empty both caches, and encode the frame that a trial starts from."""
        model = self._model
        model._init_latent = self._encode_first(first)
        model._init_streaming_cache(model._init_latent)
        return model._init_latent

    def add(self, start: Frame, frames: Sequence[Frame], actions: Any) -> None:
        """Write one chunk: the frames that followed `start`, and the actions that led to them."""
        if self.empty:
            self.begin(start)
        for layer in self._layers:
            # In LeRobot, the prediction of this chunk has pushed the oldest out of a full cache.
            layer.allocate_slots(_CACHE, self._chunk_tokens)
        self._model._compute_kv_cache(list(frames), actions)
        self._recent.append((frames[-1], self._encoder_state()))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Undo the prediction made in the block. Only what it can overwrite is copied."""
        saved = []
        for layer in self._layers:
            cache = layer.attn_caches[_CACHE]
            ledger = {name: cache[name].clone() for name in _LEDGER}
            slots = layer.allocate_slots(_CACHE, self._chunk_tokens)
            cache.update({name: column.clone() for name, column in ledger.items()})
            saved.append((cache, ledger, slots, cache["k"][:, slots], cache["v"][:, slots]))
        try:
            yield
        finally:
            for cache, ledger, slots, keys, values in saved:
                cache.update(ledger)
                cache["k"][:, slots], cache["v"][:, slots] = keys, values

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Undo whatever is added in the block. This copies the whole cache."""
        caches = [deepcopy(layer.attn_caches) for layer in self._layers]
        encoder, recent = self._encoder_state(), self._recent.copy()
        frame_id = self._model._frame_st_id
        try:
            yield
        finally:
            for layer, cache in zip(self._layers, caches, strict=True):
                layer.attn_caches = cache
            self._set_encoder_state(encoder)
            self._recent, self._model._frame_st_id = recent, frame_id

    def encode(self, start: Frame, frames: Sequence[Frame]) -> Any:
        """The latents that `add` would write. From an unknown start, those of a clip of its own."""
        before = self._encoder_state()
        known = next((state for frame, state in self._recent if _same(frame, start)), None)
        try:
            if known is None:
                self._encode_first(start)
            else:
                self._set_encoder_state(known)
            return self._model._encode_frames(list(frames))
        finally:
            self._set_encoder_state(before)

    def latent_of(self, frame: Frame) -> Any:
        """As the first frame of a clip."""
        before = self._encoder_state()
        try:
            return self._encode_first(frame)
        finally:
            self._set_encoder_state(before)

    @property
    def _chunk_tokens(self) -> int:
        slots = len(self._layers[0].attn_caches[_CACHE]["mask"])
        return slots // int(self._model.config.attn_window // 2)

    def _encoder_state(self) -> list[Any]:
        """The encoder replaces its tensors and never writes into them, so they need no copy."""
        return [list(encoder.feat_cache) for encoder in self._encoders]

    def _set_encoder_state(self, state: list[Any]) -> None:
        for encoder, cache in zip(self._encoders, state, strict=True):
            encoder.feat_cache = list(cache)

    def _encode_first(self, frame: Frame) -> Any:
        for encoder in self._encoders:
            encoder.clear_cache()
        return self._model._encode_frames([frame])


def _same(a: Frame, b: Frame) -> bool:
    return all(torch.equal(a[camera], b[camera]) for camera in a)
