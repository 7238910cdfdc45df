"""Models: everything between an observation and its logits."""

from typing import TYPE_CHECKING

from ohhell_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model, Output
    from ohhell_agents.models.cards_v1.padded import Features, features
    from ohhell_agents.models.history import history_tokens, vocabulary_size
    from ohhell_agents.models.inputs import Inputs

__all__ = ["Features", "Inputs", "Model", "Output", "features", "history_tokens", "vocabulary_size"]

__getattr__ = lazy_exports(
    __name__,
    {
        **dict.fromkeys(("Model", "Output"), "base"),
        **dict.fromkeys(("history_tokens", "vocabulary_size"), "history"),
        **dict.fromkeys(("Features", "features"), "cards_v1.padded"),
        "Inputs": "inputs",
    },
)
