"""Learns what one move of lookahead would find, at a fraction of a search's cost.

A teacher makes its best move in every seat. At a close decision, the round is also played out
after another move, as in the vine method of Schulman et al. (2015). The real deal is a fair sample
of the hands that explain the play, so none has to be inferred, and its luck cancels in the pair.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.hidden.rollouts import RolloutAgent, roll_out
from ohhell_agents.hidden.views import equal_moves, views_of
from ohhell_agents.loading import load
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.base import ILLEGAL_LOGIT, Model
from ohhell_agents.models.cards.network import Cards
from ohhell_agents.models.layout import payoffs_of
from ohhell_agents.models.registry import CARD_MODELS, build_model
from ohhell_agents.training.algorithms import PPO, Named, at_actions, detached, means
from ohhell_agents.training.opponents import Matchmaker
from ohhell_agents.training.optimizer import Pace
from ohhell_agents.training.rollout import Batch, Rollout, Rounds, widened
from ohhell_agents.training.settings import Settings
from ohhell_env import OhHellError, Rules
from ohhell_env.engine import Floats, Games, Integers
from ohhell_env.engine.rewards import margin
from ohhell_env.engine.state import GAME, PLAY, games_from_bytes
from ohhell_env.errors import as_amount

# The other move is drawn at this temperature, and tried with this multiple of its odds. Nearly all
# of the gain is at close choices of card, and a branch at a bid costs a whole round.
_TEMPERATURE, _BRANCHING, _BID_SHARE = 3.0, 2.5, 0.125
_CHEAP_HAND = _CHEAP_TABLE = 4  # larger ones cost more to play out, and branch less often
_SAMPLE = 0.08  # of all decisions, for the belief network and to hold the student's other moves
_MIXED_TABLES, _ODD_TABLES, _ODD_BIDS, _ODD_TEMPERATURE = 0.35, 0.25, 0.3, 12.0
# PPO's logits come out at about this many for each unit of the log odds that a move does better.
_SHARPNESS = 9.0
# The student's rate. A teacher with a belief network has less to gain, and more to spoil.
_FROM_FIRST_VERSION, _FROM_LATER_VERSIONS = 0.004, 0.0007
_MINIBATCH, _WEIGHT_DECAY = 2048, 0.02
_BELIEF_SPEED = 2  # the belief network's learning rate, as a multiple of the student's


class Lookahead(PPO):
    """PPO trains a teacher, and then a student learns which of two moves did better on a branch.

    The student is the run's policy. It copies the teacher until the branches begin, and is then
    held near it, since one branch is mostly luck. Each stage's learning rate falls to zero.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "self_play": None,  # the share of the budget for PPO: 0.6, or none after `init`
        "sure_share": 0.2,
        "teacher": None,  # its model: the quick cards-v1 for a new cards policy, else the student's
        "branch_rate": None,  # the student's learning rate
        "prior": 3e6,  # the teacher's opinion counts as this many branches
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
        self._self_play = as_amount("self_play", self._option("self_play", 0.6 * is_new), 0.99)
        rate = _FROM_FIRST_VERSION if teacher == "cards-v1" else _FROM_LATER_VERSIONS
        self._rate = as_amount("branch_rate", self._option("branch_rate", rate), zero=False)
        self._prior, self.branches = as_amount("prior", self.options["prior"], zero=False), 0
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

    def play(self, matchmaker: Matchmaker, random: np.random.Generator) -> tuple[int, Batch]:
        """One batch. Gives the count of decisions, and what to learn from."""
        count, parts, actions = 0, [], matchmaker.actions
        variety = _BID_SHARE * (4 if self.options["bids"] else 1), self.options["strangers"]
        for rules, tables in matchmaker.tables(random, 0):
            teacher = PolicyAgent(self.model.policy(rules), rules)
            decisions, sample, branches = gather(teacher, math.ceil(tables), random, *variety)
            count += decisions
            self.branches += len(branches.gains) * self.optimizer.world.size
            # What mattered depends on the hidden cards, so beliefs learn only from the sample.
            examples = None
            if isinstance(self.student, Cards) and self.student.version.belief_network:
                examples = self.student.examples(rules, views_of(rules, sample.seen), sample.games)
            parts.append(self._batch(rules, sample, actions, examples))
            parts.append(self._batch(rules, branches, actions, None))
        return count, Batch.join(parts)

    def _batch(self, rules: Rules, found: "Branches", actions: int, examples: Any) -> Batch:
        inputs = widened(self.student.encode(rules, found.seen, found.masks, found.games), actions)
        logits, tried, gains = map(self.student.tensor, (found.logits, found.tried, found.gains))
        logits = functional.pad(logits, (0, inputs.masks.shape[1] - logits.shape[1]))
        logits = logits.where(inputs.masks & logits.isfinite(), ILLEGAL_LOGIT)
        # The student's proofs may rule out either move.
        usual = self.student.tensor(found.logits.argmax(1))
        gains = gains * at_actions(inputs.masks, usual) * at_actions(inputs.masks, tried)
        return Batch(replace(inputs, examples=examples), tried, gains, {"teacher": logits})

    def learn_from_branches(self, batch: Batch) -> Named:
        optimizer, metrics = self.optimizer, []
        parts = math.ceil(len(batch) * optimizer.world.size / _MINIBATCH)
        trust = self._prior / (self._prior + self.branches)
        optimizer.pace = Pace(self._rate, _WEIGHT_DECAY, self.settings.optimizer)
        for rows in torch.randperm(len(batch)).tensor_split(min(parts, len(batch))):
            part = batch.take(rows)
            loss = ranking_loss(self.student(part.inputs).logits, part, trust)
            optimizer.step(loss, self.progress)
            metrics.append(detached({"imitation_loss": loss}))
        optimizer.keep_up(self.progress)
        optimizer.pace = optimizer.pace._replace(learning_rate=_BELIEF_SPEED * self._rate)
        for loss in self.student.auxiliary_losses(batch.inputs, parts):
            optimizer.step(loss, self.progress)
            metrics.append(detached({"side_loss": loss}))
        optimizer.keep_up(self.progress)
        return means(metrics)


