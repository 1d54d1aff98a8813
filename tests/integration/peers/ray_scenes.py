"""Runs studies on a real Ray cluster, for test_ray.py, which starts this inside namespaces.

Each node sees a folder of its own in place of the project's, so the nodes share no user's file.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from robotrial.analysis import StopMonitor
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import RobotrialError
from robotrial.rollout.run import run_study

ADDRESS = "127.0.0.1:6390"
MODELS = """
import json, os, time
from pathlib import Path
import numpy as np
from toys import Walk, misbehave, note, toward

def where():
    return os.environ.get("NODE")

class SlowWalk(Walk):
    def __init__(self, log):
        super().__init__(pause=0.004)
        self.log = log

    def reset(self, start):
        note(self.log + ".txt", where())
        return super().reset(start)

class Batched:
    stateless, cameras = True, ("top",)

    def __init__(self, checkpoint):
        self.gain = float(Path(checkpoint).read_text())

    def act(self, observation):
        return self.act_batch([observation])[0]

    def act_batch(self, observations):
        time.sleep(0.04 if where() else 0)  # long enough for other requests to gather
        note(os.environ.get("CALLS"), json.dumps([where(), len(observations)]))
        return [self.gain * toward(each) for each in observations]

class Hangs:
    cameras = ()

    def reset(self, seed):
        pass

    def act(self, observation):
        return misbehave("hang") if observation.step == 3 else toward(observation)
"""


class Node:
    def __init__(self, root, name, *options):
        self.disk = root / name
        self.disk.mkdir()
        (self.disk / "weights.pt").write_text("0.3")
        project = root / "project"
        script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options]
        start += ["--object-store-memory=80000000", "--disable-usage-stats"]
        path = os.pathsep.join(filter(None, (str(project), os.environ.get("PYTHONPATH"))))
        own = {"NODE": name, "PYTHONPATH": path, "CALLS": str(root / "calls.txt")}
        self.process = psutil.Popen(
            ["unshare", "--mount", "sh", "-c", script, "sh", self.disk, project, *start],
            env=os.environ | own,
            cwd=root,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert any("runtime started" in line for line in self.process.stdout), f"no {name} node"

    def kill(self):
        """As a power cut would: nothing on it gets to say goodbye."""
        doomed = [self.process, *self.process.children(recursive=True)]
        for stop in (psutil.Process.suspend, psutil.Process.kill):
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    stop(process)

    def pretend_to_have(self, package, version):
        folder = self.disk / f"{package}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        return folder


class Watcher:
    def __init__(self, after=0, then=None):
        self.left, self.then = after, then

    def begin(self, folder, trials):
        pass

    def on_trial(self, trial, success):
        self.left -= 1
        if self.left == 0:
            self.then()


def run(watcher=None, **keys):
    """The message with which it was refused, if it was."""
    try:
        study = assemble_study(None, **keys)
        run_study(study, watcher or Watcher(), lambda rule, names: StopMonitor(rule, names).add)
    except RobotrialError as error:
        return str(error)
    return None


def main(root):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not reach a network"
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    project = root / "project"
    project.mkdir()
    os.chdir(project)
    shutil.copy(Path(__file__).parents[2] / "toys.py", project)
    (project / "models.py").write_text(MODELS)
    (project / "weights.pt").write_text("0.3")
    batched = {"name": "batched", "policy": f"{project}/models.py:Batched"}
    batched["checkpoint"] = project / "weights.pt"
    noisy = {"name": "noisy", "policy": "toys:Noisy", "args": {"noise": 1.0}}
    study = {"env": "models.py:SlowWalk", "env_args": {"log": str(root / "resets")}}
    study |= {"policies": [batched, noisy], "trials": 24}
    small = {**study, "policies": [batched], "trials": 1, "workers": 1, "ray": ADDRESS}
    said = {"no cluster": run(**small)}
    said["local"] = run(**study, workers=1, out=root / "local")

    head = ["--head", "--port=6390", "--include-dashboard=false", f"--temp-dir={root}/r"]
    gpu = Node(root, "gpu", *head, "--num-cpus=1", "--num-gpus=1")
    cpu = Node(root, "cpu", f"--address={ADDRESS}", "--num-cpus=3")
    said["too many workers"] = run(**small | {"workers": 4})
    fake = cpu.pretend_to_have("robotrial", "0.0.1")
    said["other robotrial"] = run(**small)
    shutil.rmtree(fake)
    fake = cpu.pretend_to_have("mujoco", "0.0.1")
    said["other simulator"] = run(**small | {"env": "tabletop", "env_args": {}, "video": "none"})
    shutil.rmtree(fake)
    (gpu.disk / "weights.pt").write_text("0.9")
    said["other weights"] = run(**small)
    (gpu.disk / "weights.pt").unlink()
    said["no weights"] = run(**small)
    (gpu.disk / "weights.pt").write_text("0.3")
    hangs = {"policies": ["models.py:Hangs"], "timeout": 0.5, "video": "none"}
    said["hang"] = run(**small | hangs, out=root / "hang")

    (root / "resets.txt").unlink()
    (root / "calls.txt").unlink(missing_ok=True)
    said["ray"] = run(Watcher(24, cpu.kill), **study, ray=ADDRESS, out=root / "ray")
    (root / "said.json").write_text(json.dumps(said))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
