"""Everything that can be chosen about a training run. This module does not import torch."""

import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from tyro.conf import arg
from tyro.constructors import PrimitiveConstructorSpec

from ohhell_agents.core.agent import Agent
from ohhell_agents.core.names import Name, parse_name
from ohhell_agents.loading import AgentLike, AgentSpec, resolve
from ohhell_agents.models.cards import VERSIONS
from ohhell_agents.models.files import Header, PolicyFile, Shape, is_onnx
from ohhell_agents.models.registry import CARD_MODELS, MODELS, ModelLike, model_from, model_name
from ohhell_agents.runtime.imports import import_path
from ohhell_agents.runtime.workers import worker_count
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import as_amount, in_range, one_of, quoted, unknown

ALGORITHMS = ("ppo", "dmc", "nfsp", "mmd")
LOOKAHEAD = "lookahead"  # the algorithm that begins as PPO, and then learns from branches
MIXED = "mixed"  # as `rules`: a fresh draw of rule sets for every batch
PAST = "past"  # among `opponents`: the run's own earlier policies
# These say where and on what a run goes, not what it learns, so resuming may change them.
LOCAL = ("out", "resume", "device", "workers", "threads")

_STEPS_A_MINUTE = 3_000_000  # on an ordinary core; the best settings change slowly with the budget
_LONG_MINUTES = 10
_SIZES = tuple(field.name for field in dataclasses.fields(Shape))
_USUAL = {
    **{"seed": 0, "opponent_share": 0.25, "episode": "round", "reward": "relative"},
    **{"keep": 0, "optimizer": "muon"},
}
# From each budget in steps upward. A small one wants many small updates of a small network, and
# workers want large minibatches, since each repeats the fixed cost of an update.
_COLUMNS = (
    *("width", "card_width", "batch", "minibatches", "epochs"),
    *("learning_rate", "weight_decay", "entropy", "gae_lambda"),
)
_BY_BUDGET = {
    0: (96, 64, 1024, 2, 2, 0.01, 0.15, 0.12, 0.4),
    100_000: (96, 64, 4096, 4, 2, 0.01, 0.15, 0.12, 0.4),
    500_000: (96, 64, 8192, 8, 2, 0.01, 0.15, 0.12, 0.4),
    1_500_000: (96, 48, 16_384, 8, 1, 0.02, 0.15, 0.12, 0.5),
    2_500_000: (96, 48, 16_384, 16, 1, 0.008, 0.15, 0.1, 0.5),
    6_000_000: (96, 64, 32_768, 8, 1, 0.01, 0.15, 0.1, 0.5),
    12_000_000: (192, 64, 32_768, 16, 1, 0.005, 0.1, 0.08, 0.6),
}
# Large steps would undo what the first policy knows.
_FROM_INIT = {"epochs": 1, "learning_rate": 0.002, "weight_decay": 0.1, "entropy": 0.05}


def read_options(words: list[str]) -> dict[str, Any]:
    """`["clip=0.1", "kind=soft"]` as a dict. A value that is not JSON is text."""
    options = {}
    for word in words:
        name, has_value, text = word.partition("=")
        if not has_value:
            raise ValueError(f"write {word!r} as name=value")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        options[name.replace("-", "_")] = value
    return options


def _flag(metavar: str, read: Callable[[Any], Any]) -> Any:
    """How the command line reads a setting that Python may give as an object, or leave as None."""
    many = metavar.endswith("...]")
    return PrimitiveConstructorSpec(
        nargs="*" if many else 1,
        metavar=metavar,
        instance_from_str=read if many else lambda words: read(words[0]),
        is_instance=lambda value: True,
        str_from_instance=lambda value: [] if many else [str(value)],
    )


