"""Finds an agent by name, path or factory."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_agents.agent import Agent
from ohhell_agents.policy.files import SHIPPED, policy_path
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import in_range, quoted, unknown

SCRIPTED = ("random", "heuristic", "montecarlo")
BUILT_IN = (*SCRIPTED, *SHIPPED)

AgentLike: TypeAlias = Agent | str | os.PathLike[str]

_IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*")


def load(
    name: AgentLike, rules: RulesLike = "river", seed: int | None = 0, *, temperature: float = 0.0
) -> Agent:
    """Returns an agent ready to play under `rules`.

    `name` is one of `BUILT_IN`, `montecarlo:N` for N sampled deals, the path of a policy file or
    run folder, or `package.module:factory`. An agent object is returned as it is. A policy plays
    its best move, or samples at a `temperature` above zero.
    """
    rules = load_rules(rules)
    seed = None if seed is None else in_range("seed", seed, 0)
    if not isinstance(name, str | os.PathLike):
        return _checked(name, quoted(name))
    scripted = isinstance(name, str) and (name in SCRIPTED or name.startswith("montecarlo:"))
    if not scripted and policy_path(name) is not None:
        from ohhell_agents.policy.loading import load_policy

        return load_policy(name, rules, seed, temperature)
    name = os.fspath(name)
    if not scripted and not _IMPORT_PATH.fullmatch(name):
        raise OhHellError(
            f"{unknown('agent', name, BUILT_IN)}, the path of a policy file or run folder "
            "(there is none by that name), or package.module:factory"
        )
    if temperature:
        raise OhHellError(f"only a policy has a temperature, and {quoted(name)} is not one")
    if scripted:
        return _scripted(name, rules, seed)
    factory = import_callable(name)
    try:
        agent = factory(rules=rules, seed=seed)
    except Exception as error:
        raise OhHellError(f"{name}(rules=…, seed=…) failed: {error!r}") from error
    return _checked(agent, f"what {name} returned")


def import_callable(path: str) -> Any:
    """Imports `package.module:name`, from what is installed or from the working folder."""
    if not _IMPORT_PATH.fullmatch(path):
        raise OhHellError(f"{quoted(path)} is not of the form package.module:name")
    module, _, attribute = path.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise OhHellError(f"cannot import {path}: {error!r}") from error
    if not callable(found):
        raise OhHellError(f"{path} cannot be called")
    return found


def _scripted(name: str, rules: Rules, seed: int | None) -> Agent:
    if name == "random":
        from ohhell_agents.scripted.random_agent import RandomAgent

        return RandomAgent(rules, seed)
    if name == "heuristic":
        from ohhell_agents.scripted.heuristic import HeuristicAgent

        return HeuristicAgent(rules)
    from ohhell_agents.scripted.montecarlo import MonteCarloAgent

    if name == "montecarlo":
        return MonteCarloAgent(rules, seed)
    deals = name.partition(":")[2]
    if not re.fullmatch("[0-9]{1,9}", deals):
        raise OhHellError(f"{quoted(name)} must end in a number of deals, like montecarlo:512")
    return MonteCarloAgent(rules, seed, deals=int(deals))


def _checked(agent: object, label: str) -> Agent:
    if not isinstance(agent, Agent):
        raise OhHellError(f"{label} is not an agent: it needs the methods act and act_batch")
    return agent
