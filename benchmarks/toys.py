"""An environment and policies that cost next to nothing, in any size, so that robotrial's own work
is what gets timed."""

import numpy as np

from robotrial import Axis, Benchmark, Future, Layout, Part, Prediction, Scene, Spec, Step, Task

SIDE, CHUNK = 32, 5


class Glide:
    """A point glides to the origin. It is never there before half of its steps are gone."""

    def __init__(self, dims=4, steps=10, camera=True, hz=50):
        action, state = (Layout.of(Part("joints", dims, "rad", m)) for m in ("delta", "absolute"))
        cameras = {"front": (SIDE, SIDE)} if camera else {}
        self.spec = Spec(action=action, state=state, cameras=cameras, control_hz=hz)
        self.dims, self.max_steps, self.place = dims, steps, np.zeros(dims)

    def reset(self, start):
        self.place, self.steps = np.random.default_rng(start.seed).uniform(-1, 1, self.dims), 0
        return Scene("glide home")

    def step(self, action):
        executed = action.clip(-1, 1)
        self.place, self.steps = self.place + executed * 4 / self.max_steps, self.steps + 1
        return Step(executed, 2 * self.steps > self.max_steps and abs(self.place[0]) < 0.05)

    def state(self):
        return self.place.copy()

    def render(self, camera):
        frame = np.full((SIDE, SIDE, 3), (40, 60, 90), np.uint8)
        row, column = (12 * (1 + self.place[:2].clip(-1, 1))).astype(int)
        frame[row : row + 6, column : column + 6] = 230, 60, 40
        return frame


def glides(tasks=1, steps=10, **sizes):
    names = (f"glide-{number}" for number in range(tasks))
    return Benchmark(
        tuple(Task(name, steps) for name in names), lambda _: Glide(steps=steps, **sizes)
    )


class Steer:
    cameras = ()

    def __init__(self, gain=0.4):
        self.gain = gain

    def act(self, observation):
        return np.tile(-self.gain * observation.state, (CHUNK, 1))


class Dreamer:
    """Imagines its way home, and heads for what it imagined."""

    cameras, coupling, supports = (), "sequential", ("inject", "skip")

    def reset(self, seed):
        self.seeds = np.random.default_rng(seed)

    def act(self, observation):
        return self.predict(observation, int(self.seeds.integers(2**31)))

    def predict(self, observation, seed, future="own", sampling=None):
        here = observation.state
        if future == "own":
            blur = np.random.default_rng(seed).normal(0, 0.01, (2, len(here)))
            future = Future(offsets=(2, 4), states=np.outer([0.75, 0.55], here) + blur)
        if future == "skip":
            return Prediction(np.tile(-0.4 * here, (CHUNK, 1)))
        return Prediction(np.tile(future.states[-1] - here, (CHUNK, 1)), future)

    def encode(self, observation, later):
        return Future(offsets=(2, 4), states=np.array([each.state for each in later]))


def drift(levels):
    """An axis: the state reads too high."""

    def apply(setup, level):
        setup.filter_state(lambda state: state + level)

    offsets = [round(0.002 * (1 + level), 3) for level in range(levels)]
    return Axis("drift", apply, levels=offsets, nominal=0, alters="state")
