import numpy as np
import pytest
from PIL import ImageColor

from ohhell_env import PRESETS, Game, Rules, picture
from ohhell_env.picture import draw_table
from ohhell_env.text import table_text


def game_after(moves, hands=(("AS", "2H"), ("10S", "KD")), turned="7H", **rules):
    rules = Rules(players=2, hand_sizes=(2,), **rules)
    game = Game(rules, 0, dealer=1, deals=[{"hands": hands, "turned": turned}])
    for move in filter(None, moves.split(",")):
        game.step(game.actions.id(move))
    return game


def count(image, colour):
    return int((image == ImageColor.getrgb(colour)).all(axis=-1).sum())


def test_the_text_shows_the_whole_position():
    assert repr(game_after("bid 2,bid 1,AS")).splitlines() == [
        "Round 1 of 1, 2 cards. Trump: hearts (7H shown)",
        "              bid  took  score  trick  hand",
        "  player_0      2     0      0  AS     2H",
        "> player_1 D    1     0      0         KD 10S",
        "player_1 to play",
    ]


def test_the_text_names_the_winner_or_all_who_share_the_win():
    won = repr(game_after("bid 2,bid 1,AS,10S,2H,KD"))
    assert won.endswith("Game over: player_0 won with 12 points")
    shared = repr(game_after("bid 0,bid 1,AS,10S,2H,KD"))
    assert shared.endswith("player_0 and player_1 shared the win with 0 points")


def test_the_text_follows_an_auction_and_dead_tricks():
    auction = repr(game_after("bid 0,bid 1", turned=None, trump="auction"))
    assert "Trump: to be named" in auction
    assert auction.endswith("player_1 to name trump")
    hands = (("AS", "2H"), ("AS", "KD"))
    dead = game_after("bid 0,bid 0,AS,AS", hands, decks=2, duplicates="cancel")
    assert "1 dead trick carried" in repr(dead)


@pytest.mark.parametrize(
    "rules",
    [
        *(Rules.preset(name, hand_sizes=(1, 2)) for name in PRESETS),
        Rules(players=2, hand_sizes=(1, 26)),
        Rules(players=12, deck="500-73", decks=4, hand_sizes=(24,)),
    ],
)
def test_frames_keep_one_size_that_video_encoders_take(rules):
    game = Game(rules, seed=0)
    frames = [draw_table(game)]
    while not game.over:
        if game.step(game.legal_actions()[0]):
            frames.append(draw_table(game))
    assert {(frame.shape, frame.dtype) for frame in frames} == {(frames[0].shape, np.dtype("u1"))}
    height, width, channels = frames[0].shape
    assert (height % 16, width % 16, channels) == (0, 0, 3)
    assert repr(game).isascii()


def test_every_move_changes_the_picture():
    moves = ["bid 2", "bid 1", "AS", "10S", "2H", "KD"]
    frames = [draw_table(game_after(",".join(moves[:made]))) for made in range(len(moves) + 1)]
    assert len({frame.tobytes() for frame in frames}) == len(frames)


def test_the_picture_shows_the_cards_in_their_colours():
    black = game_after("", (("AS", "2C"), ("10S", "KC")), turned="7C")
    assert count(draw_table(black), picture.RED) == 0
    assert count(draw_table(game_after("")), picture.RED) > 100
    joker = game_after("", (("JK", "2C"), ("10S", "KC")), deck="500")
    assert count(draw_table(joker), picture.PURPLE) > 20


def test_wide_letters_keep_the_columns_and_cancelled_cards_are_named():
    rules = Rules(3, (2,), decks=2, duplicates="cancel", trump="none")
    hands = [["2D", "3D"], ["JC", "4D"], ["JC", "5D"]]
    game = Game(rules, dealer=0, deals=[{"hands": hands, "turned": None}])
    for move in ("bid 0", "bid 0", "bid 0", "JC", "JC"):
        game.step(game.actions.id(move))
    *_, first, second, third, last = table_text(rules, game.round, ["专家", "ab", "c"]).splitlines()
    assert (
        first.startswith("> 专家 D")
        and second.index("0") == third.index("0") == first.index("0") + 2
    )
    assert last == "Cancelled: JC"
