"""Keeping ranx's side effects from the caller.

Importing ranx chooses numba's threading layer, and computing with it starts that layer for good
and sets its thread count. So the import is undone here, and computing happens in a child process.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from coldrank.errors import SettingError
from coldrank.integrations.hosts import host, require

_ONE_CALLER = threading.Lock()


@cache
def imported() -> Any:
    """The ranx module, for its data types."""
    from numba import config

    layer = config.THREADING_LAYER
    try:
        with warnings.catch_warnings():
            return host("ranx", "ranx")
    finally:
        config.THREADING_LAYER = layer


def call(job: str, *arguments: Any) -> Any:
    """The result of that function of `coldrank.integrations.ranx.worker`."""
    request = pickle.dumps((job, arguments))
    with _ONE_CALLER:
        child = _child(os.getpid())
        try:
            child.stdin.write(request)
            child.stdin.flush()
            problem, result = pickle.load(child.stdout)
        except BaseException as error:
            # After an interrupt, its next answer would be the one to this request.
            _stop(child)
            _child.cache_clear()
            if isinstance(error, EOFError | BrokenPipeError):
                raise RuntimeError("the process that runs ranx ended; see its output") from error
            raise
    if problem:
        raise SettingError(f"ranx refused: {problem}")
    return result


@cache
def _child(parent: int) -> Any:
    """One for each process, so that a fork does not share its parent's pipes."""
    require("ranx", "ranx")
    child = subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-c",
            "from coldrank.integrations.ranx.worker import serve; serve()",
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    atexit.register(lambda: _stop(child) if os.getpid() == parent else None)
    return child


def _stop(child: Any) -> None:
    with suppress(BrokenPipeError), child:
        child.kill()
