"""Finds an agent by name, path or factory."""

import dataclasses
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ohhell_agents.core import names
from ohhell_agents.core.agent import Agent, remembers
from ohhell_agents.core.names import BUILT_IN, LEVELS, POLICIES, PROGRAM, Name, parse_name
from ohhell_agents.models.agent import PolicyAgent, policy_agent
from ohhell_agents.models.files import PolicyFile, read_policy, shipped_policy
from ohhell_agents.models.registry import ModelLike, load_policy
from ohhell_agents.runtime.imports import import_callable
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import in_range, quoted, unknown


class _Champion(NamedTuple):
    """Each pair is the policy that this version starts from, and the one that it rolls out."""

    experts: tuple[str, str]
    generalists: tuple[str, str]
    sharpness: float

    def policies(self, rules: Rules) -> tuple[str, str]:
        return self.generalists if resolve(self.experts[0]).differences(rules) else self.experts


CHAMPIONS = {
    "champion-v1": _Champion(("expert-v2", "expert-v1"), ("generalist-v2", "generalist-v1"), 10.0),
    "champion-v2": _Champion(("expert-v3", "expert-v3"), ("generalist-v3", "generalist-v3"), 1.0),
    "champion-v3": _Champion(("expert-v4", "expert-v4"), ("generalist-v4", "generalist-v4"), 1.0),
    "champion-v4": _Champion(("expert-v4", "expert-v4"), ("generalist-v5", "generalist-v5"), 1.0),
}


@dataclass(frozen=True)
class AgentSpec:
    """What a name stood for when it was resolved. It can be pickled, and makes players."""

    name: Name
    file: PolicyFile | None = None  # of any policy, a built-in one too
    temperature: float = 0.0
    model: ModelLike | None = None  # only where the file needs a user's network
    agent: Agent | None = None  # only where an object was given
    threads: int = 1  # for an ONNX policy

    def __str__(self) -> str:
        return str(self.name)

    @property
    def rules(self) -> Rules | None:
        """Those that a policy was trained for, or that an object was made for, if any."""
        rules = self.file.header.rules if self.file else getattr(self.agent, "rules", None)
        return rules if isinstance(rules, Rules) else None

    def differences(self, rules: Rules) -> list[str]:
        """The fields of `rules` that a policy did not train on."""
        return self.file.header.differences(rules) if self.file else []

    def under(self, rules: Rules) -> "AgentSpec":
        """Who plays: under other rules, an expert gives way to a generalist."""
        if self.name.family != "expert" or not self.differences(rules):
            return self
        generalist = resolve(str(self).replace("expert", "generalist"))
        return dataclasses.replace(generalist, temperature=self.temperature)

    def version(self, rules: Rules) -> str:
        """For a built-in player, a name that loads the same one in every later release."""
        return str(self.under(rules).name.pinned())

    def warning(self, rules: Rules) -> str | None:
        """What `load` warns of under these rules."""
        if not (differences := self.differences(rules)):
            return None
        problem = f"the policy {quoted(str(self))} was trained for other rules"
        if (player := self.under(rules)) is not self:
            problem = f"{player} plays in place of {self}, which was trained for river"
        return f"{problem}: these rules differ in {', '.join(differences)}"

    def load(self, rules: Rules, seed: int | None = 0, *, warn: bool = True) -> Agent:
        """A new player, unless an object was given."""
        name, seed = self.name, None if seed is None else in_range("seed", seed, 0)
        if warn and (warning := self.warning(rules)):
            warnings.warn(warning, stacklevel=3)
        if self.agent is not None:
            return self.agent
        if name.family not in (None, "random"):
            names.require_readable(name.base, rules)
        if self.file:
            return self.under(rules).policy(rules, seed)
        if name.kind == "built-in":
            return _built_in(name, rules, seed)
        if name.kind == "program":
            from ohhell_agents.external.agent import ProgramAgent

            return ProgramAgent(name.base.removeprefix(PROGRAM), rules)
        factory = import_callable(name.base)
        try:
            agent = factory(rules=rules, seed=seed)
        except Exception as error:
            raise OhHellError(f"{name}(rules=…, seed=…) failed: {error!r}") from error
        return _checked(agent, f"what {name} returned")

    def policy(self, rules: Rules, seed: int | None = 0) -> PolicyAgent:
        """A new player of this very file, whatever it was trained for."""
        assert self.file is not None
        policy = load_policy(self.file, rules, self.model, self.threads)
        agent = policy_agent(policy, rules, seed, self.temperature)
        agent.source = self.file, self.model
        return agent


