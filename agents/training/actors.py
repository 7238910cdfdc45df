"""Actors: processes that play the next batch on the CPU while the learner is busy with the last.

Games and features take far longer than a GPU needs to learn from them. Every batch is played by
the weights from one update before, however fast each side runs, so a run still repeats exactly.
"""

import contextlib
import functools
import gc
import multiprocessing
from collections.abc import Iterator
from multiprocessing.queues import SimpleQueue

import torch

from ohhell_agents.runtime.workers import Tell, start_workers
from ohhell_agents.training.distributed import World
from ohhell_agents.training.mailboxes import Mailboxes
from ohhell_agents.training.rollout import Rollout
from ohhell_agents.training.trainer import Played, Trainer

_PART = 8192  # decisions; smaller parts spend more of their time in Python
_WEIGHTS = -1  # in place of a part


@contextlib.contextmanager
def actors_for(trainer: Trainer) -> Iterator[None]:
    """Meanwhile, `trainer` gets its batches from actors, if its settings have any."""
    if not (count := trainer.settings.actors):
        trainer.actors_state = {}
        yield
        return
    parts = max(count, trainer.settings.batch // _PART)
    player = Trainer(trainer.settings, World(torch.device("cpu"), 0, parts), from_init=False)
    orders: SimpleQueue[tuple[int, int]] = multiprocessing.SimpleQueue()  # batches and parts
    finished: list[int] = []  # for each part that waits in its box, its batch

    def order(batch: int) -> None:
        boxes.put(_box(batch, _WEIGHTS), trainer.actors_state)
        for part in range(parts):
            orders.put((batch, part))

    def fetch(_: object) -> Played:
        batch = trainer.counts.batches
        trainer.actors_state = _state(trainer)
        order(batch + 1)
        for _ in range(parts):
            while batch not in finished:
                workers.listen()
            finished.remove(batch)
        trainer.stopwatch.lap("engine")
        played = [boxes.get(_box(batch, part), trainer.world.device) for part in range(parts)]
        rollout = Rollout.concatenate([each.rollout for each in played])
        trainer.stopwatch.lap("features")
        return Played(rollout, sum(each.margins for each in played))

    with contextlib.ExitStack() as stack:
        boxes = stack.enter_context(contextlib.closing(Mailboxes()))
        stack.callback(orders.close)
        jobs = [functools.partial(_serve, player, orders, boxes)] * count
        workers = stack.enter_context(start_workers(jobs, count, finished.append))
        trainer.actors_state = trainer.actors_state or _state(trainer)
        order(trainer.counts.batches)
        trainer.next_batch = fetch
        yield


def _state(trainer: Trainer) -> dict[str, torch.Tensor]:
    state = {name: each.to("cpu", copy=True) for name, each in trainer.modules.state_dict().items()}
    return state | {"progress": torch.tensor(trainer.progress, dtype=torch.float64)}


def _box(batch: int, part: int) -> int:
    return 2 * (part + 1) + batch % 2  # two batches are under way at once


def _serve(
    player: Trainer, orders: "SimpleQueue[tuple[int, int]]", boxes: Mailboxes, tell: Tell
) -> None:
    gc.freeze()  # a fork may not free its parent's tensors on a GPU
    loaded = None
    while True:
        batch, part = orders.get()
        if batch != loaded:
            state, loaded = boxes.get(_box(batch, _WEIGHTS), player.world.device), batch
            player.algorithm.progress = state.pop("progress").item()
            player.modules.load_state_dict(state)
        with player.drawing_for(batch, part) as random:
            boxes.put(_box(batch, part), player.play(random))
        tell(batch)
