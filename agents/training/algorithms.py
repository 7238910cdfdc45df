"""The base of every learning algorithm, ours and yours, and the four classic ones."""

import copy
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.models.base import Model
from ohhell_agents.training.optimizer import Optimizer
from ohhell_agents.training.rollout import Batch, Rollout, Turn
from ohhell_agents.training.settings import Settings
from ohhell_env.errors import OhHellError, as_amount, in_range, one_of, quoted

Named: TypeAlias = dict[str, Tensor]


class Algorithm(nn.Module):
    """Chooses the moves of a rollout (`act`), and then learns from it (`learn` and `loss`).

    Modules that you set in `__init__` are trained by `update`. All attributes are checkpointed, and
    the global generators are seeded for each rollout, so a resumed run repeats an unbroken one.
    """

    defaults: ClassVar[dict[str, Any]] = {}  # its own options, besides those of its base classes
    needs_values: ClassVar[bool] = True  # if not, the model gets no critic

    optimizer: Optimizer
    progress: float  # the share of the budget that is spent

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.options = _options(type(self), settings.options)

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        """An action for each decision, and extras with a row for each, which `loss` gets back."""
        logits, values = self.model(turn.inputs)
        actions = sample(logits)
        extras = {"log_probs": at_actions(logits.log_softmax(1), actions)}
        return actions, extras | ({"values": values} if self.needs_values else {})

    def learn(self, rollout: Rollout) -> Named:
        """Learns from this worker's part of a batch, and returns metrics to log."""
        metrics = []
        for batch in self.minibatches(rollout):
            loss, logged = self.loss(batch)
            self.update(loss)
            metrics.append(detached(logged))
        return means(metrics)

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        """The loss of one minibatch, and metrics to log."""
        raise OhHellError(f"{type(self).__name__} must define loss(batch) or learn(rollout)")

    def minibatches(self, rollout: Batch) -> Iterator[Batch]:
        """`settings.epochs` passes over the rollout, each in `settings.minibatches` parts."""
        parts = self.settings.minibatches
        for _ in range(self.settings.epochs if len(rollout) else 0):
            # Repeating a tiny rollout keeps every part from being empty.
            if (past := rollout.inputs.past) and len(rollout) >= parts:
                order = past.shuffled()
            else:
                order = torch.randperm(max(len(rollout), parts), device=self.model.device)
            yield from map(rollout.take, (order % len(rollout)).tensor_split(parts))

    def update(self, loss: Tensor, only: nn.Module | None = None) -> None:
        """One gradient step, clipped to a norm of 1, for all that learns or `only` one module."""
        self.optimizer.step(loss, self.progress, only)


# The start of a run from `init`, whose new critic would otherwise spoil the policy.
_WARM_UP_SHARE, _WARM_UP_STEPS = 0.04, 2_000_000  # whichever is less
_EXPLORING_TEMPERATURE = 8.0


