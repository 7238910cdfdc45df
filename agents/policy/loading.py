"""From a policy file to a player, under the rules that it was trained for or under others."""

import os
import warnings
from pathlib import Path

import torch

from ohhell_agents.policy.agent import PolicyAgent
from ohhell_agents.policy.files import find_policy, read_header, read_weights
from ohhell_agents.policy.network import Network
from ohhell_env import Rules
from ohhell_env.errors import quoted
from ohhell_env.rules import FIELDS


def load_policy(
    name: str | os.PathLike[str], rules: Rules, seed: int | None, temperature: float
) -> PolicyAgent:
    path = find_policy(name)
    differences = ", ".join(_differences(read_header(path).rules, rules))
    if differences and name == "expert":
        path = find_policy("generalist")
        _warn(
            f"generalist plays in place of expert, which was trained for river: these rules "
            f"differ in {differences}"
        )
    elif differences:
        _warn(
            f"the policy {quoted(os.fspath(name))} was trained for other rules and may play "
            f"badly: these differ in {differences}"
        )
    return PolicyAgent(load_network(path), rules, seed, temperature)


def load_network(path: Path) -> Network:
    # On the meta device nothing is allocated, and torch's global generator is left alone.
    with torch.device("meta"):
        network = Network(read_header(path).shape)
    shapes = {name: tuple(values.shape) for name, values in network.state_dict().items()}
    weights = {name: torch.tensor(values) for name, values in read_weights(path, shapes).items()}
    network.load_state_dict(weights, assign=True)
    return network


def _differences(trained: Rules | None, played: Rules) -> list[str]:
    """The fields that matter to a policy. It sees one round at a time, so their order does not."""
    if trained is None:
        return []
    matters = {
        "hand_sizes": not set(played.hand_sizes) <= set(trained.hand_sizes),
        "duplicates": played.decks > 1,
        "full_deal": played.trump == "turn-up" and played.peak * played.players == played.cards,
        "allow_no_trump": played.trump == "auction",
        "allow_inversion": played.trump == "auction",
        "zero_multiplier": played.scoring == "progressive",
    }
    return [
        name
        for name in FIELDS
        if matters.get(name, True) and getattr(trained, name) != getattr(played, name)
    ]


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)
