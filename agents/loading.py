"""Finds an agent by name, path or factory."""

import os
import re
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ohhell_agents.core.agent import PROGRAM, Agent, is_program, remembers
from ohhell_agents.core.frozen import require_readable
from ohhell_agents.models import names
from ohhell_agents.models.agent import PolicyAgent, policy_agent
from ohhell_agents.models.files import read_header
from ohhell_agents.models.registry import MODELS, ModelLike, load_policy
from ohhell_agents.runtime.imports import IMPORT_PATH, import_callable
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import in_range, quoted, unknown


class _Champion(NamedTuple):
    """Each pair is the policy that this version starts from, and the one that it rolls out."""

    experts: tuple[str, str]
    generalists: tuple[str, str]
    sharpness: float

    def policies(self, rules: Rules) -> tuple[str, str]:
        return self.generalists if names.rule_differences(self.experts[0], rules) else self.experts


CHAMPIONS = {  # the latest last
    "champion-v1": _Champion(("expert-v2", "expert-v1"), ("generalist-v2", "generalist-v1"), 10.0),
    "champion-v2": _Champion(("expert-v3", "expert-v3"), ("generalist-v3", "generalist-v3"), 1.0),
    "champion-v3": _Champion(("expert-v4", "expert-v4"), ("generalist-v4", "generalist-v4"), 1.0),
    "champion-v4": _Champion(("expert-v4", "expert-v4"), ("generalist-v5", "generalist-v5"), 1.0),
}
SCRIPTED = ("random", "amateur", "heuristic", "montecarlo")
SEARCHES = ("montecarlo", "champion", *CHAMPIONS)
_FROZEN = {"amateur": "amateur-v1", "heuristic": "heuristic-v1"}
LATEST = {**_FROZEN, **names.LATEST, "champion": list(CHAMPIONS)[-1]}
BUILT_IN = (*SCRIPTED, *names.POLICIES, *_FROZEN.values(), "champion", *CHAMPIONS)

AgentLike: TypeAlias = Agent | str | os.PathLike[str]


def load(
    name: AgentLike,
    rules: RulesLike = "river",
    seed: int | None = 0,
    *,
    temperature: float = 0.0,
    model: ModelLike | None = None,
) -> Agent:
    """Returns an agent ready to play under `rules`.

    `name` is one of `BUILT_IN`, `montecarlo:N` or `champion:N` for N sampled deals, the path of a
    policy file or run folder, `package.module:factory`, or `run:COMMAND` for an outside program. An
    agent object is returned as it is. A policy plays its best move, or samples at a temperature
    above zero, which `NAME@2` also gives. A policy of your own network needs that network
    as `model`.
    """
    rules = load_rules(rules)
    seed = None if seed is None else in_range("seed", seed, 0)
    if not isinstance(name, str | os.PathLike):
        return _checked(name, quoted(name))
    if is_program(name) and not temperature:
        from ohhell_agents.external.agent import ProgramAgent

        return ProgramAgent(str(name).removeprefix(PROGRAM), rules)
    base, named_temperature = names.split_temperature(os.fspath(name))
    scripted = isinstance(name, str) and (
        base in (*SCRIPTED, *_FROZEN.values()) or base.partition(":")[0] in SEARCHES
    )
    if isinstance(name, str) and base != "random" and base.partition(":")[0] in BUILT_IN:
        require_readable(base, rules)
    if not scripted and names.policy_source(name) is not None:
        return _policy(name, rules, seed, temperature, model or getattr(name, "model", None))
    if not (scripted or is_program(name) or IMPORT_PATH.fullmatch(base)):
        raise OhHellError(
            f"{unknown('agent', base, BUILT_IN)}, the path of a policy file or run folder "
            "(there is none by that name), package.module:factory or run:COMMAND"
        )
    if temperature or named_temperature:
        raise OhHellError(f"only a policy has a temperature, and {quoted(base)} is not one")
    if scripted:
        return _scripted(base, rules, seed)
    factory = import_callable(base)
    try:
        agent = factory(rules=rules, seed=seed)
    except Exception as error:
        raise OhHellError(f"{base}(rules=…, seed=…) failed: {error!r}") from error
    return _checked(agent, f"what {base} returned")


def versioned_name(name: str, rules: Rules) -> str:
    """A name that will load the same player in every later release, such as `expert-v1`."""
    return pinned(names.best_suited(name, rules), LATEST)


def pinned(name: str, latest: dict[str, str]) -> str:
    """`name` with the version that `latest` gives it, if it has none."""
    base, _ = names.split_temperature(name)
    if re.fullmatch("champion:[0-9]+", base):
        base = "champion"
    return latest.get(base, base) + name.removeprefix(base)


@dataclass(frozen=True)
class _WithModel(os.PathLike[str]):
    path: str
    model: ModelLike

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def with_model(name: str | os.PathLike[str], model: ModelLike | None) -> str | os.PathLike[str]:
    """`name`, in a form that takes a user's `model` along to `load` if its file needs one."""
    source = None if model is None else names.policy_source(name)
    if model is None or source is None or read_header(source.path).model in MODELS:
        return name
    return _WithModel(os.fspath(name), model)


def _policy(
    name: str | os.PathLike[str],
    rules: Rules,
    seed: int | None,
    temperature: float,
    model: ModelLike | None,
) -> PolicyAgent:
    player = names.best_suited(name, rules) if isinstance(name, str) else name
    if differences := ", ".join(names.rule_differences(name, rules)):
        if player != name:
            problem = f"{player} plays in place of {name}, which was trained for river"
        else:
            problem = f"the policy {quoted(os.fspath(name))} was trained for other rules"
        warnings.warn(f"{problem}: these rules differ in {differences}", stacklevel=3)
    source = names.policy_source(player)
    assert source is not None
    if temperature and source.temperature:
        raise OhHellError(f"{quoted(os.fspath(name))} already has a temperature; give only one")
    policy = load_policy(source.path, rules, model)
    return policy_agent(policy, rules, seed, source.temperature or temperature)


def _scripted(name: str, rules: Rules, seed: int | None) -> Agent:
    if name == "random":
        from ohhell_agents.scripted.random_agent import RandomAgent

        return RandomAgent(rules, seed)
    if name.startswith("amateur"):
        from ohhell_agents.scripted.amateur_v1 import AmateurAgent

        return AmateurAgent(rules, seed)
    if name.startswith("heuristic"):
        from ohhell_agents.scripted.heuristic_v1.agent import HeuristicAgent

        return HeuristicAgent(rules)
    search, colon, deals = name.partition(":")
    if colon and not re.fullmatch("[0-9]{1,9}", deals):
        raise OhHellError(f"{quoted(name)} must end in a number of deals, like {search}:512")
    effort: dict[str, Any] = {"deals": int(deals)} if colon else {}
    if version := CHAMPIONS.get(LATEST.get(search, search)):
        from ohhell_agents.search.champion import ChampionAgent

        policy, stand_in = (_policy(e, rules, seed, 0.0, None) for e in version.policies(rules))
        effort |= {"rollout_policy": stand_in, "sharpness": version.sharpness}
        return ChampionAgent(policy, seed, **effort)
    from ohhell_agents.search.montecarlo import MonteCarloAgent

    return MonteCarloAgent(rules, seed, **effort)


def _checked(agent: object, label: str) -> Agent:
    if not isinstance(agent, Agent):
        raise OhHellError(f"{label} is not an agent: it needs the methods act and act_batch")
    if hasattr(agent, "new_memories") and not remembers(agent):
        raise OhHellError(f"{label} has new_memories, so it needs the method remember too")
    return agent
