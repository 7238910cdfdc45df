"""A game as a notebook or a prompt shows it."""

import io
from dataclasses import dataclass

from ohhell_env.display.text import render_text
from ohhell_env.rounds import Round
from ohhell_env.rules import Rules


@dataclass(frozen=True, repr=False)
class Snapshot:
    """It prints as text, and a notebook draws it as a picture."""

    rules: Rules
    round: Round

    def __repr__(self) -> str:
        return render_text(self)

    def _repr_png_(self) -> bytes:
        from PIL import Image

        from ohhell_env.display.picture import draw_table

        Image.fromarray(draw_table(self)).save(content := io.BytesIO(), "png")
        return content.getvalue()