AgentLike: TypeAlias = Agent | AgentSpec | str | os.PathLike[str]


def resolve(agent: AgentLike, model: ModelLike | None = None) -> AgentSpec:
    """Parses a name and reads any policy file. A command or call does this once for each agent."""
    if isinstance(agent, AgentSpec):
        return agent
    if not isinstance(agent, str | os.PathLike):
        label = str(getattr(agent, "name", type(agent).__name__))
        return AgentSpec(Name("object", label), agent=_checked(agent, quoted(agent)))
    name = parse_name(agent)
    if name.kind == "policy":
        if not os.path.exists(name.base):  # noqa: PTH110
            raise OhHellError(
                f"{unknown('agent', name.base, BUILT_IN)}, the path of a policy file or run folder "
                "(there is none by that name), package.module:factory or run:COMMAND"
            )
        file = read_policy(Path(name.base))
        return AgentSpec(name, file, name.temperature or 0.0, model if file.needs_model else None)
    if name.base in POLICIES:
        file = shipped_policy("generalist-v1" if name.base in LEVELS else name.pinned().base)
        usual = LEVELS.get(name.base, 0.0)
        return AgentSpec(name, file, usual if name.temperature is None else name.temperature)
    if name.temperature:
        raise _no_temperature(name)
    return AgentSpec(name)


def rules_for(given: RulesLike | None, agents: Iterable[AgentSpec]) -> Rules:
    """The rules asked for, or else those of the first agent that has its own, or else `river`."""
    if given is not None:
        return load_rules(given)
    return next((agent.rules for agent in agents if agent.rules), Rules())


def load(
    name: AgentLike,
    rules: RulesLike | None = None,
    seed: int | None = 0,
    *,
    temperature: float = 0.0,
    model: ModelLike | None = None,
    threads: int = 1,
) -> Agent:
    """Returns a new agent, ready to play under `rules`.

    `name` is one of `BUILT_IN`, `montecarlo:N` or `champion:N` for N sampled deals, the path of a
    policy file or run folder, `package.module:factory`, or `run:COMMAND` for an outside program. An
    agent object is returned as it is. Without `rules`, a policy plays those that it was trained
    for, and any other agent plays `river`.

    A policy plays its best move, or samples at a temperature above zero, which `NAME@2` also gives.
    Weights of your own network need that network's class as `model`. An `.onnx` policy needs
    none, and runs on `threads` threads.
    """
    spec = dataclasses.replace(resolve(name, model), threads=threads)
    if temperature and spec.agent is None:
        if spec.file is None:
            raise _no_temperature(spec.name)
        if spec.temperature:
            raise OhHellError(f"{quoted(str(spec))} already has a temperature; give only one")
        spec = dataclasses.replace(spec, temperature=temperature)
    return spec.load(rules_for(rules, [spec]), seed)


def _no_temperature(name: Name) -> OhHellError:
    return OhHellError(f"only a policy has a temperature, and {quoted(name.base)} is not one")


def _built_in(name: Name, rules: Rules, seed: int | None) -> Agent:
    """These are imported late, so that `--help` does without the engine."""
    from ohhell_agents.scripted import amateur_v1, heuristic_v1, random_agent
    from ohhell_agents.search import montecarlo

    effort: dict[str, Any] = {} if name.deals is None else {"deals": name.deals}
    match name.family:
        case "random":
            return random_agent.RandomAgent(rules, seed)
        case "amateur":
            return amateur_v1.AmateurAgent(rules, seed)
        case "heuristic":
            return heuristic_v1.HeuristicAgent(rules)
        case "montecarlo":
            return montecarlo.MonteCarloAgent(rules, seed, **effort)
    from ohhell_agents.search.champion import ChampionAgent

    version = CHAMPIONS[name.pinned().base]
    policy, rollouts = (resolve(each).policy(rules, seed) for each in version.policies(rules))
    effort |= {"rollout_policy": rollouts, "sharpness": version.sharpness}
    return ChampionAgent(policy, seed, **effort)


def _checked(agent: object, label: str) -> Agent:
    if not isinstance(agent, Agent):
        raise OhHellError(f"{label} is not an agent: it needs the methods act and act_batch")
    if hasattr(agent, "new_memories") and not remembers(agent):
        raise OhHellError(f"{label} has new_memories, so it needs the method remember too")
    return agent