class PPO(Algorithm):
    """Proximal policy optimisation (Schulman et al., 2017), with masks and advantage estimates.

    Besides `log_probs` and `values` from `act`, `loss` gets the extras `advantages` and `returns`.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "clip": 0.2,
        "value_coef": 1.0,
        "normalize_advantages": True,
        "final_entropy_share": 0.1,  # of `settings.entropy`, which falls in a straight line
        "exploration": 0.0,  # the share of moves that are drawn at a high temperature
        "sure_share": 1.0,  # of the moves that the policy was sure of, which it learns from
    }

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        return self.choose(*self.model(turn.inputs))

    def choose(self, logits: Tensor, values: Tensor) -> tuple[Tensor, Named]:
        """Exploring moves lead to positions that good play avoids, and are not learned from."""
        actions = sample(logits)
        extras = {"log_probs": at_actions(logits.log_softmax(1), actions), "values": values}
        if share := as_amount("exploration", self.options["exploration"], 0.5):
            odd = sample(logits / _EXPLORING_TEMPERATURE)
            extras["explored"] = (torch.rand_like(values) < share) & (odd != actions)
            actions = torch.where(extras["explored"], odd, actions)
        return actions, extras

    def learn(self, rollout: Rollout) -> Named:
        values, explored = rollout.extras["values"], rollout.extras.get("explored")
        advantages = rollout.advantages(values, self.settings.gae_lambda, explored)
        returns = values + advantages
        explained_variance = 1 - advantages.var(correction=0) / (returns.var(correction=0) + 1e-8)
        if self.options["normalize_advantages"]:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)
        rollout.extras.update(advantages=advantages, returns=returns)
        return super().learn(rollout) | {"explained_variance": explained_variance}

    def minibatches(self, rollout: Batch) -> Iterator[Batch]:
        if (explored := rollout.extras.get("explored")) is not None:
            rollout = rollout.take(~explored)
        if (least := as_amount("sure_share", self.options["sure_share"], 1, zero=False)) < 1:
            # A move's gradient shrinks with the policy's doubt, so this sample adds little noise.
            chances = (3 * (1 - rollout.extras["log_probs"].exp())).clamp(least, 1)
            rollout.extras["sure_share_weights"] = chances.mean() / chances
            rollout = rollout.take(torch.rand_like(chances) < chances)
        return super().minibatches(rollout)

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        logits, values = self.model(batch.inputs)
        log_probs, clip = logits.log_softmax(1), self.options["clip"]
        log_ratio = at_actions(log_probs, batch.actions) - batch.extras["log_probs"]
        ratio, advantages = log_ratio.clamp(max=10).exp(), batch.extras["advantages"]
        surrogate = torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
        weights = batch.extras.get("sure_share_weights", 1)
        entropy = -(weights * (logits.softmax(1) * log_probs).sum(1)).mean()
        value_loss = (weights * (values - batch.extras["returns"]).square()).mean()
        loss = (
            -(weights * surrogate).mean()
            + self.options["value_coef"] * value_loss
            - self.entropy_coef * entropy
            + self.penalty(log_probs, batch)
        )
        return loss, {
            "entropy": entropy,
            "value_loss": value_loss,
            "kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip).float().mean(),
        }

    def penalty(self, log_probs: Tensor, batch: Batch) -> Tensor | float:
        """A further term of the loss, for subclasses. `log_probs` is (decisions, actions)."""
        return 0.0

    @property
    def entropy_coef(self) -> float:
        """The weight of the entropy bonus at this moment."""
        fall = (1 - self.options["final_entropy_share"]) * self.progress
        return float(self.settings.entropy * (1 - fall))

    def update(self, loss: Tensor, only: nn.Module | None = None) -> None:
        end = min(_WARM_UP_SHARE, _WARM_UP_STEPS / self.settings.expected_steps)
        warming_up = self.settings.init is not None and self.progress < end
        super().update(loss, (self.model.critic or only) if warming_up else only)


class MMD(PPO):
    """Magnetic mirror descent (Sokota et al., 2023), in its form for neural networks.

    Each update maximises the advantage, less α times the KL divergence from a magnet policy, less
    1/η times that from the last policy. The magnet is uniform, so the first is an entropy bonus,
    and α is `settings.entropy`. Play converges to a quantal response equilibrium, and to Nash's as
    α falls.

    With `magnet_refreshes`, the magnet moves: that many times, it becomes a copy of the policy.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "kl_coef": 0.1,  # 1/η
        "normalize_advantages": False,  # α is a temperature, in the units of the reward
        "final_entropy_share": 0.5,  # with much less, play circles the equilibrium, as PPO's does
        "magnet_refreshes": 0,  # evenly spaced over the budget
    }

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        moves = in_range("magnet_refreshes", self.options["magnet_refreshes"], 0) > 0
        self.magnet = copy.deepcopy(model).requires_grad_(False) if moves else None
        self.refreshed = 0

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        logits, values = self.model(turn.inputs)
        actions, extras = self.choose(logits, values)
        extras["policy"] = logits.log_softmax(1)
        if self.magnet is not None:
            due = int(self.progress * (self.options["magnet_refreshes"] + 1))
            if due > self.refreshed:
                self.magnet.load_state_dict(self.model.state_dict())
                self.refreshed = due
            if self.refreshed:  # until then it is uniform
                extras["magnet"] = self.magnet(turn.inputs).logits.log_softmax(1)
        return actions, extras

    def penalty(self, log_probs: Tensor, batch: Batch) -> Tensor:
        cost = self.options["kl_coef"] * (log_probs - batch.extras["policy"])
        if "magnet" in batch.extras:  # with the entropy bonus, this makes the divergence from it
            cost = cost - self.entropy_coef * batch.extras["magnet"]
        return torch.mean((log_probs.softmax(1) * cost).sum(1))


# A policy file's outputs are read as logits. Learning action values on this scale makes a tenth
# of a made bid worth a factor of e, so that such policies sample sensibly too.
VALUE_PER_LOGIT = 0.1


class DMC(Algorithm):
    """Deep Monte-Carlo, as in DouZero (Zha et al., 2021).

    Each action's value is fitted to its return. Play is ε-greedy.
    """

    defaults: ClassVar[dict[str, Any]] = {"first_epsilon": 0.1, "last_epsilon": 0.01}
    needs_values = False

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        first, last = self.options["first_epsilon"], self.options["last_epsilon"]
        epsilon = first + (last - first) * self.progress
        return epsilon_greedy(self.model(turn.inputs).logits, turn.inputs.masks, epsilon), {}

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        q_values = at_actions(self.model(batch.inputs).logits, batch.actions) * VALUE_PER_LOGIT
        loss = (q_values - batch.rewards).square().mean()
        return loss, {"value_loss": loss}


REPLAY_ROLLOUTS = 3
RESERVOIR_CHUNKS, CHUNK = 256, 512  # the sample is kept and drawn in chunks of decisions


