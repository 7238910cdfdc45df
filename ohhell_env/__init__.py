"""Oh Hell as a reinforcement-learning environment. This package never imports torch."""

from typing import TYPE_CHECKING, Any

import lazy_loader
import pettingzoo

from ohhell_env.errors import OhHellError
from ohhell_env.rules import PRESETS, Rules
from ohhell_env.rules_file import RulesLike, load_rules

if TYPE_CHECKING:
    from ohhell_env.aec import OhHellEnv
    from ohhell_env.conversion import observation_from, position_from
    from ohhell_env.engine.tables import Step
    from ohhell_env.game import Game
    from ohhell_env.record import Record
    from ohhell_env.text import position_text, rules_text
    from ohhell_env.vector import VectorEnv

__all__ = [
    "PRESETS",
    "Game",
    "OhHellEnv",
    "OhHellError",
    "Record",
    "Rules",
    "RulesLike",
    "Step",
    "VectorEnv",
    "env",
    "load_rules",
    "observation_from",
    "position_from",
    "position_text",
    "rules_text",
    "to_openspiel",
]

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "aec": ["OhHellEnv"],
        "engine.tables": ["Step"],
        "game": ["Game"],
        "conversion": ["observation_from", "position_from"],
        "text": ["position_text", "rules_text"],
        "record": ["Record"],
        "vector": ["VectorEnv"],
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def env(
    rules: RulesLike = "river",
    reward: str = "points",
    illegal: str = "raise",
    render_mode: str | None = None,
    skip_forced: bool = False,
    **changes: Any,
) -> "OhHellEnv":
    """The PettingZoo environment. Further keywords change fields of the rules."""
    from ohhell_env.aec import OhHellEnv

    return OhHellEnv(rules, reward, illegal, render_mode, skip_forced, **changes)


def to_openspiel(rules: RulesLike = "river", reward: str = "relative") -> Any:
    """The game as a `pyspiel.Game`, with our action numbers. It needs the `openspiel` extra.

    The default reward is that of `nash_conv`, which makes the game zero-sum.
    """
    from ohhell_env.openspiel import OhHellGame

    return OhHellGame.of(rules, reward)


if hasattr(pettingzoo, "register"):  # from PettingZoo 1.27
    pettingzoo.register("aec", "ohhell/OhHell-v0", env)
