"""Seeds as users give them, and as the engine takes them."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_env.errors import in_range


def game_seed(seed: Any) -> int:
    """Any non-negative integer as 64 bits, or fresh ones for None."""
    if seed is None:
        return secrets.randbits(64)
    number = in_range("seed", seed, 0)
    return number if number < 2**64 else int(table_seeds(number, 1)[0])


def table_seeds(seed: Any, count: int) -> NDArray[np.uint64]:
    """Unrelated game seeds drawn from one seed. A larger count extends the same list."""
    entropy = None if seed is None else in_range("seed", seed, 0)
    return np.random.SeedSequence(entropy).generate_state(count, np.uint64).astype(np.uint64)
