import io
import pickle
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from robotrial.policies.remote import codecs

SPELLINGS = [codecs.text_keys, codecs.byte_keys, codecs.msgpack_numpy, codecs.npy_file]
PLAIN = st.sampled_from(["?", "u1", "<i2", ">i4", "<u8", "<f2", "<f4", ">f8"]).map(np.dtype)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)


@given(arrays.arrays(PLAIN, SHAPES), st.sampled_from(SPELLINGS), st.booleans())
def test_an_array_arrives_equal_and_writable(array, spelling, transposed):
    array = array.T if transposed else array
    back = codecs.to_array(codecs.unpack(codecs.packer(spelling)(array)))
    np.testing.assert_array_equal(back, array)
    assert (back.shape, back.dtype.name) == (array.shape, array.dtype.name)
    assert back.flags.writeable


def test_a_mirrored_view_is_sent_as_it_looks():
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)[:, ::-1]
    assert msgpack.unpackb(codecs.packer()(image))["data"] == bytes(image.flatten().tolist())


def npy(array):
    file = io.BytesIO()
    np.save(file, array, allow_pickle=True)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def raw(dtype="<f4", shape=(2,), data=bytes(8)):
    return {"__ndarray__": True, "dtype": dtype, "shape": list(shape), "data": data}


@pytest.mark.parametrize(
    "node",
    [
        {b"nd": True, b"kind": b"O", b"type": "|O", b"shape": [1], b"data": pickle.dumps([1.0])},
        npy(np.array([1.0, None])),
        npy(np.array(["a"])),
        npy(np.zeros(2, [("a", "f4")])),
        {"__ndarray_class__": True, "as_npy": npy(np.zeros(4))["as_npy"][:-1]},
        {"__ndarray_class__": True, "as_npy": b"\x93NUMPY\x01\x00\x02\x00{("},
        raw(dtype="|O", shape=[1]),
        raw(dtype="<c8", shape=[1]),
        raw(shape=[3]),
        raw(shape=[-1]),
        raw(shape=[-1, -2]),
        raw(shape=[2**40, 2**40]),
        raw(shape=[2.0]),
        raw(data="12345678"),
        [[1.0], [1.0, 2.0]],
        ["1.5"],
        [None],
        "actions",
        None,
    ],
)
def test_only_whole_arrays_of_plain_numbers_are_decoded(node):
    with pytest.raises(codecs.Malformed):
        codecs.to_array(node)


def test_sound_arrays_and_lists_are_decoded():
    assert codecs.to_array(raw()).tolist() == [0, 0]
    assert codecs.to_array([[1, 2.5]]).tolist() == [[1, 2.5]]


def test_nesting_is_limited():
    assert codecs.unpack(b"\x91" * codecs.MOST_LEVELS + b"\x00")
    for levels in (codecs.MOST_LEVELS + 1, 100_000):
        with pytest.raises(codecs.Malformed, match="nest"):
            codecs.unpack(b"\x91" * levels + b"\x00")


def test_the_number_of_items_is_limited():
    assert len(codecs.unpack(msgpack.packb([[0.0] * 32] * 1000))) == 1000
    with pytest.raises(codecs.Malformed, match="items"):
        codecs.unpack(msgpack.packb([[[]] * 1000] * 1000))


@given(st.sampled_from(SPELLINGS), st.integers(0, 200), st.binary(max_size=3))
def test_a_damaged_message_is_malformed_or_still_an_array(spelling, place, damage):
    frame = codecs.packer(spelling)(np.ones((2, 3)))
    place %= len(frame)
    with suppress(codecs.Malformed):
        array = codecs.to_array(codecs.unpack(frame[:place] + damage + frame[place + 1 :]))
        assert array.dtype.kind in "biuf"
