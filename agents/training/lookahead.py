"""Learns what one move of lookahead would find, at a fraction of a search's cost."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.base import ILLEGAL_LOGIT, Model
from ohhell_agents.models.cards.network import BELIEF_SAMPLE
from ohhell_agents.models.registry import CARD_MODELS, build_model
from ohhell_agents.training.algorithms import PPO, Named, at_actions, detached, means
from ohhell_agents.training.branches import Branches, gather
from ohhell_agents.training.opponents import Matchmaker
from ohhell_agents.training.optimizer import Pace
from ohhell_agents.training.rollout import Batch, Rollout, widened
from ohhell_agents.training.settings import Settings
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import as_amount
from ohhell_env.rules_file import rules_from_fields

_BID_SHARE = 0.125  # nearly all of the gain is at cards, and a branch at a bid costs a whole round
# PPO's logits come out at about this many for each unit of the log odds that a move does better.
_SHARPNESS = 9.0
# `branch_rate` and `prior`. A teacher with a belief network has less to gain, and more to spoil.
_FROM_FIRST_VERSION, _FROM_LATER_VERSIONS = (0.003, 1.2e6), (0.0007, 3e6)
_MINIBATCH, _WEIGHT_DECAY = 4096, 0.02
_BELIEF_SPEED = 2  # the belief network's learning rate, as a multiple of the student's
# Earlier batches for each new one, at the end. Spread evenly over the run, they would gain nothing.
_LAST_REPLAYS = 12
_KEPT_BATCHES, _KEPT_STEPS = 4096, 2**27  # whichever is less: at most about 270 MB


class Lookahead(PPO):
    """PPO trains a teacher, and then a student learns which of two moves did better on a branch.

    The student is the run's policy. It copies the teacher until the branches begin, and is then
    held near it, since one branch is mostly luck. Each stage's learning rate falls to zero.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "self_play": None,  # the share of the budget for PPO: 0.4, or none after `init`
        "sure_share": 0.2,
        "teacher": None,  # its model: the quick cards-v1 for a new cards policy, else the student's
        "branch_rate": None,  # the student's learning rate
        "prior": None,  # the teacher's opinion counts as this many branches
        "bids": False,  # branch at bids four times as often
        "strangers": False,  # amateurs fill some tables, and some bids are odd
    }

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        if settings.whole_games or settings.opponents or settings.reward != "relative":
            raise OhHellError("lookahead needs single rounds of self-play, and the relative reward")
        is_new, is_cards = settings.init is None, settings.model in CARD_MODELS
        teacher = self._option("teacher", "cards-v1" if is_new and is_cards else settings.model)
        if teacher != settings.model and not (is_cards and teacher in CARD_MODELS):
            raise OhHellError("the teacher must be of the student's model, or both of cards models")
        self._self_play = as_amount("self_play", self._option("self_play", 0.4 * is_new), 0.99)
        rate, prior = _FROM_FIRST_VERSION if teacher == "cards-v1" else _FROM_LATER_VERSIONS
        self._rate = as_amount("branch_rate", self._option("branch_rate", rate), zero=False)
        self._prior, self.branches = as_amount("prior", self._option("prior", prior), zero=False), 0
        kept = min(_KEPT_BATCHES, _KEPT_STEPS // settings.batch)
        self.replay: deque[list[tuple[Any, ...]]] = deque(maxlen=kept)
        self.student, model.critic = model, None
        self.model = build_model(teacher, settings.fixed_rules or Rules(), settings.shape, True)
        _copy_weights(*((self.model, model) if is_new else (model, self.model)))

    def _option(self, name: str, usual: Any) -> Any:
        return usual if self.options[name] is None else self.options[name]

    def enter_stage(self) -> bool:
        """Turns `progress` into that of the current stage. Returns whether that is the second."""
        if self.progress < self._self_play:
            self.progress /= self._self_play
            return False
        self.progress = (self.progress - self._self_play) / (1 - self._self_play)
        return True

    def learn(self, rollout: Rollout) -> Named:
        metrics = super().learn(rollout)
        _copy_weights(self.model, self.student)
        return metrics

    def play(self, matchmaker: Matchmaker, random: np.random.Generator) -> int:
        """Adds a batch of branches to the front of the replay. Returns the count of decisions."""
        count, parts = 0, []
        variety = _BID_SHARE * (4 if self.options["bids"] else 1), self.options["strangers"]
        for rules, tables in matchmaker.tables(random, 0):
            found = gather(self._teacher(rules), math.ceil(tables), random, *variety)
            count += len(found.moves)
            self.branches += len(found.gains) * self.optimizer.world.size
            parts.append((None if self.settings.fixed_rules else rules.to_dict(), *found))
        self.replay.appendleft(parts)
        return count

    def learn_from_branches(self, actions: int, random: np.random.Generator) -> Named:
        """From the new batch, and from those that have waited longest. Masks are `actions` wide."""
        metrics: list[Named] = []
        for _ in range(min(1 + round(_LAST_REPLAYS * self.progress**3), len(self.replay))):
            batch = Batch.join([self._batch(part, actions, random) for part in self.replay[0]])
            metrics += map(detached, self._fit(batch))
            self.replay.rotate(-1)
        return means(metrics)

    def _teacher(self, rules: Rules) -> PolicyAgent:
        return PolicyAgent(self.model.policy(rules), rules)

    def _batch(self, part: tuple[Any, ...], actions: int, random: np.random.Generator) -> Batch:
        """A fair sample of decisions, which holds the student's other moves, and the branches.

        What mattered depends on the hidden cards, so beliefs must learn from the sample alone.
        """
        rules, found = self.settings.fixed_rules or rules_from_fields(part[0]), Branches(*part[1:])
        fair = random.integers(len(found.moves), size=1 + len(found.places) // (BELIEF_SAMPLE - 1))
        seen, masks, games = found.decisions(rules, np.r_[fair, found.places])
        inputs, tensor = self.student.encode(rules, seen, masks, games), self.student.tensor
        logits = tensor(self._teacher(rules).logits(seen, masks))
        usual, tried = logits.argmax(1), tensor(np.r_[found.moves[fair], found.tried]).long()
        gains = tensor(np.pad(found.gains, (len(fair), 0))).float()
        # The student's proofs may rule out either move.
        gains = gains * at_actions(inputs.masks, usual) * at_actions(inputs.masks, tried)
        logits = logits.where(inputs.masks & logits.isfinite(), ILLEGAL_LOGIT)
        logits = functional.pad(logits, (0, max(actions - masks.shape[1], 0)), value=ILLEGAL_LOGIT)
        return Batch(widened(inputs, actions), tried, gains, {"teacher": logits})

    def _fit(self, batch: Batch) -> Iterator[Named]:
        optimizer = self.optimizer
        parts = math.ceil(len(batch) * optimizer.world.size / _MINIBATCH)
        trust = self._prior / (self._prior + self.branches)
        optimizer.pace = Pace(self._rate, _WEIGHT_DECAY, self.settings.optimizer)
        for rows in torch.randperm(len(batch)).tensor_split(min(parts, len(batch))):
            part = batch.take(rows)
            loss = ranking_loss(self.student(part.inputs).logits, part, trust)
            optimizer.step(loss, self.progress)
            yield {"imitation_loss": loss}
        optimizer.keep_up(self.progress)
        optimizer.pace = optimizer.pace._replace(learning_rate=_BELIEF_SPEED * self._rate)
        for loss in self.student.auxiliary_losses(batch.inputs, parts):
            optimizer.step(loss, self.progress)
            yield {"side_loss": loss}
        optimizer.keep_up(self.progress)


@torch.no_grad()
def _copy_weights(source: Model, target: Model) -> None:
    """A later version has more inputs, in front. They start with no effect."""
    state = target.network.state_dict()
    for name, weights in source.network.state_dict().items():
        if name in state and getattr(weights, "ndim", 0) == 2:
            weights = functional.pad(weights, (state[name].shape[1] - weights.shape[1], 0))
        state[name] = weights
    target.network.load_state_dict(state, strict=False)


def ranking_loss(logits: Tensor, branches: Batch, trust: float) -> Tensor:
    """Each branch counts by what was at stake, so the move of higher mean reward comes first."""
    logits, teacher = logits / _SHARPNESS, branches.extras["teacher"] / _SHARPNESS
    leads = at_actions(logits, branches.actions) - at_actions(logits, teacher.argmax(1))
    gains = branches.rewards
    ranking = gains.abs() * functional.softplus(-gains.sign() * leads)
    return ranking.mean() + trust * functional.cross_entropy(logits, teacher.softmax(1))