_QUIET = arg(help_behavior_hint="")  # its text gives the real default, which is not None
# `Any` stands for None here. `Settings.checked` fills it in, so the code that trains never sees it.
_Int: TypeAlias = Annotated[int | Any, _flag("INT", int), _QUIET]
_Float: TypeAlias = Annotated[float | Any, _flag("FLOAT", float), _QUIET]
_NAME = _flag("NAME", str)
_Text: TypeAlias = Annotated[str | Any, _NAME, _QUIET]
_AGENTS, _OPTIONS = _flag("[AGENT ...]", tuple), _flag("[NAME=VALUE ...]", read_options)
_WEIGHTS = _flag("[FLOAT ...]", lambda words: tuple(map(float, words)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Learn a policy by self-play.

    A setting that is left as None takes its default, or on resuming the run's own value. Those from
    `width` on follow the budget.
    """

    #: A preset, a TOML or JSON rules file, or `mixed` for one policy that plays any rules. By
    #: default those that `init` was trained for, or else river.
    rules: Annotated[RulesLike | Any, _NAME, _QUIET] = None
    #: ppo, dmc, nfsp, mmd, lookahead or package.module:Class. By default ppo, but plain self-play
    #: from scratch takes mmd if trump is auctioned, and else lookahead for ten minutes or more.
    algo: Annotated[str | type | None, _NAME, _QUIET] = None
    #: cards, cards-v2, cards-v3, memory, mlp, or your own as package.module:Class. By
    #: default `init`'s, or else cards, which is the quickest to train, or for lookahead cards-v3.
    model: Annotated[ModelLike | Any, _NAME, _QUIET] = None
    #: How long to train. With no budget given, three minutes.
    minutes: _Float = None
    #: How many decisions to learn from, in place of minutes. Such a run repeats exactly. Forced
    #: moves and opponents' moves are not steps, and the last batch may pass the budget.
    steps: _Int = None
    #: Fixes the first weights, the deals and every random choice. By default 0.
    seed: _Int = None
    #: The run's folder, which must be new or empty. By default a new one under runs/.
    out: Path | None = None
    #: Carry on the run in `out`, or else the latest one under runs/ that stopped unfinished.
    resume: bool = False
    #: A policy to start from, in smaller steps: expert, generalist, a policy file or a run folder.
    #: A cards policy can start a later version, or memory, and cards-v3 can take a greater depth.
    init: _Text = None
    #: Agents that fill all seats but one at some tables, or from Python a `Pool`. `past` is one of
    #: the run's eight latest snapshots, which it takes after every 5% of its budget.
    opponents: Annotated[tuple[AgentLike, ...] | Any, _AGENTS, _QUIET] = ()
    #: How often each of them is drawn for a seat, such as 3 1. By default, equally often.
    opponent_weights: Annotated[tuple[float, ...], _WEIGHTS, _QUIET] = ()
    #: The share of tables that seat those opponents. By default 0.25.
    opponent_share: _Float = None
    #: round, the default, or game for whole games, with the real standings and memories.
    episode: _Text = None
    #: relative, the default, which is a round's points less the mean of the others'. Or points, or
    #: in whole games win.
    reward: _Text = None
    #: How many evenly spaced policies to keep in the folder's checkpoints/. By default none.
    keep: _Int = None
    #: How many evenly spaced measurements go in metrics.jsonl, besides the early ones. By default
    #: up to ten, as far as they fit in 5% of the time.
    reports: _Int = None
    #: Where the network runs, such as cuda, cuda:1 or mps. Games and features stay on the CPU.
    device: str = "cpu"
    #: Processes that share each batch. None is one a core, as far as more of them help.
    workers: int | None = 1
    #: PyTorch's threads in each of them. By default one.
    threads: _Int = None
    #: The algorithm's own options, such as clip=0.1.
    options: Annotated[dict[str, Any], _OPTIONS, _QUIET] = dataclasses.field(default_factory=dict)
    #: muon, the default, with Adam for all but the weight matrices. Or adam, whose updates are a
    #: little cheaper, but which needs more of them.
    optimizer: _Text = None

    #: Of a built-in model's trunk.
    width: _Int = None
    #: Layers in that trunk.
    depth: _Int = None
    #: Of its layers that see one card or move.
    card_width: _Int = None
    #: About how many decisions are played between updates, by all workers together.
    batch: _Int = None
    #: Gradient steps in each pass over a batch.
    minibatches: _Int = None
    #: Passes over each batch.
    epochs: _Int = None
    #: It falls to zero over the run. Adam takes 0.3 of it.
    learning_rate: _Float = None
    #: Muon's, as a share of the learning rate.
    weight_decay: _Float = None
    #: The bonus for keeping options open, in PPO and MMD. It falls over the run.
    entropy: _Float = None
    #: How far advantages trust the episode's result (1) over the critic (0).
    gae_lambda: _Float = None

    def __post_init__(self) -> None:
        if isinstance(pool := self.opponents, tuple | list):
            return
        from ohhell_agents.learner import Pool

        if not isinstance(pool, Pool):
            raise OhHellError(f"opponents must be a list, not {quoted(pool)}")
        if self.opponent_weights:
            raise OhHellError("a Pool has weights of its own, so leave out opponent_weights")
        vars(self).update(opponents=pool.agents, opponent_weights=pool.weights)

    def checked(self) -> "Settings":
        """These settings validated, with the rules read and every default filled in."""
        return self.starting_from(first_policy(self.init))

    def starting_from(self, init: PolicyFile | None) -> "Settings":
        """`checked`, with `init` read already. A stored run needs none, and it may have gone."""
        if self.minutes is not None and self.steps is not None:
            raise OhHellError("give minutes or steps, not both")
        if self.steps is None:
            minutes = as_amount("minutes", 3 if self.minutes is None else self.minutes, zero=False)
            given = dataclasses.replace(self, minutes=minutes)
        else:
            given = dataclasses.replace(self, steps=in_range("steps", self.steps, 1, 2**53))
        if init is not None:
            given = dataclasses.replace(given, model=model_from(init.header, self.model))
            given = given._or({"rules": init.header.rules} | _sizes_from(init.header, given))
        given = given._or(_USUAL | {"rules": "river"})
        rules = MIXED if given.rules == MIXED else load_rules(given.rules)
        given = dataclasses.replace(given, rules=rules)
        given = given._or({"algo": _usual_algorithm(given)})
        given = given._or({"model": "cards-v3" if given.algo == LOOKAHEAD else "cards"})
        return _validated(given._or(_by_budget(given)))

    def _or(self, defaults: dict[str, Any]) -> Self:
        left_out = {name: each for name, each in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **left_out)

    @property
    def expected_steps(self) -> float:
        return self.steps or (self.minutes or 0) * _STEPS_A_MINUTE

    @property
    def whole_games(self) -> bool:
        return bool(self.episode == "game")

    @property
    def shape(self) -> Shape:
        return Shape(**_sizes(self))

    @property
    def fixed_rules(self) -> Rules | None:
        """The run's one rule set, or None for a mix."""
        return None if self.rules == MIXED else load_rules(self.rules)

    def share_spent(self, steps: int, seconds: float) -> float:
        """Of the budget of these checked settings."""
        return min(steps / self.steps if self.steps else seconds / (60 * (self.minutes or 0)), 1.0)

    def to_dict(self) -> dict[str, Any]:
        """What decides the run's result, ready for JSON."""
        fields = {name: value for name, value in vars(self).items() if name not in LOCAL}
        rules = self.rules and self.fixed_rules
        return fields | {
            "rules": rules.to_dict() if rules else self.rules,
            "algo": _algo_name(self.algo),
            "model": self.model and model_name(self.model),
            "init": self.init and str(self.init),
            "opponents": [str(opponent_name(each)) for each in self.opponents],
            "opponent_weights": list(_weights(self)),
            "options": as_json("options", self.options),
        }

    def flags(self) -> dict[str, list[str]]:
        """Those of `to_dict` that are set, each as the words that would be typed."""
        fields = self.to_dict()
        if rules := self.rules and self.fixed_rules:
            fields["rules"] = "RULES_FILE" if rules.name == "custom" else rules.name
        fields["options"] = [f"{key}={json.dumps(each)}" for key, each in fields["options"].items()]
        words = {name: each if isinstance(each, list) else [each] for name, each in fields.items()}
        return {
            name: [f"--{name.replace('_', '-')}", *map(str, each)]
            for name, each in words.items()
            if each not in ([None], [])
        }


def choices_a_round(rules: Rules) -> float:
    """For one seat, roughly: its bid, and the two thirds of its cards that are not forced."""
    return 1 + 0.65 * (sum(rules.hand_sizes) / len(rules.hand_sizes) - 1)


def first_policy(init: str | None) -> PolicyFile | None:
    if init is None:
        return None
    if (file := resolve(init).file) is None or is_onnx(file.path):
        raise OhHellError(f"init must be a policy with weights to train, not {quoted(str(init))}")
    return file


def opponent_name(agent: AgentLike) -> Name:
    """As a run stores it. An object goes by its class, in angle brackets."""
    if isinstance(agent, AgentSpec):
        is_object = agent.agent and agent.name.kind == "object"
        return Name("object", f"<{import_path(agent.agent)}>") if is_object else agent.name
    if not isinstance(agent, str | os.PathLike):
        return Name("object", f"<{import_path(agent)}>")
    return Name("built-in", PAST) if agent == PAST else parse_name(agent)


def _sizes(settings: Settings) -> dict[str, Any]:
    return {name: size for name in _SIZES if (size := getattr(settings, name)) is not None}


def _sizes_from(init: Header, given: Settings) -> dict[str, Any]:
    """Those of the first policy, once they are seen to fit any that were given."""
    if init.model not in MODELS:
        return {}
    asked = kept = dataclasses.replace(init.shape, **_sizes(given))
    can_deepen = given.model in VERSIONS and VERSIONS[given.model].scoring
    if can_deepen and asked.depth > init.shape.depth > 1:
        kept = dataclasses.replace(asked, depth=init.shape.depth)
    if kept != init.shape:
        raise OhHellError(f"init has the {init.shape}, so it cannot train as {asked}")
    return dataclasses.asdict(asked)


def _usual_algorithm(given: Settings) -> str:
    """The others have been measured against PPO in plain self-play from scratch alone."""
    rules = given.fixed_rules
    if rules is None or given.init or given.opponents or given.whole_games:
        return "ppo"
    if rules.trump == "auction":
        return "mmd"
    is_long = (given.minutes or 0) >= _LONG_MINUTES
    return LOOKAHEAD if is_long and given.model is None and given.reward == "relative" else "ppo"


def _by_budget(given: Settings) -> dict[str, Any]:
    row = _BY_BUDGET[max(least for least in _BY_BUDGET if least <= given.expected_steps)]
    defaults: dict[str, Any] = dict(zip(_COLUMNS, row, strict=True), depth=2)
    if given.init is not None:
        defaults |= _FROM_INIT | {"batch": min(4 * defaults["batch"], 32_768)}
    elif given.algo == LOOKAHEAD:
        defaults["batch"] *= 2  # it learns from under half of the decisions
    if (model := model_name(given.model)) not in MODELS:
        defaults = {name: value for name, value in defaults.items() if name not in _SIZES}
    elif model.startswith("mlp"):
        defaults["width"] *= 2  # it has no features to lean on
    batch = in_range("batch", defaults["batch"] if given.batch is None else given.batch, 64, 2**22)
    return defaults | {"minibatches": min(defaults["minibatches"], batch // 16)}


def _validated(filled: Settings) -> Settings:
    model, algo, built_in = model_name(filled.model), filled.algo, (*ALGORITHMS, LOOKAHEAD)
    if (sizes := _sizes(filled)) and model not in MODELS:
        raise OhHellError(f"{', '.join(sizes)} would be ignored: your model sets its own size")
    if filled.rules == MIXED and model not in CARD_MODELS:
        raise OhHellError("mixed rules need a cards model, since observations differ in size")
    if one_of("episode", filled.episode, ("round", "game")) == "round" and filled.reward == "win":
        raise OhHellError("the reward win comes when a game ends, so it needs --episode game")
    if isinstance(algo, str) and ":" not in algo and algo not in built_in:
        raise OhHellError(f"{unknown('algorithm', algo, built_in)}, or package.module:Class")
    if any(hasattr(each, "weights") and not isinstance(each, Agent) for each in filled.opponents):
        raise OhHellError("every seat draws from one pool, so give a Pool in place of the list")
    if filled.rules == MIXED and any(isinstance(each, Agent) for each in filled.opponents):
        raise OhHellError("an agent object knows one rule set, so a mix needs opponents by name")

    def optional(name: str, most: int) -> int | None:
        return None if (value := getattr(filled, name)) is None else in_range(name, value, 1, most)

    return dataclasses.replace(
        filled,
        model=filled.model if callable(filled.model) else model,
        seed=in_range("seed", filled.seed, 0, 2**64 - 1),
        out=None if filled.out is None else Path(filled.out),
        init=None if filled.init is None else str(filled.init),
        opponents=tuple(filled.opponents),
        opponent_weights=_weights(filled),
        opponent_share=as_amount("opponent_share", filled.opponent_share, 1, zero=False),
        reward=one_of("reward", filled.reward, ("relative", "points", "win")),
        keep=in_range("keep", filled.keep, 0, 10_000),
        reports=optional("reports", 10_000),
        workers=None if filled.workers is None else worker_count(filled.workers),
        threads=optional("threads", 1024),
        options=as_json("options", filled.options),
        optimizer=one_of("optimizer", filled.optimizer, ("muon", "adam")),
        batch=int(filled.batch),
        minibatches=in_range("minibatches", filled.minibatches, 1, filled.batch // 16),
        epochs=in_range("epochs", filled.epochs, 1, 1000),
        learning_rate=as_amount("learning_rate", filled.learning_rate, zero=False),
        weight_decay=as_amount("weight_decay", filled.weight_decay),
        entropy=as_amount("entropy", filled.entropy),
        gae_lambda=as_amount("gae_lambda", filled.gae_lambda, 1),
        **(dataclasses.asdict(filled.shape) if model in MODELS else {}),
    )


def _algo_name(algo: str | type | None) -> str | None:
    if algo is None or isinstance(algo, str):
        return algo
    return algo.__name__.lower() if algo.__module__.startswith(__package__) else import_path(algo)


def _weights(settings: Settings) -> tuple[float, ...]:
    if isinstance(weights := settings.opponent_weights, tuple | list) and not weights:
        return ()
    from ohhell_agents.learner import Pool

    if not settings.opponents:
        raise OhHellError("opponent_weights need opponents, and have one number for each")
    return tuple(map(float, Pool(settings.opponents, weights).weights))


def as_json(what: str, fields: Any) -> dict[str, Any]:
    """A user's mapping as a file would give it back."""
    try:
        return dict(json.loads(json.dumps(dict(fields), allow_nan=False, default=os.fspath)))
    except (TypeError, ValueError):
        raise OhHellError(
            f"{what} must be a dict of finite numbers, text or lists, not {quoted(fields)}"
        ) from None
