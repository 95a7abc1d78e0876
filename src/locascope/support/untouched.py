"""Leaving the caller's process as it was found."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """Restore Python's random state and the environment, which libraries change as they load."""
    state, environment = random.getstate(), dict(os.environ)
    try:
        yield
    finally:
        random.setstate(state)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update({k: v for k, v in environment.items() if os.environ.get(k) != v})
