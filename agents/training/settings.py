"""Everything that can be chosen about a training run. This module does not import torch."""

import dataclasses
import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Self

import tyro

from ohhell_agents.policy.files import find_policy, read_header
from ohhell_agents.policy.shape import Shape
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import as_amount, in_range, one_of, quoted

ALGORITHMS = ("ppo", "dmc", "nfsp")
MIXED = "mixed"  # as `rules`: a fresh draw of rule sets for every batch
PAST = "past"  # among `opponents`: the run's own earlier policies
DEFAULT_MINUTES = 3.0
_FEWEST_BATCHES, _SMALL_BATCH = 32, 1024

# These say where and on what a run goes, not what it learns, so resuming may change them.
LOCAL = ("out", "resume", "device", "threads")

_AS_TEXT: Any = tyro.constructors.PrimitiveConstructorSpec(
    nargs=1,
    metavar="RULES",
    instance_from_str=lambda words: words[0],
    is_instance=lambda value: True,
    str_from_instance=lambda value: [value.name if isinstance(value, Rules) else str(value)],
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Learn a policy by self-play."""

    rules: Annotated[RulesLike, _AS_TEXT] = "river"
    """A preset, a TOML or JSON rules file, or `mixed` for one policy that plays any rules."""
    algo: str = "ppo"
    """ppo, dmc (Deep Monte-Carlo) or nfsp (neural fictitious self-play)."""
    minutes: float | None = None
    """How long to train. With no budget given, three minutes."""
    steps: int | None = None
    """How many decisions to learn from, in place of minutes. Such a run repeats exactly."""
    seed: int = 0
    """Fixes the first weights, the deals and every random choice."""
    out: Path | None = None
    """The run's folder. By default a new one under runs/."""
    resume: bool = False
    """Carry on the run in `out`, or else the latest one under runs/."""
    init: str | None = None
    """A policy to start from: expert, generalist, a policy file or a run folder."""
    opponents: tuple[str, ...] = ()
    """Agents to seat against the learner at some tables. `past` is its own earlier policies."""
    opponent_share: float = 0.25
    """The share of tables that seat those opponents."""
    device: str = "cpu"
    """Where the network runs, such as cuda or cuda:1."""
    threads: int | None = None
    """PyTorch's threads on a CPU. By default one a core, up to four."""

    width: int | None = None
    """Of the network's trunk. By default 192, or that of `init`."""
    depth: int | None = None
    """Layers in the trunk. By default 2, or that of `init`."""
    card_width: int | None = None
    """Of the layers that see one card or move. By default 64, or that of `init`."""
    batch: int = 32_768
    """About how many decisions each process plays between updates."""
    minibatches: int = 8
    """Gradient steps for each batch."""
    learning_rate: float | None = None
    """It falls to zero over the run. By default 0.007, or 0.002 with `init`."""
    weight_decay: float = 0.1
    """For the weight matrices, as a share of the learning rate."""
    entropy: float = 0.05
    """PPO's bonus for keeping its options open. It falls to a tenth over the run."""
    gae_lambda: float = 0.6
    """How far PPO's advantages trust the round's result (1) over the critic (0)."""

    def checked(self) -> Self:
        """These settings validated, with the rules read and every default filled in."""
        one_of("algorithm", self.algo, ALGORITHMS)
        if self.minutes is not None and self.steps is not None:
            raise OhHellError("give minutes or steps, not both")
        if isinstance(self.opponents, str):
            raise OhHellError(f"opponents must be a list of names, not {quoted(self.opponents)}")
        rate = self.learning_rate
        if rate is None:
            rate = 0.007 if self.init is None else 0.002
        batch = in_range("batch", self.batch, 64, 2**22)
        changes: dict[str, Any] = {
            "rules": MIXED if self.rules == MIXED else load_rules(self.rules),
            "seed": in_range("seed", self.seed, 0, 2**64 - 1),
            "out": None if self.out is None else Path(self.out),
            "init": None if self.init is None else os.fspath(self.init),
            "opponents": tuple(map(os.fspath, self.opponents)),
            "opponent_share": as_amount("opponent_share", self.opponent_share, 1, zero=False),
            "batch": batch,
            "minibatches": in_range("minibatches", self.minibatches, 1, batch // 16),
            "learning_rate": as_amount("learning_rate", rate, zero=False),
            "weight_decay": as_amount("weight_decay", self.weight_decay),
            "entropy": as_amount("entropy", self.entropy),
            "gae_lambda": as_amount("gae_lambda", self.gae_lambda, 1),
            **dataclasses.asdict(self.shape),
        }
        if self.threads is not None:
            changes["threads"] = in_range("threads", self.threads, 1, 1024)
        if self.steps is not None:
            changes["steps"] = in_range("steps", self.steps, 1, 2**53)
        else:
            minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
            changes["minutes"] = as_amount("minutes", minutes, zero=False)
        return dataclasses.replace(self, **changes)

    @property
    def shape(self) -> Shape:
        sizes = {field.name: getattr(self, field.name) for field in dataclasses.fields(Shape)}
        given = {name: size for name, size in sizes.items() if size is not None}
        if self.init is None or given == sizes:
            return Shape(**given)
        return dataclasses.replace(read_header(find_policy(self.init)).shape, **given)

    @property
    def batch_size(self) -> int:
        """`batch`, cut down for a budget that it would spend in a few updates and overshoot."""
        if self.steps is None:
            return self.batch
        return min(self.batch, max(self.steps // _FEWEST_BATCHES, _SMALL_BATCH))

    @property
    def fixed_rules(self) -> Rules | None:
        """The run's one rule set, or None for a mix."""
        return None if self.rules == MIXED else load_rules(self.rules)

    def to_dict(self) -> dict[str, Any]:
        """What decides the run's result, ready for JSON."""
        fields = {name: value for name, value in vars(self).items() if name not in LOCAL}
        rules = self.fixed_rules
        return fields | {
            "rules": rules.to_dict() if rules else MIXED,
            "opponents": [*self.opponents],
        }

    def flags(self) -> dict[str, str]:
        """What decides the run's result, as it would be typed."""
        flags = {}
        for name, value in self.to_dict().items():
            if name == "rules" and (rules := self.fixed_rules):
                value = "RULES_FILE" if rules.name == "custom" else rules.name
            if value not in (None, []):
                words = value if isinstance(value, list) else [value]
                flags[name] = shlex.join([f"--{name.replace('_', '-')}", *map(str, words)])
        return flags
