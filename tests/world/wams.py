"""A hand that carries a block to a pad, and world action models for it whose truth is known."""

import numpy as np

from robotrial import Future, Layout, Observation, Part, Prediction, Scene, Spec, Step
from robotrial.core.policy import Calibration

SIDE, SPEED, CHUNK = 64, 0.04, 4
TABLE, RED, BLUE, DARK = (200, 190, 170), (220, 40, 40), (40, 80, 220), (30, 30, 30)
HAND, BLOCK, PAD = slice(0, 2), slice(2, 4), slice(4, 6)


def advance(state, action):
    """The block sticks to the hand once it has been reached."""
    state, move = state.copy(), SPEED * np.clip(action, -1, 1)
    if np.linalg.norm(state[HAND] - state[BLOCK]) < 0.02:
        state[BLOCK] += move
    state[HAND] += move
    return state


def best_action(state):
    holds = np.linalg.norm(state[HAND] - state[BLOCK]) < 0.02
    way = state[PAD] - state[BLOCK] if holds else state[BLOCK] - state[HAND]
    return np.clip(way / SPEED, -1, 1)


def draw(state, side=SIDE):
    frame = np.full((side, side, 3), TABLE, np.uint8)
    centres = (np.arange(side) + 0.5) / side
    for part, colour, half in ((PAD, BLUE, 0.08), (BLOCK, RED, 0.045), (HAND, DARK, 0.01)):
        x, y = state[part]
        frame[np.ix_(abs(centres - y) <= half, abs(centres - x) <= half)] = colour
    return frame


class Carry:
    spec = Spec(
        action=Layout.of(Part("move", 2, mode="delta"), limit=1),
        state=Layout.of(Part("hand", 2, "m"), Part("block", 2, "m"), Part("pad", 2, "m")),
        cameras={"top": (SIDE, SIDE)},
        control_hz=10,
        hold=(0, 0),
    )
    max_steps = 32

    def reset(self, start):
        rng = np.random.default_rng(start.seed)
        way = np.exp(1j * rng.uniform(0, 2 * np.pi))
        block, pad = 0.5 + 0.5j - 0.3 * way, 0.5 + 0.5j + 0.35 * way
        hand = block + 0.15 * np.exp(1j * rng.uniform(0, 2 * np.pi))
        self.now = np.array([hand, block, pad]).view(float)
        return Scene("carry the block to the pad")

    def step(self, action):
        self.now = advance(self.now, action)
        there = np.linalg.norm(self.now[BLOCK] - self.now[PAD]) < 0.03
        return Step(np.clip(action, -1, 1), there)

    def state(self):
        return self.now.copy()

    def render(self, camera):
        return draw(self.now)

    def calibration(self, camera):
        lens = np.array([[SIDE, 0, -0.5], [0, SIDE, -0.5], [0, 0, 1]])
        return Calibration(lens, np.eye(4))

    def objects(self):
        return {"block": (*self.now[BLOCK], 1), "pad": (*self.now[PAD], 1)}


