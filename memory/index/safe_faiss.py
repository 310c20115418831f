"""FAISS, made safe beside torch. Import `faiss` from here, and never directly.

On macOS the wheels of both bring a copy of LLVM's OpenMP runtime, and that fails in two ways:

- The second copy to start aborts the process, unless KMP_DUPLICATE_LIB_OK is set.
- The loader merges the copies' functions that put a thread to sleep, so a worker thread of the
  second is looked up in the first one's table, and the process crashes. With one thread for each
  runtime there are no workers. `omp_set_num_threads` would hold only for the thread that calls it.

A copy reads these variables when it starts, so they also reach a torch that is imported later.
"""

import os
from importlib.metadata import PackageNotFoundError, files


def _bundles_llvm_openmp() -> bool:
    """Not so on Linux, nor in conda's builds, which share one runtime with torch."""
    try:
        return any(file.name.startswith("libomp") for file in files("faiss-cpu") or ())
    except PackageNotFoundError:
        return False


if _bundles_llvm_openmp():
    os.environ.update(KMP_DUPLICATE_LIB_OK="TRUE", OMP_NUM_THREADS="1")

import faiss  # noqa: E402
from faiss import PyCallbackIOReader, PyCallbackIOWriter  # type: ignore[attr-defined] # noqa: E402

__all__ = ["PyCallbackIOReader", "PyCallbackIOWriter", "faiss"]
