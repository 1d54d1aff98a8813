import pickle
import zipfile

import numpy as np
import pytest

from robotrial.core.errors import InputError
from robotrial.envs.libero.stored_states import read_states


def saved(folder, value):
    """As torch.save writes anything that is not a tensor."""
    with zipfile.ZipFile(folder / "task.pruned_init", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(value, protocol=2))
    return folder / "task.pruned_init"


@pytest.mark.parametrize("shape", [(50, 92), (1, 2), (300, 7)])
def test_a_table_is_read_exactly(tmp_path, shape):
    states = np.random.default_rng(0).normal(size=shape)
    assert np.array_equal(read_states(saved(tmp_path, states)), states)


@pytest.mark.parametrize(
    "value",
    [np.ones((2, 3), "f4"), np.ones((2, 3), order="F"), np.ones((2, 3, 1)), np.ones(3), [1]],
)
def test_anything_else_is_refused_rather_than_misread(tmp_path, value):
    with pytest.raises(InputError, match="Reinstall"):
        read_states(saved(tmp_path, value))


def test_code_in_the_file_is_not_run(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(InputError):
        read_states(saved(tmp_path, Writes()))
    assert not (tmp_path / "ran").exists()
