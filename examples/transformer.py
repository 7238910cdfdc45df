"""A model of your own: `python train.py --model examples.transformer:Transformer`.

A small transformer reads the round's history. Each legal move is then scored from our features for
it, beside what the transformer found.
"""

import torch
from torch import Tensor, nn

from ohhell_agents.models import features, history_tokens, vocabulary_size
from ohhell_env import Rules, VectorEnv

WIDTH = 32


class Transformer(nn.Module):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules = rules
        self.token = nn.Embedding(vocabulary_size(rules), WIDTH)
        self.position = nn.Embedding(rules.players * (rules.peak + 2) + 1, WIDTH)
        self.table = nn.LazyLinear(WIDTH)
        self.encoder = nn.TransformerEncoderLayer(
            WIDTH, nhead=2, dim_feedforward=2 * WIDTH, dropout=0, batch_first=True, norm_first=True
        )
        self.move = nn.LazyLinear(WIDTH)
        self.score = nn.Sequential(
            nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)
        )
        self.actions = len(VectorEnv(1, rules).actions)

    def forward(self, observations: Tensor) -> Tensor:
        device = observations.device
        tokens = torch.tensor(history_tokens(self.rules, observations), device=device)
        tables, _, moves, actions = (
            torch.tensor(array, device=device) for array in features(self.rules, observations)
        )
        # The table's features go first, and what the encoder makes of them sums up the round.
        history = self.token(tokens) + self.position.weight[: tokens.shape[1]]
        sequence = torch.cat([self.table(tables)[:, None], history], dim=1)
        padding = nn.functional.pad(tokens == 0, (1, 0))
        summary = self.encoder(sequence, src_key_padding_mask=padding)[:, :1]

        scores = self.score(self.move(moves) + summary)[:, :, 0]
        # A slot with no move has the action -1, and so lands in a column that is cut off.
        logits: Tensor = scores.new_zeros(len(scores), 1 + self.actions)
        return logits.scatter(1, actions + 1, scores)[:, 1:]
