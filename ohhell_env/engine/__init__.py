"""The compiled rules of Oh Hell. Nothing else in the project decides what is legal or who wins.

A game is a schedule of rounds. In each, every seat is dealt the same number of cards and trump is
settled. Each seat bids the number of tricks it will take, and the last bidder may not
make the bids add up (`dealing`). Seats must follow suit, and a trick goes to its highest trump or
else the highest card of the suit led (`tricks`). The round is then scored (`moves`).

Kernels take a `spec` record (the rules) and a `game` record (the state), and check no bounds:
input is validated before it reaches them. Python calls the kernels in `tables`, which take arrays
of those records, because numba passes an array several times faster than a record.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Spec: TypeAlias = Any  # one SPEC record, whose fields a type checker cannot see
Specs: TypeAlias = NDArray[Any]  # an array of just that record
State: TypeAlias = Any  # one GAME record
Games: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Masks: TypeAlias = NDArray[np.int8]
Flags: TypeAlias = NDArray[np.bool_]
