import subprocess
import sys
import threading

import numpy as np
import pytest

from robotrial.core.environment import Benchmark, Start, Step, Task
from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Spec
from robotrial.envs import check_environment, open_benchmark


class Counter:
    spec = Spec(action=Layout(1))
    max_steps = 5

    def __init__(self, limit=7):
        self.max_steps = limit
        self.count = [0.0]

    def reset(self, start):
        self.count[0] = start.seed

    def step(self, action):
        self.count[0] += action[0]
        return Step(action, self.count[0] > 10)

    def state(self):
        return np.array(self.count, float)


class Counters(Counter):
    tasks = ("short", "long")
    stages = ("begun", "success")
    success_rule = "last_step"

    def __init__(self, task, scale=1):
        super().__init__(scale * len(task))

    @staticmethod
    def expert(noise):
        return lambda observation: np.array([1 + noise])


def test_the_step_limit_is_read_from_a_built_environment():
    benchmark = open_benchmark(Counter, {"limit": 9})
    assert benchmark.tasks == (Task("Counter", 9),)
    assert (benchmark.conforms, benchmark.success_rule) == (False, "any_step")


def test_a_class_with_tasks_is_built_for_each():
    benchmark = open_benchmark(Counters, {"scale": 2})
    assert [(task.name, task.max_steps) for task in benchmark.tasks] == [("short", 10), ("long", 8)]
    assert benchmark.tasks[0].stages == ("begun", "success")
    assert benchmark.build("long").max_steps == 8
    assert benchmark.success_rule == "last_step"
    assert benchmark.expert(0.5)(None) == [1.5]
    assert [task.name for task in open_benchmark(Counters, {"task": "long"}).tasks] == ["long"]


@pytest.mark.parametrize("source", [Counter, Counter(), lambda: Counter()])
def test_builds_share_nothing(source):
    benchmark = open_benchmark(source, {})
    one, other = (benchmark.build(benchmark.tasks[0].name) for _ in range(2))
    one.reset(Start(0, 3))
    assert (one.state(), other.state()) == ([3], [0])


def test_a_function_that_returns_one_object_is_refused():
    shared = Counter()
    with pytest.raises(InputError, match="same object"):
        open_benchmark(lambda: shared, {}).build("")


def test_a_benchmark_is_taken_as_it_is_or_from_a_function():
    benchmark = Benchmark((Task("a", 3),), lambda _: Counter())
    assert open_benchmark(benchmark, {}) is open_benchmark(lambda: benchmark, {}) is benchmark


def test_a_third_party_registers_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "kitchen_plugin.py").write_text(
        "from robotrial.core.environment import Benchmark, Task\n"
        "def benchmark(variant, steps=1): return Benchmark((Task(variant, steps),), print)\n"
    )
    metadata = tmp_path / "kitchen_plugin-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: kitchen-plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[robotrial.environments]\nkitchen = kitchen_plugin:benchmark\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert open_benchmark("kitchen:stir", {"steps": 4}).tasks == (Task("stir", 4),)
    assert open_benchmark("kitchen_plugin:benchmark", {"variant": "x"}).tasks == (Task("x", 1),)
    with pytest.raises(InputError, match="Did you mean 'kitchen'"):
        open_benchmark("kitchn:stir", {})


def locked():
    env = Counter()
    env.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("source", "args", "message"),
    [
        ("metawrld:MT10", {}, "Did you mean 'metaworld'"),
        ("tabeltop", {}, "Did you mean 'tabletop'"),
        ("", {}, "Choices: tabletop"),
        ("tabletop", {"size": 3}, "image_size"),
        ("tabletop:juggle", {}, "Choices"),
        ("nowhere.py:Env", {}, "no file nowhere.py"),
        ("mine.py", {}, "mine.py:NAME"),
        ("json:dumps", {"obj": 1}, "not an environment"),
        (Counter, {"limt": 3}, "Did you mean 'limit'"),
        (Counter, {"hold": [0]}, "Unknown argument"),
        (Counter, {"limit": 0}, "max_steps must be a whole number"),
        (Counter(), {"limit": 3}, "already built"),
        (Counters, {"task": "lng"}, "Did you mean 'long'"),
        (Counters("long"), {}, "pass its class"),
        (type("Bare", (), {"max_steps": 1}), {}, "lacks spec, reset, step, state"),
        (type("NoAction", (Counter,), {"spec": Spec()}), {}, "with an action"),
        (type("Blind", (Counter,), {"spec": Spec(Layout(1), cameras={"a": (1, 1)})}), {}, "render"),
        (type("Rule", (Counter,), {"success_rule": "last"}), {}, "Did you mean 'last_step'"),
        (type("Word", (Counter,), {"stages": "near"}), {}, "list of names"),
        (type("Twins", (Counters,), {"tasks": ["a", "a"]}), {}, "different names"),
        (locked(), {}, "cannot be copied"),
    ],
)
def test_bad_input_is_refused_with_the_fix(source, args, message):
    with pytest.raises(InputError, match=message):
        check_environment(source, args)


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("metaworld:MT10", "metaworld"),
        ("pusht", "pymunk"),
        ("aloha", "dm_control"),
        ("robosuite:Lift", "robosuite"),
        ("libero:libero_goal", "libero"),
    ],
)
def test_a_missing_simulator_gives_the_install_line(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install ".\[{name.partition(":")[0]}\]"'):
        open_benchmark(name, {})


def test_no_simulator_is_imported_until_one_is_named():
    code = "import sys, robotrial.envs; sys.exit(bool({'mujoco', 'gymnasium'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
