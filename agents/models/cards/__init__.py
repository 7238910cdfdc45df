"""The `cards` model: beliefs about the hidden hands, features made from them, and a network.

Stored policies depend on every value computed in this folder. So a released version never changes,
and an improvement is a new switch in `Version`.
"""

from typing import NamedTuple


class Version(NamedTuple):
    belief_network: bool = False  # corrects the beliefs, by what goes together in a hand
    scoring: bool = False  # features that show the shape of any table of points
    proofs: bool = False  # rule out cards that are provably worse than another
    memory: bool = False  # of earlier rounds, with the standings; it plays through torch

    def includes(self, other: "Version") -> bool:
        """Whether a policy of `other` can start a run of this version."""
        return all(ours >= theirs for ours, theirs in zip(self, other, strict=True))


VERSIONS = {
    "cards-v1": Version(),
    "cards-v2": Version(belief_network=True),
    "cards-v3": Version(belief_network=True, scoring=True, proofs=True),
    "memory-v1": Version(belief_network=True, memory=True),
    "memory-v2": Version(belief_network=True, scoring=True, proofs=True, memory=True),
}
