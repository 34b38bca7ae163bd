"""Training, evaluation and batch ranking on a Dask cluster, with the same kernels as locally."""

from importlib.util import find_spec

from coldrank.errors import UnsupportedError

if find_spec("distributed") is None:
    raise UnsupportedError("a cluster needs Dask: install coldrank with its 'dask' extra")

from coldrank.cluster.executor import Executor, connect
from coldrank.cluster.fitting import fit
from coldrank.cluster.ranking import rank_all

__all__ = ["Executor", "connect", "fit", "rank_all"]
