"""Everything that can be chosen about a training run. This module does not import torch."""

import dataclasses
import json
import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from ohhell_agents.core.agent import Agent, is_program
from ohhell_agents.loading import AgentLike
from ohhell_agents.models.files import Shape
from ohhell_agents.models.names import split_temperature
from ohhell_agents.models.registry import CARD_MODELS, MODELS, ModelLike, model_name
from ohhell_agents.runtime.imports import IMPORT_PATH, import_path
from ohhell_agents.runtime.workers import worker_count
from ohhell_agents.training.defaults import defaults_for, expected_steps, model_for, useful_ranks
from ohhell_agents.training.flags import (
    AS_NAMES,
    AS_NUMBERS,
    AS_OPTIONS,
    AS_TEXT,
    AutoFloat,
    AutoInt,
)
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import as_amount, in_range, one_of, quoted, unknown

ALGORITHMS = ("ppo", "dmc", "nfsp", "mmd")
MIXED = "mixed"  # as `rules`: a fresh draw of rule sets for every batch
PAST = "past"  # among `opponents`: the run's own earlier policies
DEFAULT_MINUTES = 3.0
RANK_BYTES = 500_000_000  # what a process takes besides its part of the batch

# These say where and on what a run goes, not what it learns, so resuming may change them.
LOCAL = ("out", "resume", "device", "workers", "threads")

