"""What can be told of this machine without loading any driver."""

from __future__ import annotations

import functools
import sys
from pathlib import Path

_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri", "/dev/accel", "/dev/accel0")


@functools.cache
def surely_has_no_gpu() -> bool:
    return sys.platform == "linux" and not any(Path(driver).exists() for driver in _DRIVERS)
