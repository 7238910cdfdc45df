"""A round as an image, for `render_mode="rgb_array"`. It needs no font from the system."""

import functools
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ohhell_env import text
from ohhell_env.cards import SUITS
from ohhell_env.rounds import Round
from ohhell_env.rules import default_names

ROOM, PANEL, RAIL, FELT = "#14201c", "#22332d", "#5b3a21", "#1d6b48"
PAPER, GOLD, GREY = "#fdfbf5", "#f2c65c", "#a9bdb4"
BLACK, RED, PURPLE = "#1b1d22", "#c8202f", "#6b35b0"
BACK = "back"  # in place of a hidden card's name
CARD_WIDTH, CARD_HEIGHT, CARD_STEP = 44, 60, 21
MARGIN, BANNER, ROW, TABLE_WIDTH = 16, 40, 112, 352
SMOOTHING = 4  # Pillow's shapes have hard edges, so they are drawn larger and then reduced
VIDEO_BLOCK = 16  # encoders rescale frames whose sides are not multiples of this

_Box = tuple[int, int, int, int]


def draw_table(game: text.Snapshot) -> NDArray[np.uint8]:
    """The table as RGB of shape (height, width, 3), which depends on the rules alone."""
    rules, now, names = game.rules, game.round, default_names(game.rules)
    panel_width = max(264, (rules.peak - 1) * CARD_STEP + CARD_WIDTH + 20)
    width = 2 * panel_width + TABLE_WIDTH + 4 * MARGIN
    height = 2 * BANNER + ROW * max(3, math.ceil(rules.players / 2)) + 2 * MARGIN
    width, height = width + -width % VIDEO_BLOCK, height + -height % VIDEO_BLOCK
    image = _empty_table(width, height).copy()
    _write(image, (width // 2, BANNER // 2), text.heading(rules, now), 18, PAPER)
    _write(image, (width // 2, height - BANNER // 2), text.status(rules, now, names), 18, PAPER)
    _draw_trump(image, now)

    played = dict(text.cards_on_table(now))
    winner = now.finished_tricks[-1].winner if played and not now.trick else None
    for seat, name in enumerate(names):
        side, y = _place(height, rules.players, seat)
        left = MARGIN if side < 0 else width - MARGIN - panel_width
        _draw_seat(image, now, seat, name, (left, y - 50, left + panel_width, y + 50))
        if seat in played:
            x = width // 2 + side * (TABLE_WIDTH // 2 - 62)
            _lay(image, _card(played[seat], won=seat == winner), x, y)
            if played[seat] in text.cancelled(rules, text.cards_on_table(now)):
                across, down = CARD_WIDTH // 2, CARD_HEIGHT // 2
                ImageDraw.Draw(image).line((x - across, y + down, x + across, y - down), RED, 4)
    return np.array(image)


def _place(height: int, players: int, seat: int) -> tuple[int, int]:
    """A seat's side (-1 or 1) and height. Seats run clockwise: up the left and down the right."""
    on_left, top = math.ceil(players / 2), BANNER + MARGIN
    if seat < on_left:
        side, share = -1, 1 - (seat + 0.5) / on_left
    else:
        side, share = 1, (seat - on_left + 0.5) / (players - on_left)
    return side, round(top + share * (height - 2 * top))


def _draw_trump(image: Image.Image, now: Round) -> None:
    x, y = image.width // 2, image.height // 2
    if now.shown:
        _lay(image, _card(now.shown), x, y - 24)
    elif now.trump in tuple(SUITS):
        _lay(image, _card(str(now.trump)), x, y - 24)
    _write(image, (x, y + 22), "Trump", 13, GREY)
    _write(image, (x, y + 40), text.TRUMP_WORDS[now.trump], 15, PAPER)
    if now.carried:
        _write(image, (x, y + 66), f"{text.counted(now.carried, 'trick')} carried", 15, GOLD)


def _draw_seat(image: Image.Image, now: Round, seat: int, name: str, box: _Box) -> None:
    left, top, right, _ = box
    canvas = ImageDraw.Draw(image)
    canvas.rounded_rectangle(box, 8, PANEL, GOLD if seat == now.turn else None, 2)
    _write(image, (left + 10, top + 17), name, 15, PAPER, anchor="lm")
    if seat == now.dealer:
        _write(image, (left + 22 + round(_font(15).getlength(name)), top + 17), "D", 13, GOLD)
    blank = "?" if seat in now.sealed else "-"
    bid = blank if now.bids[seat] is None else now.bids[seat]
    totals = f"bid {bid}   took {now.tricks[seat]}   score {now.scores[seat]}"
    _write(image, (right - 10, top + 17), totals, 13, GREY, anchor="rm")
    held = now.hand_size - len(now.finished_tricks) - (seat in dict(now.trick))
    for slot, card in enumerate(now.hands[seat] or [BACK] * held):
        _lay(image, _card(card), left + 10 + CARD_WIDTH // 2 + slot * CARD_STEP, top + 63)


@functools.lru_cache(maxsize=4)
def _empty_table(width: int, height: int) -> Image.Image:
    table = Image.new("RGB", (TABLE_WIDTH * SMOOTHING, (height - 2 * BANNER) * SMOOTHING), ROOM)
    box = (0, 0, table.width - 1, table.height - 1)
    ImageDraw.Draw(table).rounded_rectangle(box, 72 * SMOOTHING, FELT, RAIL, 10 * SMOOTHING)
    image = Image.new("RGB", (width, height), ROOM)
    image.paste(table.reduce(SMOOTHING), ((width - TABLE_WIDTH) // 2, BANNER))
    return image


@functools.cache
def _card(name: str, won: bool = False) -> Image.Image:
    """A card's face. A suit's letter alone gives a card without a rank."""
    scale = SMOOTHING
    face = Image.new("RGBA", (CARD_WIDTH * scale, CARD_HEIGHT * scale))
    canvas = ImageDraw.Draw(face)
    box = (0, 0, face.width - 1, face.height - 1)
    canvas.rounded_rectangle(box, 5 * scale, GOLD if won else PAPER, "#7d7a72", scale)
    if name == BACK:
        inset = 3 * scale
        canvas.rounded_rectangle((inset, inset, box[2] - inset, box[3] - inset), inset, RAIL)
        return face.reduce(scale)
    rank, suit = ("JK", "star") if name == "JK" else (name[:-1], name[-1])
    colour = {"D": RED, "H": RED, "star": PURPLE}.get(suit, BLACK)
    if rank:
        canvas.text((11 * scale, 12 * scale), rank, colour, _font(15 * scale), "mm", stroke_width=1)
        _draw_pip(canvas, suit, colour, (11 + 28j) * scale, 6.5 * scale)
        _draw_pip(canvas, suit, colour, (31 + 45j) * scale, 9.5 * scale)
    else:
        _draw_pip(canvas, suit, colour, complex(*face.size) / 2, 15 * scale)
    return face.reduce(scale)


def _draw_pip(
    canvas: ImageDraw.ImageDraw, suit: str, colour: str, at: complex, radius: float
) -> None:
    for outline in _outlines(suit):
        points = at + radius * np.asarray(outline)
        canvas.polygon(list(zip(points.real, points.imag, strict=True)), colour)


def _outlines(suit: str) -> list[NDArray[np.complex128]]:
    """Polygons within the unit square, as complex numbers with the imaginary axis downwards."""
    turn = np.linspace(0, 2 * np.pi, 60)
    depth = 13 * np.cos(turn) - 5 * np.cos(2 * turn) - 2 * np.cos(3 * turn) - np.cos(4 * turn)
    heart = np.sin(turn) ** 3 - 1j * (depth + 2.5) / 15
    stem = np.array([0, 0.1 + 0.6j, 0.38 + 1j, -0.38 + 1j, -0.1 + 0.6j])
    leaves = [centre + 0.45 * np.exp(1j * turn) for centre in (-0.55j, 0.5 + 0.2j, -0.5 + 0.2j)]
    corners = np.arange(10)
    return {
        "C": [*leaves, 0.25 * np.exp(1j * turn), stem],
        "D": [np.array([-1.05j, 0.8, 1.05j, -0.8])],
        "H": [heart],
        "S": [0.95 * heart.real - 0.85j * heart.imag - 0.22j, stem],
        "star": [-1j * np.exp(0.2j * np.pi * corners) * np.where(corners % 2, 0.45, 1.1)],
    }[suit]


def _lay(image: Image.Image, card: Image.Image, x: int, y: int) -> None:
    image.paste(card, (x - card.width // 2, y - card.height // 2), card)


def _write(
    image: Image.Image, at: tuple[int, int], words: str, size: int, colour: str, anchor: str = "mm"
) -> None:
    ImageDraw.Draw(image).text(at, words, colour, _font(size), anchor)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
