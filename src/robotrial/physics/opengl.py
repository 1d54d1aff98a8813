"""Picks the OpenGL back end. MuJoCo reads the choice once, when it is first imported."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from robotrial.core.errors import InputError

INSTALL_HINT = (
    "Rendering needs an OpenGL back end, and this machine has none. On Debian or Ubuntu: "
    "sudo apt-get install libegl1 libgl1-mesa-dri (on Fedora: mesa-libEGL mesa-dri-drivers)."
)
_SWITCHED_OFF = ("disable", "disabled", "off", "false", "0")


@functools.cache
def choose_backend() -> str | None:
    """Set MUJOCO_GL unless the user has, and return it. None means that nothing can be drawn."""
    _load_triton_first()
    if not os.environ.get("MUJOCO_GL"):
        os.environ["MUJOCO_GL"] = _available_backend()
    backend = os.environ["MUJOCO_GL"].lower()
    return None if backend in _SWITCHED_OFF else backend


def require_backend() -> None:
    """Call before creating a rendering context."""
    if choose_backend() is None:
        raise InputError(INSTALL_HINT)


def current_renderer() -> str | None:
    """The back end and the device behind this process's current context, if it has one."""
    gl = sys.modules.get("OpenGL.GL")
    if gl is None and "mujoco" in sys.modules and choose_backend():
        from OpenGL import GL as gl  # type: ignore[no-redef]
    device = gl.glGetString(gl.GL_RENDERER) if gl else None
    return f"{choose_backend()}: {device.decode()}" if device else None


def _load_triton_first() -> None:
    """Triton, which much of PyTorch imports, crashes if Mesa has loaded its own LLVM before it."""
    found = None if "triton" in sys.modules else find_spec("triton")
    if found and found.origin and not _mesa_is_loaded():
        _library(str(Path(found.origin).with_name("_C") / "libtriton.so"))


def _mesa_is_loaded() -> bool:
    """It is then too late, and loading Triton would crash a process that may never need it."""
    maps = Path("/proc/self/maps")
    return maps.exists() and b"libLLVM" in maps.read_bytes()


def _available_backend() -> str:
    if sys.platform == "darwin":
        return "cgl"
    if _egl_has_a_device():
        return "egl"
    if _library("libOSMesa.so.8") or _library("libOSMesa.so.6"):
        return "osmesa"
    return "glfw" if os.environ.get("DISPLAY") else "disable"


def _library(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name)
    except OSError:
        return None


def _egl_has_a_device() -> bool:
    # libEGL only dispatches to drivers, and is often installed without any.
    egl = _library("libEGL.so.1")
    if egl is None:
        return False
    egl.eglGetProcAddress.restype = ctypes.c_void_p
    address = egl.eglGetProcAddress(b"eglQueryDevicesEXT")
    if not address:
        return False
    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    count = ctypes.c_int(0)
    return bool(signature(address)(0, None, ctypes.byref(count))) and count.value > 0
