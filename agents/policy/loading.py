"""From a policy file to a player, under the rules that it was trained for or under others."""

import os
import warnings
from pathlib import Path

import torch

from ohhell_agents.policy.agent import PolicyAgent
from ohhell_agents.policy.files import find_policy, read_header, read_weights, trained_rules
from ohhell_agents.policy.network import Network
from ohhell_env import Rules
from ohhell_env.errors import quoted
from ohhell_env.rules import FIELDS


def load_policy(
    name: str | os.PathLike[str], rules: Rules, seed: int | None, temperature: float
) -> PolicyAgent:
    if differences := ", ".join(_differences(name, rules)):
        if name == "expert":
            problem = "generalist plays in place of expert, which was trained for river"
        else:
            problem = f"the policy {quoted(os.fspath(name))} was trained for other rules"
        warnings.warn(f"{problem}: these rules differ in {differences}", stacklevel=3)
    network = load_network(find_policy(best_suited(name, rules)))
    return PolicyAgent(network, rules, seed, temperature)


def best_suited(name: str | os.PathLike[str], rules: Rules) -> str:
    """The policy that plays when `name` is asked for."""
    return "generalist" if name == "expert" and _differences(name, rules) else os.fspath(name)


def load_network(path: Path) -> Network:
    # On the meta device nothing is allocated, and torch's global generator is left alone.
    with torch.device("meta"):
        network = Network(read_header(path).shape)
    shapes = {name: tuple(values.shape) for name, values in network.state_dict().items()}
    weights = {name: torch.tensor(values) for name, values in read_weights(path, shapes).items()}
    network.load_state_dict(weights, assign=True)
    return network


def _differences(name: str | os.PathLike[str], played: Rules) -> list[str]:
    """The fields that matter to a policy. It sees one round at a time, so their order does not."""
    if (trained := trained_rules(name)) is None:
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
        field
        for field in FIELDS
        if matters.get(field, True) and getattr(trained, field) != getattr(played, field)
    ]
