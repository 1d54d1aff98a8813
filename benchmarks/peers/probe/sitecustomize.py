"""On PYTHONPATH, notes when any Python process is importing, as lines of `start end`."""

import os
import sys
import threading
import time

_machinery = sys.modules["_frozen_importlib"]
_load = _machinery._find_and_load
_log = os.environ["BENCH_IMPORT_LOG"]
_thread = threading.local()


def _timed(*arguments):
    if getattr(_thread, "importing", False):
        return _load(*arguments)
    _thread.importing, start = True, time.monotonic()
    try:
        return _load(*arguments)
    finally:
        _thread.importing = False
        file = os.open(_log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        os.write(file, b"%f %f\n" % (start, time.monotonic()))
        os.close(file)


_machinery._find_and_load = _timed
