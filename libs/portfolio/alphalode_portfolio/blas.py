"""Runs linear algebra on one thread, because the rounding of a threaded sum depends on the thread count."""

from contextlib import AbstractContextManager
from functools import cache
from typing import cast

import scipy.linalg  # noqa: F401  The controller sees only the libraries that are already loaded.
from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)  # Creating one takes milliseconds.


def limit_blas_threads() -> AbstractContextManager[object]:
    return cast(AbstractContextManager[object], _get_controller().limit(limits=1, user_api="blas"))
