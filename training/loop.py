"""The training loop, and the state from which it resumes."""

import io
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from resight.configs import ResightError
from resight.configs.training import TrainingConfig
from resight.training.agreement import Agreement, agreement
from resight.training.batches import Batch, Batches
from resight.training.files import write_whole
from resight.training.identity import IdentityLoss
from resight.training.labels import Labels, spread
from resight.training.losses import detection_loss
from resight.training.networks import STUDENT_RATE, Learner

WARM_UP = 0.03  # share of the training over which the learning rate rises
WEIGHT_DECAY = 1e-2
BACKBONE_RATE = 1e-5  # peak learning rate, if the backbone is trained at all
MAX_GRADIENT = 1.0  # norm, in each group of parameters
VALIDATIONS = 8  # in a training
VALIDATED = 40  # pictures at most, each time
SAVE_EVERY = 60.0  # seconds, which is all that a crash loses
SMOOTHING = 50  # steps over which the loss that is shown is averaged


@dataclass(frozen=True)
class Progress:
    step: int  # steps done
    share: float  # of the steps or of the time budget, whichever is further on
    seconds: float  # spent on steps and validation, before an interruption too
    loss: float
    validation: Agreement | None = None  # if there was one after this step

    @property
    def seconds_left(self) -> float:
        return self.seconds * (1 - self.share) / self.share


class Loop:
    def __init__(
        self,
        learner: Learner,
        labels: Labels,
        identity_loss: IdentityLoss | None,
        config: TrainingConfig,
    ) -> None:
        self._learner, self._identity_loss, self._config = learner, identity_loss, config
        learner.network.backbone.requires_grad_(config.train_backbone)
        self._batches = Batches(labels, learner.network.backbone, learner.size, config)
        self._validation = spread(labels.validation, VALIDATED)
        self._optimiser = _optimiser(learner, config.learning_rate or learner.learning_rate)
        self.progress = Progress(step=0, share=0, seconds=0, loss=0)

    def run(self, state: Path, job: str, on_progress: Callable[[Progress], object]) -> None:
        """Train to the end, from the `state` file if there is one. `job` names what is trained."""
        if state.exists():
            self._restore(state, job)
        saved = self.progress.seconds
        start = time.monotonic() - saved
        try:
            while self.progress.share < 1:
                self._advance(self._step(), start)
                on_progress(self.progress)
                if self.progress.seconds > saved + SAVE_EVERY or self.progress.share >= 1:
                    self._save(state, job)
                    saved = self.progress.seconds
        except KeyboardInterrupt:
            self._save(state, job)
            raise

    def _step(self) -> float:
        step, share = self.progress.step, self.progress.share + 0.5 / self._config.steps
        torch.manual_seed(hash((self._config.seed, step)))  # so that a resumed run is the same
        loss = self._loss(self._batches.at(step))
        if not loss.isfinite():
            raise ResightError(
                f"training diverged at step {step + 1}; lower learning_rate, and use --redo"
            )
        self._optimiser.zero_grad()
        loss.backward()
        for group in self._optimiser.param_groups:
            nn.utils.clip_grad_norm_(group["params"], MAX_GRADIENT)
            group["lr"] = group["peak"] * min(share / WARM_UP, (1 + math.cos(math.pi * share)) / 2)
        self._optimiser.step()
        return loss.item()

    def _loss(self, batch: Batch) -> Tensor:
        network = self._learner.network
        stages = network.decode(batch.maps)
        loss, matches = detection_loss(network, stages, batch.targets)
        return loss + (
            self._identity_loss(batch, stages[-1], matches) if self._identity_loss else 0
        )

    def _advance(self, loss: float, start: float) -> None:
        before, step, seconds = self.progress, self.progress.step + 1, time.monotonic() - start
        share = self._share(step, seconds)
        due = int(share * VALIDATIONS) > int(before.share * VALIDATIONS) and share < 1
        validation = agreement(self._learner.detector(), self._validation) if due else None
        loss = before.loss + (loss - before.loss) / min(step, SMOOTHING)
        self.progress = Progress(step, share, seconds, loss, validation)

    def _share(self, step: int, seconds: float) -> float:
        minutes = self._config.minutes or math.inf
        return min(max(step / self._config.steps, seconds / 60 / minutes), 1)

    def _save(self, state: Path, job: str) -> None:
        progress, content = self.progress, io.BytesIO()
        tensors = self._learner.network.state_dict(), self._optimiser.state_dict()
        torch.save((job, progress.step, progress.seconds, progress.loss, *tensors), content)
        write_whole(state, content.getvalue())

    def _restore(self, state: Path, job: str) -> None:
        try:
            begun, step, seconds, loss, network, optimiser = torch.load(state, "cpu")
        except Exception as error:  # torch raises errors of every kind
            raise ResightError(f"{state} is damaged; --redo starts again") from error
        if begun != job:
            raise ResightError(
                f"{state.parent} was begun with other settings or labels; "
                "give the same to resume it, or --redo to start again"
            )
        self._learner.network.load_state_dict(network)
        self._optimiser.load_state_dict(optimiser)
        self.progress = Progress(step, self._share(step, seconds), seconds, loss)


def _optimiser(learner: Learner, rate: float) -> torch.optim.AdamW:
    """The identity head is new even in a fine-tune, and the backbone is the least so."""
    peaks = {"backbone": BACKBONE_RATE, "identity": STUDENT_RATE, "": rate}
    groups: dict[str, list[Tensor]] = {}
    for name, parameter in learner.network.named_parameters():
        if parameter.requires_grad:
            groups.setdefault(next(filter(name.startswith, peaks)), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": parameters, "peak": peaks[part]} for part, parameters in groups.items()],
        weight_decay=WEIGHT_DECAY,
        fused=True,
    )
