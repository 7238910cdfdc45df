"""The competitors, as `--algos` names them: `ppo`, `mine:train`, or `mmd,entropy=0.05/0.1`."""

import dataclasses
import hashlib
import itertools
import json
import urllib.parse
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from ohhell_agents import training
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.models.registry import MODELS, ModelLike, model_name
from ohhell_agents.runtime.imports import import_callable, import_path
from ohhell_agents.training.config import ALGORITHMS, Settings
from ohhell_agents.training.flags import read_options
from ohhell_env import OhHellError
from ohhell_env.errors import quoted, unknown

Code: TypeAlias = Callable[..., Any]  # an algorithm's class, or a whole trainer
EntryLike: TypeAlias = str | Code | tuple[str | Code, Mapping[str, Any]]

MAX_ENTRIES = 1000

_SIZES = ("width", "depth", "card_width")
TUNABLE = (
    *_SIZES,
    *("batch", "minibatches", "epochs", "optimizer", "learning_rate", "weight_decay"),
    *("entropy", "gae_lambda", "reward", "episode"),
)
_FIXED = {field.name for field in dataclasses.fields(Settings)} - {*TUNABLE, "model"}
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
class Entry:
    algo: str
    given: str | Code  # a name is passed on as typed, since that is what a stored run has
    model: ModelLike | None  # None for a whole trainer, which brings its own
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """As it could be typed, without the model."""
        pairs = (f"{key}={_as_typed(value)}" for key, value in sorted(self.settings.items()))
        return ",".join([self.algo, *pairs])

    @property
    def code(self) -> Code:
        code: Code = _code(self.given)
        return code

    @property
    def model_name(self) -> str | None:
        return None if self.model is None else model_name(self.model)

    @property
    def model_code(self) -> Code | None:
        """The model's class, if it is a user's."""
        if self.model is None or self.model in MODELS:
            return None
        return self.model if callable(self.model) else import_callable(self.model)

    @property
    def full_name(self) -> str:
        model = self.model_name
        return self.name + f",model={model}" * (model not in (None, _UNNAMED_MODEL))

    @property
    def folder(self) -> str:
        algo, comma, rest = self.full_name.partition(",")
        name = algo.replace(":", "-") + comma + urllib.parse.quote(rest, safe=",=")
        if rest and len(name) > _LONGEST_FOLDER:
            return f"{name[:_LONGEST_FOLDER]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return name

    def tuned_for(self, task: Task) -> Self:
        """With the tuned settings spelled out, so its folder is never that of untuned runs.

        A subclass inherits the tuning, except for an option that it gives a default of its own.
        """
        tuned: dict[str, Any] = {}
        for base in reversed(getattr(self.code, "__mro__", ()) if task.exact else ()):
            tuned = {k: v for k, v in tuned.items() if k not in vars(base).get("defaults", ())}
            if base.__module__.startswith(training.__name__):
                tuned |= _TUNED.get(base.__name__, {})
        return dataclasses.replace(self, settings=tuned | self.settings)

    def settings_for(self, task: Task) -> Settings:
        """An algorithm's settings. A name that is not one of them is one of its options."""
        assert isinstance(self.given, str | type)
        sized, chosen = self.model_name in MODELS, self.tuned_for(task).settings
        usual = _EXACT if task.exact else _REPEATED if task.repeated else {}
        fields: dict[str, Any] = {k: v for k, v in usual.items() if sized or k not in _SIZES}
        if partner := task.sparring_partner:
            fields |= {"episode": "game", "opponents": (partner,), "opponent_share": 1.0}
        fields |= {key: value for key, value in chosen.items() if key in TUNABLE}
        return Settings(
            rules=task.rules,
            algo=self.given,
            model=self.model,
            steps=task.steps,
            reports=task.curve_points,
            keep=task.curve_points,
            options={key: value for key, value in chosen.items() if key not in TUNABLE},
            **fields,
        )


def read_entries(given: Sequence[EntryLike], models: Sequence[ModelLike]) -> list[Entry]:
    """Every combination of each one's values, and each algorithm on each of `models`."""
    entries: dict[str, Entry] = {}
    for count, entry in enumerate(e for each in given for e in _combinations(each, models)):
        if count == MAX_ENTRIES:
            raise OhHellError(f"these sweeps make more than {MAX_ENTRIES:,} entries")
        first = entries.setdefault(entry.full_name, entry)
        if (first.code, first.model) != (entry.code, entry.model):
            raise OhHellError(f"two entries are called {entry.full_name}; rename one's class")
    return list(entries.values())


def _combinations(given: EntryLike, models: Sequence[ModelLike]) -> Iterator[Entry]:
    algo: Any
    algo, settings = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
    choices: dict[str, list[Any]] = {}
    if isinstance(word := algo, str) and word.strip(", "):
        algo, *pairs = filter(None, map(str.strip, word.split(",")))
        choices = _choices(word, pairs)
    choices |= {key: [value] for key, value in _as_json(settings).items()}
    code = _code(algo)
    is_algorithm = isinstance(code, type) and issubclass(code, training.Algorithm)
    if is_algorithm and (fixed := sorted(_FIXED & set(choices))):
        raise OhHellError(
            f"{quoted(given)} sets {fixed[0]}, which is the same for every entry; an entry may set "
            f"model, {', '.join(TUNABLE)}, and the algorithm's own options by their names"
        )
    for model in map(_model, choices.pop("model", models)) if is_algorithm else [None]:
        for values in itertools.product(*choices.values()):
            yield Entry(_name(algo), algo, model, dict(zip(choices, values, strict=True)))


def _choices(word: str, pairs: Sequence[str]) -> dict[str, list[Any]]:
    choices: dict[str, list[Any]] = {}
    for pair in pairs:
        name, has_value, values = (part.strip() for part in pair.partition("="))
        key = name.replace("-", "_")
        if not (has_value and key.isidentifier() and all(values.split("/"))) or key in choices:
            raise OhHellError(
                f"cannot read {quoted(pair)} in {quoted(word)}: give each setting once, like "
                "ppo,entropy=0.1,clip=0.1/0.2, and put spaces between entries"
            )
        choices[key] = [read_options([f"{key}={value}"])[key] for value in values.split("/")]
    return choices


def _code(algo: Any) -> Any:
    if not isinstance(algo, str):
        if not (callable(algo) and hasattr(algo, "__name__")):
            raise OhHellError(f"an entry must be a name, a class or a function, not {quoted(algo)}")
        return algo
    if algo in ALGORITHMS:
        return getattr(training, algo.upper())
    if ":" not in algo:
        raise OhHellError(f"{unknown('algorithm', algo, ALGORITHMS)}, or package.module:name")
    return import_callable(algo)


def _name(algo: Any) -> str:
    ours = (name for name in ALGORITHMS if _code(name) is algo)
    return algo if isinstance(algo, str) else next(ours, import_path(algo))


def _model(model: ModelLike) -> ModelLike:
    return model if callable(model) else model_name(model)


def _as_json(settings: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(json.dumps(dict(settings), allow_nan=False)))
    except (TypeError, ValueError):
        raise OhHellError(
            f"an entry's settings must be a dict of numbers, text or lists, not {quoted(settings)}"
        ) from None


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
