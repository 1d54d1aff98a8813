"""Seeds and fingerprints: pure functions of names and numbers, the same on every machine."""

from __future__ import annotations

import hashlib
import json


def digest(*parts: object) -> str:
    """A 16-digit hash of JSON-like values."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """An independent seed for each list of parts. It has 31 bits, which every library takes."""
    return int(digest(*parts), 16) % 2**31
