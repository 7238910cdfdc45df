"""Numba compiles a kernel again for each integer type, and for each constant, that it is given."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

# Passing integers through this keeps a kernel to one compilation.
wide = cast(Callable[[Any], int], np.int64)