@torch.no_grad()
def _copy_weights(source: Model, target: Model) -> None:
    """A later version has more inputs, in front. They start with no effect."""
    state = target.network.state_dict()
    for name, weights in source.network.state_dict().items():
        if name in state and getattr(weights, "ndim", 0) == 2:
            weights = functional.pad(weights, (state[name].shape[1] - weights.shape[1], 0))
        state[name] = weights
    target.network.load_state_dict(state, strict=False)


class Branches(NamedTuple):
    """Decisions at which a move was tried in place of the teacher's."""

    seen: Floats
    masks: Integers
    games: Games  # with every hand open
    logits: Floats  # the teacher's
    tried: Integers
    gains: Floats  # in margin, scaled so that a made bid is worth about 1


def gather(
    teacher: PolicyAgent, tables: int, random: np.random.Generator, bid_share: float, diverse: bool
) -> tuple[int, Branches, Branches]:
    """Plays one round at each table. Gives the number of decisions, a fair sample of them in which
    nothing else was tried, and the branches that ended otherwise than the teacher's own line.

    If `diverse`, an amateur fills all seats but one at some tables, and some bids are odd.
    """
    rules, seed = teacher.rules, int(random.integers(2**63))
    amateur = Entrant("amateur", load("amateur", rules, seed))
    theirs = np.arange(rules.players) != random.integers(rules.players, size=(tables, 1))
    theirs &= random.random((tables, 1)) < _MIXED_TABLES * diverse
    is_odd = random.random(tables) < _ODD_TABLES * diverse
    rounds = random.integers(len(rules.hand_sizes), size=tables)
    played = Rounds(rules, rounds, seed, entrants=[amateur], seating=np.where(theirs, 0, CALLER))
    count, sample, branches = 0, [], []
    while len(rows := played.waiting):
        seen, masks, games = played.decisions()
        logits, count = teacher.logits(seen, masks), count + len(rows)
        kept = random.permutation(len(rows))[: 1 + int(_SAMPLE * len(rows))]
        sample.append(_taken(kept, seen, masks, games, logits))
        shares = bid_share * ~is_odd[rows]  # a branch must have the same later bids as its line
        kept, tried = choose_branches(rules, views_of(rules, seen), logits, shares, random)
        branches.append([*_taken(kept, seen, masks, games, logits, rows), tried])
        odd = is_odd[rows] & (games["phase"] != PLAY) & (random.random(len(rows)) < _ODD_BIDS)
        logits[odd] += random.gumbel(0, _ODD_TEMPERATURE, logits[odd].shape)
        played.play(logits.argmax(1))

    seen, masks, games, logits, rows, tried = _joined(branches)
    ends, seats = games.take(np.arange(len(games))), games["turn"]
    others = (RolloutAgent(amateur, rules), theirs[rows]) if diverse else None
    roll_out(RolloutAgent(Entrant("the teacher", teacher), rules), ends, tried, others)
    points = ends["scores"][:, : rules.players]  # every table started from none
    margins = margin(points, points.sum(1, keepdims=True), rules.players).astype(np.float32)
    gains = margins[np.arange(len(rows)), seats] - played.rewards[rows, seats]
    gains /= payoffs_of(rules).unit[games["size"]]
    mattered = Branches(*_taken(np.flatnonzero(gains), seen, masks, games, logits, tried, gains))
    seen, masks, games, logits = _joined(sample)
    fair = Branches(seen, masks, games, logits, logits.argmax(1), np.zeros(len(seen), np.float32))
    return count, fair, mattered


def ranking_loss(logits: Tensor, branches: Batch, trust: float) -> Tensor:
    """Each branch counts by what was at stake, so the move of higher mean reward comes first."""
    logits, teacher = logits / _SHARPNESS, branches.extras["teacher"] / _SHARPNESS
    leads = at_actions(logits, branches.actions) - at_actions(logits, teacher.argmax(1))
    gains = branches.rewards
    ranking = gains.abs() * functional.softplus(-gains.sign() * leads)
    return ranking.mean() + trust * functional.cross_entropy(logits, teacher.softmax(1))


def choose_branches(
    rules: Rules, views: Games, logits: Floats, bid_shares: Floats, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Which decisions branch, and to which move."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / _TEMPERATURE)
    groups = equal_moves(rules, views)  # a card that takes the same tricks would teach nothing
    odds[groups == np.take_along_axis(groups, logits.argmax(1)[:, None], 1)] = 0
    totals = odds.cumsum(1)
    chances = np.minimum(_BRANCHING * totals[:, -1], 1) * _CHEAP_HAND / views["held"][:, 0]
    shares = np.where(views["phase"] == PLAY, 1, bid_shares)
    chances *= min(1, _CHEAP_TABLE / rules.players) * shares
    rows = np.flatnonzero(random.random(len(odds)) < chances)
    draws = random.random((len(rows), 1)) * totals[rows, -1:]
    return rows, (totals[rows] > draws).argmax(1)


def _taken(rows: Integers, *columns: Any) -> list[Any]:
    return [each.take(rows, 0) for each in columns]


def _joined(parts: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """Each column of arrays as one. NumPy would copy games field by field."""
    return tuple(
        games_from_bytes(b"".join(each.tobytes() for each in column))
        if column[0].dtype == GAME
        else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
