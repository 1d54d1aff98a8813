"""Environments as users make them, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
UV = [sys.executable, "-m", "uv", "--quiet"]


def output_of(*command, cwd=ROOT, **options):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    """Starts empty, without even pip."""

    def __init__(self, folder, version):
        self.bin = folder / "bin"
        self.python = self.bin / "python"
        command = [f"python{version}", "-m", "venv", "--without-pip", folder]
        output_of(*command, env=os.environ | {"PYENV_VERSION": version})

    def uv_install(self, *args):
        output_of(*UV, "pip", "install", "--python", self.python, *args)

    def pip_install(self, *args):
        """With the newest pip, since the one that came with this Python may not run on that one."""
        self.uv_install("pip")
        output_of(self.python, "-m", "pip", "install", "--quiet", "--no-compile", *args)

    def versions(self):
        lines = output_of(*UV[:-1], "pip", "list", "--python", self.python, "--format", "freeze")
        return dict(line.split("==") for line in lines.splitlines())
