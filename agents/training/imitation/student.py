"""Fits a `cards-v3` network to lessons: first its reader, and then its moves."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.models.base import ILLEGAL_LOGIT
from ohhell_agents.models.cards_v3.network import Cards
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.training.algorithms.base import at_actions
from ohhell_agents.training.distributed import World
from ohhell_agents.training.imitation.lessons import Lesson
from ohhell_agents.training.optimizer import Optimizer, Pace
from ohhell_env import Rules
from ohhell_env.engine.state import PLAY, Floats, Games, Integers

Lessons = Sequence[tuple[Rules, Lesson]]

_RATES, _WEIGHT_DECAY = (0.008, 0.002), 0.02  # of the reader, and of the policy
_REFINING = 0.35  # of those rates, for a teacher whose own reader they would spoil
_MINIBATCH = 2048
# PPO's logits come out at about this many for each unit of the log odds that a move does better.
_SHARPNESS = 9.0
_TRUST = 4.0  # the weight of the teacher's opinion at a bid that has no branch


class Student:
    """Each method takes a batch of lessons, and the shares of its stage done before and after.

    The teacher's opinion counts as `prior` branches, or at most as all of them.
    """

    def __init__(self, model: Cards, learns_bids: bool, prior: int) -> None:
        self._model, self._learns_bids, world = model, learns_bids, World(model.device)
        share = _REFINING if model.network.reader.answer.weight.any() else 1
        reading, playing = (Pace(share * rate, _WEIGHT_DECAY) for rate in _RATES)
        self._reader_optimizer = Optimizer(model.network.reader, reading, world)
        self._optimizer = Optimizer(model, playing, world)
        self._prior, self._branches = prior, 0

    def learn_to_read(self, lessons: Lessons, start: float, end: float) -> None:
        model = self._model
        self._branches += sum(len(lesson.gains) for _, lesson in lessons)
        examples = [model.examples(rules, each.views, each.games) for rules, each in lessons]
        for part, progress in _minibatches(Inputs.join(examples), start, end):
            self._reader_optimizer.step(model.network.reader.loss(part), progress)

    def learn_to_play(self, lessons: Lessons, start: float, end: float) -> None:
        for part, progress in _minibatches(self._exercises(lessons), start, end):
            self._optimizer.step(loss(self._model(part).logits, part.dense), progress)

    def _exercises(self, lessons: Lessons) -> Inputs:
        width, parts = max(lesson.logits.shape[1] for _, lesson in lessons), []
        weight = self._prior / max(self._branches, self._prior)
        for rules, lesson in lessons:
            branches = (lesson.branch_views, lesson.branch_logits, lesson.others, lesson.gains)
            parts.append(self._labelled(rules, width, weight, *branches))
            if not self._learns_bids:  # they share the network, and would drift
                rows = np.flatnonzero(lesson.views["phase"] != PLAY)
                views, logits = lesson.views.take(rows), lesson.logits[rows]
                no_gains = np.zeros(len(rows), np.float32)
                parts.append(
                    self._labelled(rules, width, _TRUST, views, logits, logits.argmax(1), no_gains)
                )
        return Inputs.join(parts)

    def _labelled(
        self,
        rules: Rules,
        width: int,
        weight: float,
        views: Games,
        logits: Floats,
        others: Integers,
        gains: Floats,
    ) -> Inputs:
        tensor = self._model.tensor
        teacher = functional.pad(tensor(logits), (0, width - logits.shape[1]), value=-np.inf)
        inputs = self._model.features(rules, views, teacher.isfinite())
        labels = {
            "teacher": teacher.where(inputs.masks, ILLEGAL_LOGIT),
            "weights": teacher.new_full((len(views),), weight),
            "others": tensor(others),
            "gains": tensor(gains),
        }
        # An earlier version's move may be one that the student rules out.
        kept = at_actions(inputs.masks, teacher.argmax(1)) & at_actions(
            inputs.masks, tensor(others)
        )
        return dataclasses.replace(inputs, dense=inputs.dense | labels).take(kept.nonzero()[:, 0])


def loss(logits: Tensor, labels: dict[str, Tensor]) -> Tensor:
    """Each branch counts by what was at stake, so the move of higher mean reward comes first."""
    logits, teacher, gains = logits / _SHARPNESS, labels["teacher"] / _SHARPNESS, labels["gains"]
    leads = at_actions(logits, labels["others"]) - at_actions(logits, teacher.argmax(1))
    ranking = gains.abs() * functional.softplus(-gains.sign() * leads)
    straying = functional.cross_entropy(logits, teacher.softmax(1), reduction="none")
    return (ranking + labels["weights"] * straying).mean()


def _minibatches(inputs: Inputs, start: float, end: float) -> Iterator[tuple[Inputs, float]]:
    if len(inputs):
        parts = torch.randperm(len(inputs)).tensor_split(-(-len(inputs) // _MINIBATCH))
        for index, rows in enumerate(parts):
            yield inputs.take(rows), start + (end - start) * index / len(parts)
