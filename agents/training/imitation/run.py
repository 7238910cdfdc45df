"""An imitation run: it gathers lessons into its folder, fits a student, and writes the policy."""

import hashlib
import io
import shlex
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.base import as_arrays
from ohhell_agents.models.cards_v2.network import Cards
from ohhell_agents.models.files import POLICY_NAME, Header, read_header, write_policy
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.registry import CARD_MODELS, load_policy, load_weights
from ohhell_agents.training.config import MIXED
from ohhell_agents.training.imitation.lessons import Lesson, gather
from ohhell_agents.training.imitation.student import Student
from ohhell_agents.training.mix import random_rules
from ohhell_agents.training.trainer import seeded
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.engine.state import GAME
from ohhell_env.errors import in_range, quoted
from ohhell_env.io.files import write_atomically

_BATCH, _MIXED_RULE_SETS = 8192, 32  # rounds in a batch, and rule sets in a batch of the mix
_EPOCHS = 2


class _Deal(NamedTuple):
    seed: int
    rounds: int


def imitate(
    teacher: str | Path,
    out: Path,
    rules: RulesLike | None = None,
    rounds: int = 200_000,
    seed: int = 0,
    bids: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> Path:
    """Writes a `cards-v2` policy that improves on `teacher` into `out`, and returns its path.

    `rules` are by default the teacher's. `progress` is called with each further share that is done.
    """
    source, result = find_policy(teacher), Path(out, POLICY_NAME)
    header = read_header(source)
    if header.model not in CARD_MODELS:
        raise OhHellError(f"the teacher must be of a cards model, not {quoted(header.model)}")
    fixed = header.rules if rules is None else None if rules == MIXED else load_rules(rules)
    batches = _plan(in_range("rounds", rounds, 1, 10**8), in_range("seed", seed, 0, 2**32), fixed)
    if Path(out).exists() and any(not e.name.startswith("lessons-") for e in Path(out).iterdir()):
        raise OhHellError(f"{str(out)!r} is in use: give a new folder, or an interrupted run's")

    # Lessons hold the engine's private records, so only an equal run of this version reuses them.
    origin = source.read_bytes() + repr((fixed and fixed.to_dict(), bids, GAME.descr)).encode()
    folder = Path(out, f"lessons-{hashlib.blake2b(origin, digest_size=8).hexdigest()}")
    folder.mkdir(parents=True, exist_ok=True)

    def lessons_of(batch: list[_Deal]) -> Iterator[tuple[Rules, Lesson]]:
        for deal in batch:
            played = fixed or random_rules(np.random.default_rng(deal.seed))
            path = folder / f"{deal.seed}-{deal.rounds}.npz"
            if (lesson := _read(path)) is None:
                agent = PolicyAgent(load_policy(source, played, None), played)
                _write(path, lesson := gather(agent, deal.rounds, deal.seed, bids))
            yield played, lesson

    with seeded(seed, torch.device("cpu")):
        model, steps = Cards(header.shape, needs_values=False), header.steps
        load_weights(model, source)
        student = Student(model, bids)
        # The first stage also gathers, which is most of the work.
        stages = [
            (student.learn_to_read, batches, 0.8),
            (student.learn_to_play, batches * _EPOCHS, 0.2),
        ]
        for learn, course, share in stages:
            for done, batch in enumerate(course):
                learn(list(lessons_of(batch)), done / len(course), (done + 1) / len(course))
                progress(share / len(course))

    name = MIXED if fixed is None else "RULES_FILE" if fixed.name == "custom" else fixed.name
    words = [teacher, "--rules", name, "--rounds", rounds, "--seed", seed, *["--bids"] * bids]
    command = f"ohhell imitate {shlex.join(map(str, words))}"
    made = Header(fixed, "cards-v2", header.shape, command, seed, steps)
    write_policy(result, made, as_arrays(model.network.state_dict()))
    shutil.rmtree(folder)
    return result


def _plan(rounds: int, seed: int, fixed: Rules | None) -> list[list[_Deal]]:
    """The lessons of each batch, whose seeds count up from `seed`."""
    together = 1 if fixed else _MIXED_RULE_SETS
    size = _BATCH // together
    starts = enumerate(range(0, rounds, size), seed)
    deals = [_Deal(each, min(size, rounds - start)) for each, start in starts]
    return [deals[first : first + together] for first in range(0, len(deals), together)]


def _read(path: Path) -> Lesson | None:
    """None if it is missing or damaged, since it can be gathered again."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = [np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in Lesson._fields]
    except (FileNotFoundError, KeyError, zipfile.BadZipFile, zlib.error):
        return None
    # A stored record type loses its alignment, and the kernels would be compiled again for it.
    return Lesson(*(each.view(GAME) if each.dtype.names else each for each in arrays))


def _write(path: Path, lesson: Lesson) -> None:
    np.savez_compressed(content := io.BytesIO(), **lesson._asdict())
    write_atomically(path, content.getvalue())
