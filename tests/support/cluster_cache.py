"""Lets an upload of the checkout use the checkout's compiled code, not compile for a minute."""

import re
from pathlib import Path

from numba.core.caching import InTreeCacheLocator

UPLOAD = re.compile(r".*/working_dir_files/[^/]+")
VARIABLES = {"NUMBA_CACHE_LOCATOR_CLASSES": "cluster_cache.CheckoutLocator"}


class CheckoutLocator(InTreeCacheLocator):
    @classmethod
    def from_function(cls, py_func, py_file):
        checkout = str(Path(__file__).parents[2])
        return super().from_function(py_func, UPLOAD.sub(lambda _: checkout, py_file))
