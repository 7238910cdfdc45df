"""Models: everything between an observation and its logits."""

from typing import TYPE_CHECKING

from ohhell_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model, Output
    from ohhell_agents.models.history import history_tokens, vocabulary_size
    from ohhell_agents.models.inputs import Inputs
    from ohhell_agents.models.padded import Features, features

__all__ = ["Features", "Inputs", "Model", "Output", "features", "history_tokens", "vocabulary_size"]

__getattr__ = lazy_exports(
    __name__,
    {
        **dict.fromkeys(("Model", "Output"), "base"),
        **dict.fromkeys(("history_tokens", "vocabulary_size"), "history"),
        **dict.fromkeys(("Features", "features"), "padded"),
        "Inputs": "inputs",
    },
)
