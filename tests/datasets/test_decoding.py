"""Frames by time, against decoding the whole file in order."""

import numpy as np
import pytest
from datasets_under_test import all_frames, cut_short, drifting_frames, write_video

from robotrial.video.decoding import BadVideo, Decoder, Decoders

ENCODINGS = {
    "keyframe every other frame": ("libx264", {"g": "2"}),
    "B-frames": ("libx264", {"g": "30", "bf": "3"}),
    "one keyframe": ("libx264", {"g": "1000", "sc_threshold": "0"}),
    "open groups": ("libx264", {"x264-params": "open-gop=1:keyint=24:bframes=3:b-adapt=0"}),
    "HEVC": ("libx265", {"preset": "ultrafast", "x265-params": "keyint=20:log-level=none"}),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_order_of_frames_equals_a_plain_decode(tmp_path, encoding):
    codec, options = ENCODINGS[encoding]
    write_video(tmp_path / "a.mp4", drifting_frames(150), 30, codec, options)
    truth, video = all_frames(tmp_path / "a.mp4"), Decoder(tmp_path / "a.mp4")
    random = np.random.default_rng(0)
    strided = [row for step in (1, 2, 3, 7, 23, 47, 130) for row in range(step - 1, 150, step)]
    for row in [*strided, 149, 149, 0, *random.integers(0, 150, 20)]:
        assert np.array_equal(video.frame_at(row / 30, 1 / 60), truth[row]), row


def test_sparse_frames_are_reached_without_decoding_the_others(tmp_path):
    write_video(tmp_path / "a.mp4", drifting_frames(200), options={"g": "2"})
    video, decoded = Decoder(tmp_path / "a.mp4"), []

    class Counting:
        codec = video._codec
        flush_buffers = codec.flush_buffers

        def decode(self, packet):
            decoded.append(packet)
            return self.codec.decode(packet)

    video._codec = Counting()
    for row in range(0, 200, 10):
        video.frame_at(row / 10, 0.05)
    assert 20 <= len(decoded) <= 60


def test_a_time_past_the_end_is_refused_and_not_given_the_last_frame(tmp_path):
    write_video(tmp_path / "a.mp4", drifting_frames(20))
    with pytest.raises(BadVideo, match=r"no frame at 2\.00 s"):
        Decoder(tmp_path / "a.mp4").frame_at(2.0, 0.05)


def test_a_video_cut_short_behind_its_index_gives_its_first_frames_only(tmp_path):
    write_video(tmp_path / "a.mp4", drifting_frames(100), faststart=True)
    truth = all_frames(tmp_path / "a.mp4")
    cut_short(tmp_path / "a.mp4")
    video = Decoder(tmp_path / "a.mp4")
    assert np.array_equal(video.frame_at(0.5, 0.05), truth[5])
    with pytest.raises(BadVideo):
        video.frame_at(9.9, 0.05)


def test_a_decoder_is_reused_but_never_shared(tmp_path):
    write_video(tmp_path / "a.mp4", drifting_frames(5))
    pool = Decoders()
    with pool.borrow(tmp_path / "a.mp4") as first, pool.borrow(tmp_path / "a.mp4") as second:
        assert first is not second
    with pool.borrow(tmp_path / "a.mp4") as again:
        assert again is first
