import pytest

from robotrial import InputError, Study
from robotrial.api.study_file import assemble_study

CLEAN = "env: tabletop\npolicies: [a=idle, b=p.py:P]\ntrials: 10\nstop_early: success\n"


def read(tmp_path, content, **keys):
    file = tmp_path / "study.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return assemble_study(file, **keys)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("env", "Env")
        .replace("stop_early", "stop-early")
        .replace("policies", "policy"),
        CLEAN.replace("10", "010") + "seed:\n",
        CLEAN.replace("[a=idle, b=p.py:P]", "{a: idle, b: {policy: 'p.py:P'}}"),
    ],
)
def test_a_study_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


def test_paths_start_from_the_study_and_flags_take_precedence(tmp_path):
    text = "env: e.py:E\nout: runs/x\nenv_args: {a: 1, b: 2}\npolicies:\n"
    text += "- {policy: 'p.py:P', checkpoint: w.pt, args: {lr: 1e-3, day: 2027-01-02}}"
    study = read(tmp_path, text, env_args={"b": 3}, trials=7)
    [policy] = study.policies
    assert (study.env, study.out) == (f"{tmp_path}/e.py:E", tmp_path / "runs/x")
    assert (policy.name, policy.policy) == ("p:P", f"{tmp_path}/p.py:P")
    assert (policy.checkpoint, policy.args) == (
        tmp_path / "w.pt",
        {"lr": 0.001, "day": "2027-01-02"},
    )
    assert (study.env_args, study.trials) == ({"a": 1, "b": 3}, 7)


def test_a_study_object_can_be_varied():
    study = Study(env="tabletop", policies=["idle"], trials=3)
    assert assemble_study(study, seed=4) == study.model_copy(update={"seed": 4})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "trails: 5", "Unknown study key 'trails'. Did you mean 'trials'"),
        ("env: e\npolicies: [{policy: idle, arg: {}}]", "Did you mean 'args'"),
        (CLEAN + "trials: 5", "line 5.*'trials' is given twice"),
        (CLEAN.replace("10", "yes"), "`trials` cannot be 'True'"),
        (CLEAN.replace("10", "0"), "greater than or equal to 1"),
        (CLEAN + "baseline: c", "Unknown baseline 'c'"),
        (CLEAN + "delay: 100", "cut the delay conditions short"),
        ("env: e\n\tpolicies: idle", "line 2 is not valid YAML"),
        ("", "must hold keys and values"),
        ("env: é".encode("latin-1"), "UTF-8"),
        ("env: &a [*a, *a]", "expands to more than"),
        ("env: " + "[" * 2000, "nested too deeply"),
        ("env: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
