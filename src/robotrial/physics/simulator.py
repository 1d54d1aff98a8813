"""MuJoCo, imported after the OpenGL back end is chosen. Import it from here."""

from __future__ import annotations

import importlib
from typing import Any

from robotrial.physics.opengl import choose_backend

choose_backend()
mujoco: Any = importlib.import_module("mujoco")
