"""Models: everything between an observation and its logits."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model, Output
    from ohhell_agents.models.encodings import Features, features, history_tokens, vocabulary_size
    from ohhell_agents.models.inputs import Inputs

__all__ = ["Features", "Inputs", "Model", "Output", "features", "history_tokens", "vocabulary_size"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "base": ["Model", "Output"],
        "encodings": ["Features", "features", "history_tokens", "vocabulary_size"],
        "inputs": ["Inputs"],
    },
)
