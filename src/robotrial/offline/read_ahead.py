"""Decodes the next frames on threads while the policy works, within a budget of memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from robotrial.core.dataset import Episode
from robotrial.core.policy import Observation
from robotrial.rollout.open_loop import OpenLoop, usable_rows

_MOST_THREADS = 4
_BYTES = 240 << 20


def read_ahead(
    loop: OpenLoop, episodes: Sequence[Episode]
) -> Generator[Iterator[Observation], None, None]:
    """The observations of each episode in turn. Close the generator to stop the threads.

    A decoder uses one core, so an episode of large frames is cut into pieces for several.
    """
    if not loop.cameras:
        yield from (loop.observations(each, usable_rows(each)) for each in episodes)
        return
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    step = max(_BYTES // (threads + 2) // _bytes_a_frame(loop), 1)
    with ThreadPoolExecutor(threads, "robotrial-decode") as pool:
        pieces: Iterator[tuple[Episode, Future[deque[Observation]]]] = (
            (episode, pool.submit(deque, loop.observations(episode, rows[begin : begin + step])))
            for episode, rows in zip(episodes, map(usable_rows, episodes), strict=True)
            for begin in range(0, len(rows), step)
        )
        ahead = deque(islice(pieces, threads + 1))

        def futures_of(episode: Episode) -> Iterator[Future[deque[Observation]]]:
            while ahead and ahead[0][0] is episode:
                ahead.extend(islice(pieces, 1))
                yield ahead.popleft()[1]

        try:
            for episode in episodes:
                yield _drained(futures_of(episode))
                for unwanted in futures_of(episode):  # after a piece that could not be read
                    unwanted.cancel()
        finally:
            pool.shutdown(cancel_futures=True)


def _drained(futures: Iterator[Future[deque[Observation]]]) -> Iterator[Observation]:
    for future in futures:
        piece = future.result()
        while piece:
            yield piece.popleft()


def _bytes_a_frame(loop: OpenLoop) -> int:
    sizes = (loop.mapping.spec.cameras[name] for name in loop.record.cameras or ())
    return max(sum(3 * height * width for height, width in sizes) * loop.model.traits.history, 1)