class NFSP(Algorithm):
    """Neural fictitious self-play (Heinrich and Silver, 2016).

    Two networks learn. A *responder* learns action values by Q-learning from recent play. The
    *average* policy learns to imitate every move that the responder has ever chosen, from a uniform
    sample of them, and is the one that is saved. Each seat plays a whole episode with one of them.
    """

    defaults: ClassVar[dict[str, Any]] = {
        "anticipation": 0.25,  # the share of seats that the responder plays
        "epsilon": 0.08,  # at first; it falls to zero
    }
    needs_values = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.responder = copy.deepcopy(model)
        self.replay: deque[Rollout] = deque(maxlen=REPLAY_ROLLOUTS)
        self.reservoir: list[Batch] = []
        self.chunks_seen = 0

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        responds = turn.episode_draws < self.options["anticipation"]
        logits = self.responder(turn.inputs).logits
        epsilon = self.options["epsilon"] * (1 - self.progress)
        response = epsilon_greedy(logits, turn.inputs.masks, epsilon)
        actions = torch.where(responds, response, sample(self.model(turn.inputs).logits))
        return actions, {"responds": responds, "best_values": logits.amax(1) * VALUE_PER_LOGIT}

    def learn(self, rollout: Rollout) -> Named:
        # The responder's values from when the rollout was played serve as the target network.
        rollout.extras["targets"] = rollout.targets(rollout.extras["best_values"])
        self.replay.append(rollout)
        self._sample(rollout)
        own_batch = self.settings.batch / self.optimizer.world.size
        chunks = math.ceil(own_batch / (2 * self.settings.minibatches * CHUNK))
        metrics = []
        for _ in range(self.settings.epochs * self.settings.minibatches):
            recent = next(self.minibatches(self.replay[_below(len(self.replay))]))
            past = Batch.join([self.reservoir[_below(len(self.reservoir))] for _ in range(chunks)])
            value_loss, imitation_loss = self.value_loss(recent), self.imitation_loss(past)
            self.update(value_loss + imitation_loss)
            metrics.append(detached({"value_loss": value_loss, "imitation_loss": imitation_loss}))
        return means(metrics)

    def value_loss(self, batch: Batch) -> Tensor:
        q_values = at_actions(self.responder(batch.inputs).logits, batch.actions) * VALUE_PER_LOGIT
        return functional.mse_loss(q_values, batch.extras["targets"])

    def imitation_loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self.model(batch.inputs).logits, batch.actions)

    def _sample(self, rollout: Rollout) -> None:
        """Reservoir sampling: every chunk so far has the same chance of being held."""
        responses = rollout.extras["responds"].nonzero()[:, 0]
        if len(responses) == 0:
            responses = responses.new_zeros(1)  # there must be something to imitate
        room = math.ceil(RESERVOIR_CHUNKS / self.optimizer.world.size)
        for steps in responses[torch.randperm(len(responses))].split(CHUNK):
            self.chunks_seen += 1
            if len(self.reservoir) < room:
                self.reservoir.append(rollout.take(steps))
            elif (place := _below(self.chunks_seen)) < room:
                self.reservoir[place] = rollout.take(steps)


def _below(limit: int) -> int:
    return int(torch.randint(limit, ()))


def sample(logits: Tensor) -> Tensor:
    """An action for each row. It is several times faster than `torch.multinomial` on a CPU."""
    totals = logits.softmax(1).cumsum(1)
    draws = (1 - torch.rand(len(totals), 1, device=totals.device)) * totals[:, -1:]
    return torch.searchsorted(totals, draws)[:, 0]


def epsilon_greedy(logits: Tensor, masks: Tensor, epsilon: float) -> Tensor:
    """The best action or, with chance `epsilon`, any legal one."""
    explores = torch.rand(len(logits), device=logits.device) < epsilon
    return torch.where(explores, sample(masks.log()), logits.argmax(1))


def at_actions(table: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action."""
    return table.gather(1, actions[:, None])[:, 0]


def detached(metrics: Named) -> Named:
    """A user's metrics may be plain numbers too."""
    return {name: torch.as_tensor(value).detach() for name, value in metrics.items()}


def means(metrics: list[Named]) -> Named:
    """Each metric's mean over the minibatches that logged it."""
    by_name = defaultdict(list)
    for logged in metrics:
        for name, value in logged.items():
            by_name[name].append(value.float().mean().item())
    return {name: torch.tensor(values).mean() for name, values in by_name.items()}


def _options(algorithm: type[Algorithm], given: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for base in reversed(algorithm.__mro__):
        options |= vars(base).get("defaults", {})
    if given and not options:
        raise OhHellError(f"{algorithm.__name__} has no options, but got {quoted(given)}")
    for name, value in given.items():
        default = options[one_of(f"option of {algorithm.__name__}", name, options)]
        kind = list if isinstance(default, tuple) else type(default)
        if not (default is None or type(value) is kind or (kind, type(value)) == (float, int)):
            raise OhHellError(f"{name} must be like its default, {default!r}, not {quoted(value)}")
        options[name] = value
    return options
