"""The competitors, as `--algos` names them: `ppo`, `mine:train`, or `mmd,entropy=0.05/0.1`."""

import dataclasses
import hashlib
import itertools
import json
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

from ohhell_agents import training
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.models.registry import MODELS, model_name
from ohhell_agents.runtime.imports import import_callable
from ohhell_agents.training.config import ALGORITHMS, Settings
from ohhell_agents.training.flags import read_options
from ohhell_env import OhHellError
from ohhell_env.errors import quoted, unknown

MAX_ENTRIES = 1000
RELEASED_MODEL = "cards-v1"  # the only one that there was, so its folders do not name it

_SIZES = ("width", "depth", "card_width")
_TUNABLE = (
    *_SIZES,
    *("batch", "minibatches", "epochs", "optimizer", "learning_rate", "weight_decay"),
    *("entropy", "gae_lambda", "reward"),
)
_FIXED = {field.name for field in dataclasses.fields(Settings)} - {*_TUNABLE, "model"}
_LONGEST_FOLDER = 120


@dataclasses.dataclass(frozen=True)
class Entry:
    algo: str
    model: str | None  # None for a whole trainer, which brings its own
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """As it could be typed, without the model."""
        pairs = (f"{key}={_as_typed(value)}" for key, value in sorted(self.settings.items()))
        return ",".join([self.algo, *pairs])

    @property
    def label(self) -> str:
        return self.name + f",model={self.model}" * (self.model not in (None, RELEASED_MODEL))

    @property
    def folder(self) -> str:
        algo, comma, rest = self.label.partition(",")
        name = algo.replace(":", "-") + comma + urllib.parse.quote(rest, safe=",=")
        if rest and len(name) > _LONGEST_FOLDER:
            return f"{name[:_LONGEST_FOLDER]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return name

    def settings_for(self, task: Task) -> Settings:
        """An algorithm's settings. A name that is not one of them is one of its options."""
        fields = {k: v for k, v in task.settings.items() if self.model in MODELS or k not in _SIZES}
        fields |= {key: value for key, value in self.settings.items() if key in _TUNABLE}
        return Settings(
            rules=task.rules,
            algo=self.algo,
            model=self.model,
            steps=task.steps,
            reports=task.curve_points,
            keep=task.curve_points,
            options={key: value for key, value in self.settings.items() if key not in _TUNABLE},
            **fields,
        )


def read_entries(words: Sequence[str], models: Sequence[str]) -> list[Entry]:
    """Every combination of each word's values, and each algorithm on each of `models`."""
    names = [model_name(model) for model in models]
    entries = (entry for word in words for entry in _combinations(word, names))
    listed = list(itertools.islice(entries, MAX_ENTRIES + 1))
    if len(listed) > MAX_ENTRIES:
        raise OhHellError(f"these sweeps make more than {MAX_ENTRIES:,} entries")
    return list({entry.label: entry for entry in listed}.values())


def _combinations(word: str, models: Sequence[str]) -> Iterator[Entry]:
    algo, *pairs = filter(None, map(str.strip, word.split(","))) if word.strip(", ") else [word]
    choices = _choices(word, pairs)
    is_algorithm = _is_algorithm(algo)
    if is_algorithm and (fixed := sorted(_FIXED & set(choices))):
        raise OhHellError(
            f"{quoted(word)} sets {fixed[0]}, which is the same for every entry; an entry may set "
            f"model, {', '.join(_TUNABLE)}, and the algorithm's own options by their names"
        )
    on = map(model_name, choices.pop("model", models)) if is_algorithm else [None]
    for model in on:
        for values in itertools.product(*choices.values()):
            yield Entry(algo, model, dict(zip(choices, values, strict=True)))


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


def _is_algorithm(name: str) -> bool:
    if name in ALGORITHMS:
        return True
    if ":" not in name:
        raise OhHellError(f"{unknown('algorithm', name, ALGORITHMS)}, or package.module:name")
    found = import_callable(name)
    return isinstance(found, type) and issubclass(found, training.Algorithm)


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
