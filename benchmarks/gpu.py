"""On a machine with a CUDA GPU and PyTorch: is its work timed, do batches pay, does it draw?

python benchmarks/gpu.py [latency] [batches] [rendering]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ENV = "tabletop:push"
RUNS = 3
_PATCH = 8


class Queued:
    """Returns as soon as its kernels are queued, long before they have run."""

    cameras = ()

    def __init__(self):
        import torch

        self._matrix = torch.eye(8192, device="cuda", dtype=torch.bfloat16)

    def act(self, observation):
        product = self._matrix
        for _ in range(30):
            product = product @ self._matrix
        return product[0, :5] * 0


class Unbatched:
    """A transformer of 1.2 billion random bfloat16 weights over the patches of one camera."""

    cameras = ("front",)
    stateless = True

    def __init__(self):
        import torch

        torch.manual_seed(0)
        with torch.device("cuda"):
            layer = torch.nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True)
            self._body = torch.nn.Sequential(
                torch.nn.Linear(3 * _PATCH**2, 2048), torch.nn.TransformerEncoder(layer, 24)
            )
            self._head = torch.nn.Linear(2048, 8 * 5)
        self._body.to(torch.bfloat16).eval()

    def act(self, observation):
        return self._chunks([observation])[0]

    def _chunks(self, observations):
        import torch

        with torch.inference_mode():
            frames = torch.from_numpy(np.stack([each.images["front"] for each in observations]))
            patches = frames.cuda().unfold(1, _PATCH, _PATCH).unfold(2, _PATCH, _PATCH)
            tokens = self._body(patches.flatten(3).flatten(1, 2).bfloat16() / 255)
            return self._head(tokens.float().mean(1)).view(-1, 8, 5).cpu().numpy() / 10


class Batched(Unbatched):
    def act_batch(self, observations):
        return list(self._chunks(observations))


def robotrial(*arguments):
    """The command's JSON, and the seconds that its whole process took."""
    command = [sys.executable, "-m", "robotrial", *map(str, arguments), "--json"]
    begin = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - begin


def run(policy, *arguments):
    with tempfile.TemporaryDirectory() as out:
        summary, seconds = robotrial("run", "--policy", policy, *arguments, "--out", out)
        return summary, seconds, json.loads(Path(out, "manifest.json").read_text())


def latency():
    import torch

    policy, launches, kernels = Queued(), [], []
    for _ in range(60):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        begin = time.perf_counter()
        policy.act(None)
        launches.append((time.perf_counter() - begin) * 1000)
        end.record()
        torch.cuda.synchronize()
        kernels.append(start.elapsed_time(end))
    print(f"The call returns after {statistics.median(launches):.2f} ms.")
    print(f"CUDA's events time its kernels at {statistics.median(kernels):.1f} ms.")
    arguments = ("--env", ENV, "--policy", f"{__file__}:Queued", "--calls", 100, "--devices", 0)
    print("robotrial latency:", json.dumps(robotrial("latency", *arguments)[0]))


def batches():
    arguments = ("--env", ENV, "--trials", 300, "--workers", 15, "--video", "none")
    seconds = {"Unbatched": [], "Batched": []}
    for _ in range(RUNS):
        for name, taken in seconds.items():
            summary, wall, manifest = run(f"{__file__}:{name}", *arguments)
            taken.append(wall)
            copies, result = manifest["policies"][0]["copies"], summary["results"][0]
            print(f"{name}: {wall:.1f} s, copies {copies}, latency {result['latency_ms']}")
    alone, together = map(statistics.median, seconds.values())
    print(f"Medians {alone:.1f} s and {together:.1f} s: {alone / together:.2f} times.")


def rendering():
    from robotrial.core.environment import Start
    from robotrial.envs import open_benchmark
    from robotrial.physics.opengl import current_renderer

    env = open_benchmark(ENV, {"image_size": 480}).build("push")
    env.reset(Start(0, 0))
    env.render("front")
    begin = time.perf_counter()
    for _ in range(200):
        env.render("front")
    print(f"{current_renderer()}: {(time.perf_counter() - begin) * 5:.2f} ms a 480 px frame.")
    summary, wall, manifest = run("reference:camera", "--env", "tabletop")
    [result], machine = summary["results"], manifest["provenance"]
    print(f"reference:camera: {result['successes']} of {result['trials']} in {wall:.1f} s.")
    print("Recorded:", {key: machine[key] for key in ("renderer", "gpu")})


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores")
    for part in sys.argv[1:] or ("latency", "batches", "rendering"):
        {"latency": latency, "batches": batches, "rendering": rendering}[part]()