class Planner:
    """Imagines its plan exactly, in states and frames, and reads its actions off that future.

    Its latent is each step's move, so another episode's future carries that episode's actions.
    """

    coupling = "sequential"
    supports = ("skip", "inject")
    sampling = {"video_steps": 2}
    offsets = (1, 2, 3, 4)
    noise = 0.05

    def reset(self, seed):
        self.seeds = np.random.default_rng(seed)

    def act(self, observation):
        return self.predict(observation, int(self.seeds.integers(2**31)))

    def predict(self, observation, seed, future="own", sampling=None):
        video, action = map(np.random.default_rng, ((seed, 0), (seed, 1)))
        steps = (sampling or self.sampling).get("video_steps", 2)
        plan = self.plan(observation.state, video, steps)
        if future == "own":
            future = self.imagine(observation.state, plan, video)
        skipped = future == "skip"
        actions = self.choose(plan, None if skipped else future, action)
        cost = {"video_steps": 0 if skipped else steps, "tokens": 64, "cache_hits": 3}
        return Prediction(actions, None if skipped else future, cost)

    def plan(self, state, rng, steps):
        moves = []
        for _ in range(CHUNK):  # one video step is too few: the plan barely gets going
            move = best_action(state) * (0.2 if steps == 1 else 1)
            moves.append(np.clip(move + self.noise * rng.normal(size=2), -1, 1))
            state = advance(state, moves[-1])
        return np.array(moves)

    def imagine(self, state, plan, rng):
        states = [state]
        for move in plan:
            states.append(advance(states[-1], move))
        return self.express(state, np.array(states[1:]), plan, rng)

    def express(self, now, states, plan, rng):
        return Future(self.offsets, plan, {"top": np.array([draw(s) for s in states])}, states)

    def choose(self, plan, future, rng):
        return np.zeros_like(plan) if future is None else future.latent

    def encode(self, observation, later):
        hands = np.array([each.state[HAND] for each in (observation, *later)])
        return Future(self.offsets, np.diff(hands, axis=0) / SPEED)

    def dream(self, observation, prediction):
        state = observation.state
        for move in prediction.actions:
            state = advance(state, move)
        return Observation(state, {"top": draw(state)}, step=observation.step + CHUNK)


class Onlooker(Planner):
    """Imagines the same, and acts from its plan whatever the future."""

    coupling = "none"
    sampling = {}

    def choose(self, plan, future, rng):
        return plan


class Flincher(Onlooker):
    """Any future that is not its own halves its actions, which says nothing of what is in it."""

    coupling = None

    def choose(self, plan, future, rng):
        return plan if future is None or np.array_equal(future.latent, plan) else plan / 2


class Painter(Onlooker):
    """Frames only, and no other ability."""

    supports = ()
    coupling = encode = dream = None

    def __init__(self, block="right", grain=0, side=SIDE):
        self.block, self.grain, self.side = block, grain, side

    def express(self, now, states, plan, rng):
        moved = np.linalg.norm(states[:, BLOCK] - now[BLOCK], axis=1) > 0
        states[moved, BLOCK] = {"erased": -1, "frozen": now[BLOCK]}.get(
            self.block, states[moved, BLOCK]
        )
        frames = np.array([draw(state, self.side) for state in states])
        frames = frames + self.grain * rng.normal(size=frames.shape)
        return Future(self.offsets, images={"top": frames.clip(0, 255).astype(np.uint8)})


class Reckoner(Painter):
    """States only, with the block `off` metres to one side."""

    cameras = ()

    def __init__(self, off=0.0):
        self.off = off

    def express(self, now, states, plan, rng):
        states[:, BLOCK.start] += self.off
        return Future(self.offsets, states=states)


class Wanderer(Onlooker):
    """Each dream slides the whole scene by 0.3 m, so only its first prediction is right."""

    supports = ()

    def dream(self, observation, prediction):
        dreamed = super().dream(observation, prediction)
        dreamed.state += 0.3
        return dreamed


class Mute(Onlooker):
    """A latent and nothing else."""

    supports = ()
    encode = dream = None

    def express(self, now, states, plan, rng):
        return Future(self.offsets, states)


class Decoder(Mute):
    def decode(self, future):
        return Future(future.offsets, images={"top": np.array([draw(s) for s in future.latent])})


class Watcher(Planner):
    """Knows the state only from `observe`, and counts the steps that it has been shown."""

    history = 2

    def reset(self, seed):
        super().reset(seed)
        self.seen = []

    def observe(self, observation, executed):
        assert observation.step == len(self.seen)
        self.seen.append(observation.state)

    def predict(self, observation, seed, future="own", sampling=None):
        if observation.history:  # a dream has none
            assert len(observation.history) == 2
            observation.state = self.seen[-1]
        return super().predict(observation, seed, future, sampling)
