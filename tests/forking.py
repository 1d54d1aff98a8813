"""Workers forked from a nursery that outlasts the test, since starting one is most of a toy run.

A worker is forked only from a nursery with the directory, variables, import path and standard
error that a new process would have got. NumPy's generator is not shared: it is not imported yet.
"""

import os
import sys
from pathlib import Path

from robotrial.rollout.process import start_python


class Nurseries:
    def __init__(self):
        self._by_last_use = {}

    def start_python(self, module, descriptors, environment):
        """Stands in for the function of this name."""
        from robotrial.rollout.nursery import Nursery  # not before the threads are limited

        if module != "robotrial.rollout.worker":
            return start_python(module, descriptors, environment)
        variables = {**os.environ, **environment, "PYTEST_CURRENT_TEST": ""}
        key = (Path.cwd(), frozenset(variables.items()), tuple(sys.path), os.fstat(2).st_ino)
        nursery = self._by_last_use.pop(key, None) or Nursery(b"", environment)
        self._by_last_use[key] = nursery
        return nursery.fork(descriptors)

    def close(self, keep=0):
        """Only between runs, as a nursery's workers end with it."""
        for key in list(self._by_last_use)[::-1][keep:]:
            self._by_last_use.pop(key).close()
