"""What is compared, as `--algos` names it: `ppo`, `mine:train`, or `mmd,entropy=0.05/0.1`."""

import dataclasses
import hashlib
import itertools
import json
import os
import urllib.parse
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from ohhell_agents import training
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.core.names import parse_name
from ohhell_agents.loading import resolve
from ohhell_agents.models.registry import MODELS, ModelLike, model_name
from ohhell_agents.runtime.imports import import_callable, import_path
from ohhell_agents.training.settings import ALGORITHMS, LOOKAHEAD, Settings, as_json, read_options
from ohhell_agents.training.trainer import algorithm_class
from ohhell_env.errors import OhHellError, quoted, unknown

Code: TypeAlias = Callable[..., Any]  # an algorithm's class, or a whole trainer
MethodLike: TypeAlias = str | Code | tuple[str | Code, Mapping[str, Any]]

MAX_METHODS = 1000

_BUILT_IN = (*ALGORITHMS, LOOKAHEAD)
_FIELDS = {field.name for field in dataclasses.fields(Settings)}
_FIXED = {"rules", "steps", "minutes", "seed", "out", "resume", "algo", "options"}
_SIZES = ("width", "depth", "card_width")
_LONGEST_FOLDER = 120
_UNNAMED_MODEL = "cards-v1"  # the first release had no other, so folders do not name it

# The defaults on an exact task, and where an algorithm's best in the manual's sweep differs.
_EXACT = {
    **{"width": 96, "depth": 2, "card_width": 32, "batch": 2048, "minibatches": 4, "epochs": 1},
    **{"optimizer": "muon", "learning_rate": 0.015, "weight_decay": 0.1},
    **{"entropy": 0.1, "gae_lambda": 0.6},
}
_REPEATED = _EXACT | {"width": 64, "batch": 8192, "learning_rate": 0.008, "weight_decay": 0.15}
_TUNED = {"DMC": {"last_epsilon": 0.3}, "NFSP": {"learning_rate": 0.045}}


