"""Leaving the caller's process as it was found."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """Restore Python's random state and the environment, which libraries change as they load.

    Within, torch's default type is float32, whatever the caller has set.
    """
    state, environment = random.getstate(), dict(os.environ)
    try:
        with ExitStack() as cleanup:
            if torch := sys.modules.get("torch"):
                cleanup.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
            yield
    finally:
        random.setstate(state)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update({k: v for k, v in environment.items() if os.environ.get(k) != v})
