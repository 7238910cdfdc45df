"""The network of `network.py`, computed without torch."""

from collections.abc import Callable
from typing import Any

from ohhell_agents.models.cards_v2 import forward
from ohhell_agents.models.cards_v2.features import describe_all
from ohhell_agents.models.cards_v3.blunders import rule_out_blunders
from ohhell_agents.models.cards_v3.features import OUTLOOK_WIDTH, STAKES_WIDTH, add_stakes
from ohhell_agents.models.compiled import Layers
from ohhell_agents.models.files import Shape
from ohhell_env.engine.spec import Specs
from ohhell_env.engine.state import Floats, Games
from ohhell_env.jit.kernel import for_fixed_types

WIDER = {"entry": STAKES_WIDTH, "move": OUTLOOK_WIDTH}  # the layers with more inputs, in front

# As one kernel, these would compile the second version's features all over again.
_rule_out, _describe = for_fixed_types(rule_out_blunders), for_fixed_types(describe_all)
_add = for_fixed_types(add_stakes)


class Forward(forward.Forward):
    @staticmethod
    def describe(specs: Specs, views: Games, payoffs: Floats, *others: Any) -> Any:
        _rule_out(specs, views, payoffs)
        return _add(specs, views, payoffs, *_describe(specs, views, payoffs, *others))

    @staticmethod
    def layers(shape: Shape) -> Layers:
        return {
            name: (inputs + WIDER.get(name, 0), outputs)
            for name, (inputs, outputs) in forward.Forward.layers(shape).items()
        }

    @classmethod
    def _machine_code(cls) -> tuple[Callable[..., Any], Callable[..., Floats]]:  # type: ignore[override]
        return cls.describe, forward.Forward._machine_code()[1]
