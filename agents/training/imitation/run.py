"""An imitation run: it gathers lessons into its folder, fits a student, and writes the policy."""

import functools
import hashlib
import io
import shlex
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.cards_v3.network import Cards
from ohhell_agents.models.files import POLICY_NAME, Header, read_header
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.probe import drawing_from
from ohhell_agents.models.registry import CARD_MODELS, load_policy, load_weights, save_policy
from ohhell_agents.runtime.outputs import claim_folder
from ohhell_agents.runtime.workers import share_out, worker_count
from ohhell_agents.training.config import MIXED
from ohhell_agents.training.devices import using_device
from ohhell_agents.training.imitation.lessons import Lesson, gather
from ohhell_agents.training.imitation.student import Student
from ohhell_agents.training.mix import mixed_rules
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.engine.state import GAME
from ohhell_env.errors import in_range, quoted
from ohhell_env.io.files import write_atomically

_BATCH = 8192  # rounds
_MIXED_RULE_SETS, _STYLES = 32, 4  # in a batch of the mix, and amateurs in any other
_GATHERING, _READING, _PLAYING = 0.7, 0.1, 0.2  # shares of the work


class _Deal(NamedTuple):
    seed: int
    rounds: int


class _Fit(NamedTuple):
    epochs: int
    prior: int  # see `Student`


# A teacher that was a student has seen many branches, and a few more would mostly add noise.
_FIRST_FIT, _LATER_FIT = _Fit(2, 370_000), _Fit(5, 3_000_000)
_COMMAND = "ohhell imitate"

_LessonOf = Callable[[_Deal], tuple[Rules, Lesson]]


def imitate(
    teacher: str | Path,
    out: Path,
    rules: RulesLike | None = None,
    rounds: int = 200_000,
    seed: int = 0,
    bids: bool = False,
    progress: Callable[[float], None] = lambda share: None,
    strangers: bool = False,
    workers: int | None = 1,
) -> Path:
    """Writes a `cards-v3` policy that improves on `teacher` into `out`, and returns its path.

    `rules` are by default the teacher's. `progress` is called with each further share that is done.
    `workers` gather the lessons, with None for one a core. Their number does not change the result.
    """
    source, result = find_policy(teacher), Path(out, POLICY_NAME)
    header = read_header(source)
    if header.model not in CARD_MODELS:
        raise OhHellError(f"the teacher must be of a cards model, not {quoted(header.model)}")
    fixed = header.rules if rules is None else None if rules == MIXED else load_rules(rules)
    batches = _plan(in_range("rounds", rounds, 1, 10**8), in_range("seed", seed, 0, 2**32), fixed)
    workers = worker_count(workers)
    load_policy(source, fixed or Rules(), None)  # a damaged one is refused before any work

    name = MIXED if fixed is None else "RULES_FILE" if fixed.name == "custom" else fixed.name
    words = [teacher, "--rules", name, "--rounds", rounds, "--seed", seed]
    words += ["--bids"] * bids + ["--strangers"] * strangers
    command = f"{_COMMAND} {shlex.join(map(str, words))}"
    made = Header(fixed, "cards-v3", header.shape, command, seed, header.steps)

    # Lessons hold the engine's private records, so only an equal run of this version reuses them.
    weights = source.read_bytes()
    origin = weights + repr((fixed and fixed.to_dict(), bids, strangers, GAME.descr)).encode()
    folder = Path(out, f"lessons-{hashlib.blake2b(origin, digest_size=8).hexdigest()}")
    with claim_folder(Path(out), "unfinished imitation", f"lessons-{'[0-9a-f]' * 16}"):
        if not result.exists():
            folder.mkdir(exist_ok=True)
            # The teacher's own file changes if its run is still going.
            write_atomically(folder / POLICY_NAME, weights)
            lesson_of = functools.partial(_lesson_of, folder, fixed, bids, strangers)
            _gather_all(lesson_of, [deal for batch in batches for deal in batch], workers, progress)
            save_policy(result, made, _teach(folder, made, batches, lesson_of, bids, progress))
        elif not folder.exists() or read_header(result).command != command:
            raise OhHellError(f"{str(out)!r} already holds a policy; choose a new folder")
        shutil.rmtree(folder)
    return result


def _lesson_of(
    folder: Path, rules: Rules | None, bids: bool, strangers: bool, deal: _Deal
) -> tuple[Rules, Lesson]:
    """Of the teacher in `folder`, where it is kept."""
    rules = rules or mixed_rules(np.random.default_rng(deal.seed))
    path = folder / f"{deal.seed}-{deal.rounds}.npz"
    if (lesson := _read(path)) is None:
        agent = PolicyAgent(load_policy(folder / POLICY_NAME, rules, None), rules)
        _write(path, lesson := gather(agent, deal.rounds, deal.seed, bids, strangers))
    return rules, lesson


def _gather_all(
    lesson_of: _LessonOf, deals: list[_Deal], workers: int, progress: Callable[[float], None]
) -> None:
    def keep(deal: _Deal, _: object) -> None:
        lesson_of(deal)

    lesson_of(deals[0])  # so that the workers inherit its compiled code
    with share_out([functools.partial(keep, deal) for deal in deals], workers) as finished:
        for _ in finished:
            progress(_GATHERING / len(deals))


def _teach(
    folder: Path,
    made: Header,
    batches: list[list[_Deal]],
    lesson_of: _LessonOf,
    bids: bool,
    progress: Callable[[float], None],
) -> Cards:
    """The student of the teacher in `folder`."""
    # More threads spin while they wait, which is several times slower beside a busy program.
    with using_device("cpu", 0, threads=1), drawing_from(made.seed):
        model = Cards(made.shape, needs_values=False)
        load_weights(model, teacher := folder / POLICY_NAME)
        fit = _LATER_FIT if read_header(teacher).command.startswith(_COMMAND) else _FIRST_FIT
        student = Student(model, bids, fit.prior)
        stages = [
            (student.learn_to_read, batches, _READING),
            (student.learn_to_play, batches * fit.epochs, _PLAYING),
        ]
        for learn, course, share in stages:
            for done, batch in enumerate(course):
                learn([*map(lesson_of, batch)], done / len(course), (done + 1) / len(course))
                progress(share / len(course))
    return model


def _plan(rounds: int, seed: int, fixed: Rules | None) -> list[list[_Deal]]:
    """The lessons of each batch. Runs with other seeds share none of them."""
    together = _STYLES if fixed else _MIXED_RULE_SETS
    size = _BATCH // together
    starts = range(0, rounds, size)
    seeds = np.random.SeedSequence(seed).generate_state(len(starts), np.uint64).tolist()
    deals = [_Deal(s, min(size, rounds - start)) for s, start in zip(seeds, starts, strict=True)]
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
