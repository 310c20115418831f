"""`train`: labels in, a detector's folder out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from resight.common.outputs import check_output, never
from resight.configs import Config, ResightError
from resight.configs.training import TrainingConfig, load_training_config
from resight.models import weights
from resight.models.cache import short_hash
from resight.models.progress import working
from resight.models.runtime import choose_device
from resight.models.trained import SECTION
from resight.pipeline.tracklets import Embedders
from resight.training import networks
from resight.training.closing import check_identity, conclude
from resight.training.identity import IdentityLoss
from resight.training.labels import Labels, read_labels
from resight.training.loop import Loop, Progress
from resight.training.recognition import withhold
from resight.training.report import TrainingReport

STATE = "unfinished.pt"  # in the output folder, until the training has ended
LOCK = ".lock"
MAY_CHANGE = {
    "steps",
    "minutes",
    "output",
    "runtime",
    "labels",
    "validation",
    "images",
}  # on resuming


def train(
    config: TrainingConfig | str | Path,
    *,
    redo: bool = False,
    on_progress: Callable[[Progress], object] = lambda _: None,
) -> TrainingReport:
    """Run a job, or what is left of it after an interruption. `redo` starts it again."""
    config = config if isinstance(config, TrainingConfig) else load_training_config(config)
    output = config.output.expanduser()
    device = "cuda" if choose_device(config.runtime.device) == "cuda" else "cpu"
    _check_output(output, config, redo)
    size = config.size or networks.usual_size(config.weights)
    with working("Reading the labels"):
        labels = read_labels(config, size)
    taught, withheld = withhold(labels.training)

    torch.manual_seed(config.seed)
    learner = _learner(config, labels, size)
    if len(taught) > 1:
        learner = networks.with_identity_head(learner)
    learner.network.to(device)
    embedders = Embedders(Config(runtime=config.runtime))
    identity_loss = IdentityLoss(learner.identity, taught, embedders) if learner.identity else None
    loop = Loop(learner, labels, identity_loss, config)

    with _claiming(output):
        if redo:
            (output / STATE).unlink(missing_ok=True)
        loop.run(output / STATE, _job(config, labels), on_progress)
        checks = check_identity(learner, labels, withheld, embedders) if learner.identity else {}
        report = conclude(learner, labels, checks, loop.progress, output, config.runtime)
        (output / STATE).unlink()
    return report


def _learner(config: TrainingConfig, labels: Labels, size: int) -> networks.Learner:
    if config.weights:
        return networks.pretrained(config.weights, labels.classes, size)
    return networks.new_student(labels.classes, labels.training, config.size)


def _check_output(output: Path, config: TrainingConfig, redo: bool) -> None:
    """Only a detector that was trained here is ever replaced, and only on request."""
    if output.exists() and not output.is_dir():
        raise ResightError(f"{output} is a file; set `output` to a folder")
    check_output(output / LOCK, "a lock file", never)  # locking empties it
    if not (output / weights.CONFIG).exists():
        # A training that was cut off between saving its two files has left its state there too.
        check_output(output / weights.TENSORS, "a detector", lambda _: (output / STATE).exists())
        return
    is_start = config.weights and Path(config.weights).expanduser().resolve() == output.resolve()
    if is_start or SECTION not in weights.read_config(output):
        raise ResightError(f"{output} holds another model; set `output` to a new folder")
    if not redo and not (output / STATE).exists():
        raise ResightError(
            f"{output} already holds a trained detector; choose another `output`, "
            "or --redo to replace it"
        )


@contextmanager
def _claiming(output: Path) -> Iterator[None]:
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / LOCK, timeout=0).acquire()
    except Timeout:
        raise ResightError(f"another training is writing to {output}; wait, or stop it") from None
    with lock:
        yield


def _job(config: TrainingConfig, labels: Labels) -> str:
    """Names all that must stay the same for a training to be resumed."""
    boxes = [(example.boxes.tobytes(), example.labels) for example in labels.training]
    return short_hash(config.model_dump_json(exclude=MAY_CHANGE), boxes)