@dataclasses.dataclass(frozen=True)
class Method:
    """An algorithm with a model and settings, or a whole trainer with its settings."""

    algo: str
    given: str | Code  # a name is passed on as typed, since that is what a stored run has
    model: ModelLike | None  # None for a whole trainer, which brings its own
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """As it could be typed, without the model."""
        pairs = sorted(self.settings.items())
        typed = (f"{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in pairs)
        return ",".join([self.algo, *typed])

    @property
    def code(self) -> Any:
        return _code(self.given)

    @property
    def model_name(self) -> str | None:
        return None if self.model is None else model_name(self.model)

    @property
    def full_name(self) -> str:
        model = self.model_name
        return self.name + f",model={model}" * (model not in (None, _UNNAMED_MODEL))

    @property
    def folder(self) -> str:
        algo, comma, rest = self.full_name.partition(",")
        algo = algo.replace("<lambda>", "lambda") if os.name == "nt" else algo  # no < in a name
        name = algo.replace(":", "-") + comma + urllib.parse.quote(rest, safe=",=")
        if rest and len(name) > _LONGEST_FOLDER:
            return f"{name[:_LONGEST_FOLDER]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return name

    def tuned_for(self, task: Task) -> Self:
        """A subclass inherits the tuning, but for an option that it gives a default of its own."""
        tuned: dict[str, Any] = {}
        is_tuned = task.exact and "init" not in self.settings
        for base in reversed(getattr(self.code, "__mro__", ()) if is_tuned else ()):
            tuned = {k: v for k, v in tuned.items() if k not in vars(base).get("defaults", ())}
            if base.__module__.startswith(training.__name__):
                tuned |= _TUNED.get(base.__name__, {})
        return dataclasses.replace(self, settings=tuned | self.settings)

    def settings_for(self, task: Task) -> Settings:
        """An algorithm's settings. A name that is not one of them is one of its options."""
        sized, chosen = self.model_name in MODELS, self.tuned_for(task).settings
        usual = _EXACT if task.exact else _REPEATED if task.repeated else {}
        fields: dict[str, Any] = {k: v for k, v in usual.items() if sized or k not in _SIZES}
        if "init" in chosen:  # such large steps would undo what the first policy knows
            fields.clear()
        fields |= {"algo": self.given, "reports": task.curve_points, "keep": task.curve_points}
        if partner := task.sparring_partner:
            fields |= {"episode": "game", "opponents": (partner,), "opponent_share": 1.0}
        fields |= {key: value for key, value in chosen.items() if key in _FIELDS}
        for key in ("opponents", "opponent_weights"):
            if not isinstance(value := fields.get(key, ()), list | tuple):
                fields[key] = _split(key, str(value), "+")
        fields["options"] = {key: value for key, value in chosen.items() if key not in _FIELDS}
        return Settings(rules=task.rules, model=self.model, steps=task.steps, **fields)

    def trains_against_the_judge(self, task: Task) -> bool:
        """The opponent that ranks, that is. On a repeated task every method does."""
        opponents = self.settings_for(task).opponents if self.model and not task.repeated else ()
        judge = parse_name(task.player(task.opponents[0])).pinned()
        return any(parse_name(str(each)).pinned() == judge for each in opponents)


def read_methods(given: Sequence[MethodLike], models: Sequence[ModelLike]) -> list[Method]:
    """Every combination of each one's values, and each algorithm on each of `models`."""
    methods: dict[str, Method] = {}
    for count, method in enumerate(m for each in given for m in _combinations(each, models)):
        if count == MAX_METHODS:
            raise OhHellError(f"these sweeps make more than {MAX_METHODS:,} methods")
        first = methods.setdefault(method.full_name, method)
        if (first.code, first.model) != (method.code, method.model):
            raise OhHellError(f"two methods are called {method.full_name}; rename one's class")
    return list(methods.values())


def _combinations(given: MethodLike, models: Sequence[ModelLike]) -> Iterator[Method]:
    algo: Any
    algo, settings = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
    choices: dict[str, list[Any]] = {}
    if isinstance(word := algo, str) and word.strip(", "):
        algo, *pairs = filter(None, map(str.strip, word.split(",")))
        choices = _choices(word, pairs)
    choices |= {key: [value] for key, value in as_json("a method's settings", settings).items()}
    code = _code(algo)
    is_algorithm = isinstance(code, type) and issubclass(code, training.Algorithm)
    if is_algorithm and (fixed := sorted(_FIXED & set(choices))):
        raise OhHellError(
            f"{quoted(given)} sets {fixed[0]}, which is the benchmark's to set. A method may have "
            "any other setting of training, and the algorithm's own options by their names"
        )
    ours = (each for each in _BUILT_IN if _code(each) is algo)
    name = algo if isinstance(algo, str) else next(ours, import_path(algo))
    named: Any = choices.pop("model", None) if is_algorithm else [None]
    for values in itertools.product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        for model in named or _model_of(settings.get("init")) or models:
            known = model if callable(model) or not is_algorithm else model_name(str(model))
            yield Method(name, algo, known, settings)


def _model_of(init: object) -> list[str]:
    """That of a first policy, if it is one of ours."""
    file = None if init is None else resolve(str(init)).file
    return [file.header.model] if file and file.header.model in MODELS else []


def _choices(word: str, pairs: Sequence[str]) -> dict[str, list[Any]]:
    choices: dict[str, list[Any]] = {}
    for pair in pairs:
        name, has_value, text = (part.strip() for part in pair.partition("="))
        values = _split(key := name.replace("-", "_"), text, "/")
        if not (has_value and key.isidentifier() and "" not in values) or key in choices:
            raise OhHellError(
                f"cannot read {quoted(pair)} in {quoted(word)}: give each setting once, like "
                "ppo,entropy=0.1,clip=0.1/0.2, and put spaces between methods"
            )
        choices[key] = values
    return choices


def _split(key: str, text: str, mark: str) -> list[Any]:
    """The values between the marks. A path that exists, or a program, keeps its own marks."""
    for name in map(parse_name, text.split("+") if mark == "/" else [text]):
        if name.kind == "program" or (mark in name.base and os.path.lexists(name.base)):
            return [text]
    return [read_options([f"{key}={each}"])[key] for each in text.split(mark)]


def _code(algo: Any) -> Any:
    if not isinstance(algo, str):
        if not (callable(algo) and hasattr(algo, "__name__")):
            raise OhHellError(f"a method must be a name, a class or a function, not {quoted(algo)}")
        return algo
    if algo in _BUILT_IN:
        return algorithm_class(algo)
    if ":" not in algo:
        raise OhHellError(f"{unknown('algorithm', algo, _BUILT_IN)}, or package.module:name")
    return import_callable(algo)