_SIZES = tuple(field.name for field in dataclasses.fields(Shape))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Learn a policy by self-play. A setting that is left as None follows the budget."""

    rules: Annotated[RulesLike, AS_TEXT] = "river"
    """A preset, a TOML or JSON rules file, or `mixed` for one policy that plays any rules."""
    algo: Annotated[str | type | None, AS_TEXT] = None
    """ppo, dmc, nfsp, mmd or package.module:Class. By default ppo, or mmd if trump is auctioned."""
    model: Annotated[ModelLike | Any, AS_TEXT] = None
    """cards, cards-v3, memory, mlp, or your own as package.module:Class. By default `init`'s."""
    minutes: float | None = None
    """How long to train. With no budget given, three minutes."""
    steps: int | None = None
    """How many decisions to learn from, in place of minutes. Such a run repeats exactly."""
    seed: int = 0
    """Fixes the first weights, the deals and every random choice."""
    out: Path | None = None
    """The run's folder. By default a new one under runs/."""
    resume: bool = False
    """Carry on the run in `out`, or else the latest unfinished one under runs/."""
    init: str | None = None
    """A policy to start from: expert, generalist, a policy file or a run folder."""
    opponents: Annotated[tuple[AgentLike, ...] | Any, AS_NAMES] = ()
    """Agents to seat against the learner at some tables. `past` is its own earlier policies."""
    opponent_weights: Annotated[tuple[float, ...], AS_NUMBERS] = ()
    """How often each of them is drawn for a seat, such as 3 1. By default, equally often."""
    opponent_share: float = 0.25
    """The share of tables that seat those opponents."""
    episode: str = "round"
    """round, or game for whole games, with the real standings and memories."""
    reward: str = "relative"
    """relative (a round's points less the mean of the others'), points, or in whole games win."""
    keep: int = 0
    """How many evenly spaced policies to keep in the folder's checkpoints/."""
    device: str = "cpu"
    """Where the network runs, such as cuda or cuda:1."""
    workers: int | None = 1
    """Processes that share each batch. None is one a core, as far as more of them help."""
    threads: int | None = None
    """PyTorch's threads in each of them, by default one."""

    options: Annotated[dict[str, Any], AS_OPTIONS] = dataclasses.field(default_factory=dict)
    """The algorithm's own options, such as clip=0.1."""
    width: int | None = None
    """Of a built-in model's trunk."""
    depth: int | None = None
    """Layers in that trunk."""
    card_width: int | None = None
    """Of its layers that see one card or move."""
    batch: AutoInt = None
    """About how many decisions are played between updates, by all workers together."""
    minibatches: AutoInt = None
    """Gradient steps in each pass over a batch."""
    epochs: AutoInt = None
    """Passes over each batch."""
    optimizer: str = "muon"
    """muon (with Adam for all but the weight matrices) or adam."""
    learning_rate: AutoFloat = None
    """It falls to zero over the run. Adam takes 0.3 of it."""
    weight_decay: AutoFloat = None
    """Muon's, as a share of the learning rate."""
    entropy: AutoFloat = None
    """The bonus for keeping options open, in PPO and MMD. It falls over the run."""
    gae_lambda: AutoFloat = None
    """How far advantages trust the episode's result (1) over the critic (0)."""
    reports: AutoInt = None
    """How many evenly spaced measurements go in metrics.jsonl, besides the early ones."""

    def __post_init__(self) -> None:
        if not isinstance(pool := self.opponents, tuple | list):
            from ohhell_agents.learner.opponents import Pool

            if isinstance(pool, Pool):
                if self.opponent_weights:
                    raise OhHellError(
                        "a Pool has weights of its own, so leave out opponent_weights"
                    )
                vars(self).update(opponents=pool.agents, opponent_weights=pool.weights)

    def checked(self, read_init: bool = True) -> Self:
        """These settings validated, with the rules read and every default filled in.

        A stored run has no need to `read_init`, which may have gone.
        """
        filled = self._with_budget()
        model = model_for(self.model, self.given_sizes(), self.init if read_init else None)
        filled = dataclasses.replace(filled, **model)
        steps = expected_steps(filled.steps, filled.minutes)
        usual = defaults_for(steps, filled.model_name, self.init is not None, self.batch)
        left_out = {name: each for name, each in usual.items() if getattr(filled, name) is None}
        filled = dataclasses.replace(filled, **left_out | {"batch": usual["batch"]})
        if self.rules == MIXED and filled.model_name not in CARD_MODELS:
            raise OhHellError("mixed rules need a cards model, since observations differ in size")
        if one_of("episode", self.episode, ("round", "game")) == "round" and self.reward == "win":
            raise OhHellError("the reward win is paid when a game ends, so it needs --episode game")
        if isinstance(self.algo, str) and ":" not in self.algo and self.algo not in ALGORITHMS:
            error = unknown("algorithm", self.algo, ALGORITHMS)
            raise OhHellError(f"{error}, or package.module:Class")
        return dataclasses.replace(
            filled,
            rules=MIXED if self.rules == MIXED else load_rules(self.rules),
            algo=self.algo or self.algo_name,
            seed=in_range("seed", self.seed, 0, 2**64 - 1),
            out=None if self.out is None else Path(self.out),
            init=None if self.init is None else os.fspath(self.init),
            opponents=self._checked_opponents(),
            opponent_weights=self._checked_weights(),
            opponent_share=as_amount("opponent_share", self.opponent_share, 1, zero=False),
            reward=one_of("reward", self.reward, ("relative", "points", "win")),
            keep=in_range("keep", self.keep, 0, 10_000),
            workers=None if self.workers is None else worker_count(self.workers),
            threads=None if self.threads is None else in_range("threads", self.threads, 1, 1024),
            options=self._checked_options(),
            minibatches=in_range("minibatches", filled.minibatches, 1, filled.batch // 16),
            epochs=in_range("epochs", filled.epochs, 1, 1000),
            optimizer=one_of("optimizer", self.optimizer, ("muon", "adam")),
            learning_rate=as_amount("learning_rate", filled.learning_rate, zero=False),
            weight_decay=as_amount("weight_decay", filled.weight_decay),
            entropy=as_amount("entropy", filled.entropy),
            gae_lambda=as_amount("gae_lambda", filled.gae_lambda, 1),
            reports=in_range("reports", filled.reports, 1, 10_000),
            **(dataclasses.asdict(filled.shape) if filled.model_name in MODELS else {}),
        )

    @property
    def algo_name(self) -> str:
        if self.algo is None:
            # mmd leads under an auction, which has been measured for plain self-play alone.
            rules = self.fixed_rules
            is_plain = not (self.init or self.opponents or self.whole_games)
            return "mmd" if is_plain and rules and rules.trump == "auction" else "ppo"
        if isinstance(self.algo, str):
            return self.algo
        module, _, name = (path := import_path(self.algo)).partition(":")
        return name.lower() if module.startswith(f"{__package__}.algorithms") else path

    @property
    def model_name(self) -> str:
        return model_name(self.model)

    @property
    def whole_games(self) -> bool:
        return self.episode == "game"

    @property
    def shape(self) -> Shape:
        return Shape(**self.given_sizes())

    @property
    def fixed_rules(self) -> Rules | None:
        """The run's one rule set, or None for a mix."""
        return None if self.rules == MIXED else load_rules(self.rules)

    def share_spent(self, steps: int, seconds: float) -> float:
        """Of the budget of these checked settings."""
        return min(steps / self.steps if self.steps else seconds / (60 * (self.minutes or 0)), 1.0)

    def ranks(self) -> int:
        """How many processes these checked settings train in."""
        if any(is_program(getattr(each, "name", each)) for each in self.opponents):
            return 1  # one process of an outside program serves the whole run
        if self.workers is None and (self.device != "cpu" or self.threads is not None):
            return 1
        most = useful_ranks(
            expected_steps(self.steps, self.minutes), self.batch // self.minibatches
        )
        return worker_count(self.workers, RANK_BYTES, most)

    def code_names(self) -> dict[str, list[str]]:
        """What training would import or start, under the setting that names it."""
        own = {"algo": self.algo_name, "model": self.model_name if self.model else ""}
        names = {setting: [name] for setting, name in own.items() if ":" in name}
        names["opponents"] = list(filter(names_code, map(_opponent_name, self.opponents)))
        return {setting: found for setting, found in names.items() if found}

    def to_dict(self) -> dict[str, Any]:
        """What decides the run's result, ready for JSON."""
        fields = {name: value for name, value in vars(self).items() if name not in LOCAL}
        rules = self.fixed_rules
        return fields | {
            "rules": rules.to_dict() if rules else MIXED,
            "algo": self.algo_name,
            "model": self.model and self.model_name,
            "init": self.init and os.fspath(self.init),
            "opponents": [_opponent_name(each) for each in self.opponents],
            "opponent_weights": list(self._checked_weights()),
            "options": self._checked_options(),
        }

    def flags(self) -> dict[str, str]:
        """What decides the run's result, as it would be typed."""
        flags = {}
        for name, value in self.to_dict().items():
            if name == "rules" and (rules := self.fixed_rules):
                value = "RULES_FILE" if rules.name == "custom" else rules.name
            if name == "options":
                value = AS_OPTIONS.str_from_instance(value)
            if value not in (None, []):
                words = value if isinstance(value, list) else [value]
                flags[name] = shlex.join([f"--{name.replace('_', '-')}", *map(str, words)])
        return flags

    def with_local(self, given: "Settings") -> Self:
        """With what no file holds taken from `given`: where to run, and classes and agents."""
        objects = {_opponent_name(each): each for each in given.opponents}
        return dataclasses.replace(
            self,
            **{name: getattr(given, name) for name in LOCAL},
            algo=self.algo if isinstance(given.algo, str | None) else given.algo,
            model=given.model if callable(given.model) else self.model,
            opponents=tuple(objects.get(_opponent_name(each), each) for each in self.opponents),
        )

    def given_sizes(self) -> dict[str, Any]:
        return {name: size for name in _SIZES if (size := getattr(self, name)) is not None}

    def _with_budget(self) -> Self:
        if self.minutes is not None and self.steps is not None:
            raise OhHellError("give minutes or steps, not both")
        if self.steps is not None:
            return dataclasses.replace(self, steps=in_range("steps", self.steps, 1, 2**53))
        minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
        return dataclasses.replace(self, minutes=as_amount("minutes", minutes, zero=False))

    def _checked_opponents(self) -> tuple[AgentLike, ...]:
        if isinstance(self.opponents, str | os.PathLike | Agent):
            raise OhHellError(f"opponents must be a list, not {quoted(self.opponents)}")
        if any(hasattr(each, "weights") and not isinstance(each, Agent) for each in self.opponents):
            raise OhHellError("every seat draws from one pool, so give a Pool in place of the list")
        if self.rules == MIXED and any(isinstance(each, Agent) for each in self.opponents):
            raise OhHellError(
                "an agent object knows one rule set, so a mix needs opponents by name"
            )
        return tuple(os.fspath(e) if isinstance(e, os.PathLike) else e for e in self.opponents)

    def _checked_weights(self) -> tuple[float, ...]:
        if isinstance(self.opponent_weights, tuple | list) and not self.opponent_weights:
            return ()
        from ohhell_agents.learner.opponents import Pool

        if not self.opponents:
            raise OhHellError("opponent_weights need opponents, and have one number for each")
        return tuple(map(float, Pool(self.opponents, self.opponent_weights).weights))

    def _checked_options(self) -> dict[str, Any]:
        try:
            return dict(json.loads(json.dumps(self.options, allow_nan=False)))
        except (TypeError, ValueError):
            raise OhHellError(
                f"options must be finite numbers, text or lists, not {quoted(self.options)}"
            ) from None


def names_code(agent: str) -> bool:
    return is_program(agent) or bool(IMPORT_PATH.fullmatch(split_temperature(agent)[0]))


def _opponent_name(agent: AgentLike) -> str:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else f"<{import_path(agent)}>"
