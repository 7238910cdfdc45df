"""Learns what one move of lookahead would find, at a fraction of a search's cost."""

import copy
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
# `branch_rate`, and `prior` after `init`. A later version has less to gain, and more to spoil.
_FROM_FIRST_VERSION, _FROM_LATER_VERSIONS = (0.003, 1.2e6), (0.0007, 3e6)
_STEPS_A_BRANCH = 30  # of self-play, which add one branch to `prior`
_MINIBATCH, _WEIGHT_DECAY = 4096, 0.02
_BELIEF_SPEED = 2  # the belief network's learning rate, as a multiple of the student's
# Earlier batches for each new one, at the end. Spread evenly over the run, they would gain nothing.
_LAST_REPLAYS = 12
_KEPT_BATCHES, _KEPT_STEPS = 4096, 2**27  # whichever is less: at most about 300 MB

Part = tuple[Any, ...]  # of a batch: the rules' fields if they are mixed, and then `Branches`


class Lookahead(PPO):
    """PPO trains a teacher, and then a student learns which of two moves did better on a branch.

    The student is the run's policy. It copies the teacher until the branches begin, and is then
    held near it, since one branch is mostly luck. The branches are played by an actor, which has
    the teacher's quick model and imitates the student. Each stage's learning rate falls to zero.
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
        self._prior = as_amount("prior", self._option("prior", 1 if is_new else prior), zero=False)
        kept = min(_KEPT_BATCHES, _KEPT_STEPS // settings.batch)
        self.replay: deque[list[Part]] = deque(maxlen=kept)
        self.branches = 0
        self.student, model.critic = model, None
        self.model = build_model(teacher, settings.fixed_rules or Rules(), settings.shape, True)
        _copy_weights(*((self.model, model) if is_new else (model, self.model)))
        self.actor = copy.deepcopy(self.model)
        self.actor.critic = None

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
        _copy_weights(self.model, self.actor)
        if self.options["prior"] is None:
            self._prior += len(rollout) * self.optimizer.world.size / _STEPS_A_BRANCH
        return metrics

    def play(self, matchmaker: Matchmaker, random: np.random.Generator) -> int:
        """Adds a batch of branches to the front of the replay. Returns the count of decisions."""
        count, parts = 0, []
        variety = _BID_SHARE * (4 if self.options["bids"] else 1), self.options["strangers"]
        for rules, tables in matchmaker.tables(random, 0):
            found = gather(_agent(self.actor, rules), math.ceil(tables), random, *variety)
            count += len(found.moves)
            self.branches += len(found.gains) * self.optimizer.world.size
            parts.append((None if self.settings.fixed_rules else rules.to_dict(), *found))
        self.replay.appendleft(parts)
        return count

    def learn_from_branches(self, actions: int, random: np.random.Generator) -> Named:
        """From the new batch, and from those that have waited longest. Masks are `actions` wide."""
        metrics: list[Named] = []
        for age in range(min(1 + round(_LAST_REPLAYS * self.progress**3), len(self.replay))):
            learners = [self.student] if age else [self.student, self.actor]
            parts = [self._batches(part, learners, actions, random) for part in self.replay[0]]
            metrics += map(detached, self._fit(*map(Batch.join, zip(*parts, strict=True))))
            self.replay.rotate(-1)
        return means(metrics)

    def _batches(
        self, part: Part, learners: list[Model], actions: int, random: np.random.Generator
    ) -> Iterator[Batch]:
        """For each learner: a fair sample of decisions, to hold its other moves, and the branches.

        What mattered depends on the hidden cards, so beliefs must learn from the sample alone.
        """
        rules, found = self.settings.fixed_rules or rules_from_fields(part[0]), Branches(*part[1:])
        fair = random.integers(len(found.moves), size=1 + len(found.places) // (BELIEF_SAMPLE - 1))
        places, tensor = np.r_[fair, found.places], self.student.tensor
        seen, masks, games = found.decisions(rules, places)
        logits = tensor(_agent(self.model, rules).logits(seen, masks)).clamp(min=ILLEGAL_LOGIT)
        logits = functional.pad(logits, (0, max(actions - masks.shape[1], 0)), value=ILLEGAL_LOGIT)
        made = tensor(found.moves[places]).long()
        tried = torch.cat([made[: len(fair)], tensor(found.tried)])
        gains = tensor(np.pad(found.gains, (len(fair), 0)))
        for learner in learners:
            inputs = widened(learner.encode(rules, seen, masks, games), actions)
            # The learner's proofs may rule out either move.
            allowed = at_actions(inputs.masks, made) & at_actions(inputs.masks, tried)
            extras = {"made": made, "teacher": logits.where(inputs.masks, ILLEGAL_LOGIT)}
            yield Batch(inputs, tried, gains * allowed, extras)

    def _fit(self, batch: Batch, for_actor: Batch | None = None) -> Iterator[Named]:
        optimizer = self.optimizer
        parts = math.ceil(len(batch) * optimizer.world.size / _MINIBATCH)
        trust = self._prior / (self._prior + self.branches)
        optimizer.pace = Pace(self._rate, _WEIGHT_DECAY, self.settings.optimizer)
        for rows in torch.randperm(len(batch)).tensor_split(min(parts, len(batch))):
            part = batch.take(rows)
            logits = self.student(part.inputs).logits
            loss = ranking_loss(logits, part, trust)
            yield {"imitation_loss": loss}
            if for_actor is not None:
                inputs = for_actor.take(rows).inputs
                wanted = logits.detach().where(inputs.masks, ILLEGAL_LOGIT)
                loss = loss + _distance(self.actor(inputs).logits, wanted)
            optimizer.step(loss, self.progress)
        optimizer.keep_up(self.progress)
        optimizer.pace = optimizer.pace._replace(learning_rate=_BELIEF_SPEED * self._rate)
        for loss in self.student.auxiliary_losses(batch.inputs, parts):
            optimizer.step(loss, self.progress)
            yield {"side_loss": loss}
        optimizer.keep_up(self.progress)


def _agent(model: Model, rules: Rules) -> PolicyAgent:
    return PolicyAgent(model.policy(rules), rules)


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
    leads = at_actions(logits, branches.actions) - at_actions(logits, branches.extras["made"])
    gains = branches.rewards
    ranking = gains.abs() * functional.softplus(-gains.sign() * leads / _SHARPNESS)
    return ranking.mean() + trust * _distance(logits, branches.extras["teacher"])


def _distance(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.cross_entropy(logits / _SHARPNESS, (wanted / _SHARPNESS).softmax(1))
