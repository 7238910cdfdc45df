from .base import Model as Model
from .base import Output as Output
from .encodings import Features as Features
from .encodings import features as features
from .encodings import history_tokens as history_tokens
from .encodings import vocabulary_size as vocabulary_size
from .inputs import Inputs as Inputs
