"""The one training loop. It fits any module that has `loss(batch)`."""

import copy
import math
import os
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, send_to_device
from torch import nn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from morphscan.display import progress_bar, say
from morphscan.errors import MorphscanError
from morphscan.files import content_key, replacing
from morphscan.models.torch_backend import require_device
from morphscan.training.checkpoint import load_checkpoint, save_checkpoint
from morphscan.training.config import Schedule
from morphscan.training.export import write_weights
from morphscan.training.stream import Examples, Stream

M = TypeVar("M", bound=nn.Module)

# Several processes raise this for a 1x1 convolution, whose two layouts are the same bytes.
warnings.filterwarnings("ignore", "Grad strides do not match")


@dataclass(frozen=True)
class Hardware:
    """Where a run happens. Under `accelerate launch`, the launcher sets the number of processes."""

    accelerator: Accelerator
    workers: int = 0
    save_seconds: float = 120

    @classmethod
    def start(cls, device: str = "cpu", precision: str = "no", workers: int = 0) -> "Hardware":
        require_device(device)
        if precision == "fp16" and device == "cpu":
            raise MorphscanError("fp16 needs a GPU. On a CPU, use --precision bf16.")
        # The other processes wait while the first one finds the faces of a whole data set.
        patient = InitProcessGroupKwargs(backend="nccl" if device == "cuda" else "gloo", timeout=timedelta(days=1))
        handlers = [patient] if int(os.environ.get("WORLD_SIZE", 1)) > 1 else []
        return cls(Accelerator(cpu=device == "cpu", mixed_precision=precision, kwargs_handlers=handlers), workers)


class _Objective(nn.Module):
    """Makes `loss` the forward pass, which is what Accelerate wraps."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.module.loss(batch)


def fit(module: M, examples: Examples, schedule: Schedule, checkpoint: Path, hardware: Hardware) -> M:
    """Train or resume, and return the moving average of the weights. Ctrl-C saves, then interrupts."""
    accelerator = hardware.accelerator
    module.to(accelerator.device).train()
    average = copy.deepcopy(module).requires_grad_(False).eval()
    optimiser = torch.optim.AdamW(
        [p for p in module.parameters() if p.requires_grad],
        betas=schedule.betas,
        weight_decay=schedule.weight_decay,
    )
    modules: dict[str, nn.Module] = {"module": module, "average": average}
    recipe = content_key(examples.key, schedule.model_dump_json())
    done = load_checkpoint(checkpoint, modules, optimiser, recipe) if checkpoint.exists() else 0
    if done == schedule.steps:
        return average
    batches = _batches(examples, schedule, done, hardware)
    objective, stepper = accelerator.prepare(_Objective(module), optimiser)
    leading = accelerator.is_main_process
    log = SummaryWriter(str(checkpoint.with_suffix("")), purge_step=done * schedule.batch) if leading else None
    saved = time.monotonic()
    with _stop_requests() as stop, progress_bar(leading) as bar:
        task = bar.add_task(checkpoint.stem, total=schedule.steps, completed=done)
        for step in range(done, schedule.steps):
            torch.manual_seed(np.random.default_rng([schedule.seed, step, accelerator.process_index]).integers(2**62))
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(schedule, step)
            loss = _step(objective, stepper, batches, schedule.accumulate, accelerator)
            _update_average(average, module, min(schedule.ema, (step + 1) / (step + 10)))
            # Every process must leave at the same step, or the others would wait for ever.
            shared = accelerator.reduce(torch.stack([loss, loss.new_tensor(float(stop.is_set()))]), "mean")
            mean_loss, stopping = shared.tolist()
            if not math.isfinite(mean_loss):
                raise MorphscanError(f"Training of {checkpoint.stem} diverged at step {step}. Lower its rate.")
            bar.update(task, advance=1, description=f"{checkpoint.stem}, loss {mean_loss:.4f}")
            if log:
                log.add_scalar("loss", mean_loss, (step + 1) * schedule.batch)
                if snapshot := snapshot_paths(schedule, checkpoint).get(step + 1):
                    with replacing(snapshot) as scratch:
                        write_weights(average, scratch)
                if stopping or step + 1 == schedule.steps or time.monotonic() - saved > hardware.save_seconds:
                    save_checkpoint(checkpoint, modules, optimiser, step + 1, recipe)
                    say(f"{checkpoint.stem}: saved step {step + 1} of {schedule.steps}, loss {mean_loss:.4f}")
                    saved = time.monotonic()
            if stopping:
                break
    if log:
        log.close()
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    if stopping:
        raise KeyboardInterrupt
    return average


def snapshot_paths(schedule: Schedule, checkpoint: Path) -> dict[int, Path]:
    """Return the steps at which the schedule keeps the weights, each with its file."""
    steps = [math.ceil(share * schedule.steps) for share in schedule.snapshots]
    return {step: checkpoint.with_stem(f"{checkpoint.stem}-{step}") for step in steps}


def learning_rate(schedule: Schedule, step: int) -> float:
    """Return the rate at `step`: a linear warm-up, times the schedule's decay."""
    warm = min(1.0, (step + 1) / max(1.0, schedule.warmup * schedule.steps))
    decay = (1 + math.cos(math.pi * step / schedule.steps)) / 2 if schedule.decay == "cosine" else 1.0
    return schedule.rate * warm * decay


def _batches(examples: Examples, schedule: Schedule, done: int, hardware: Hardware) -> Iterator[Any]:
    processes, rank = hardware.accelerator.num_processes, hardware.accelerator.process_index
    size, rest = divmod(schedule.batch, processes * schedule.accumulate)
    if rest:
        raise MorphscanError(
            f"A batch of {schedule.batch} does not divide among {processes} processes "
            f"with {schedule.accumulate} accumulation steps."
        )
    starts = range(done * schedule.batch + rank * size, schedule.steps * schedule.batch, processes * size)
    loader = DataLoader(
        Stream(examples, schedule.seed),
        batch_sampler=(list(range(start, start + size)) for start in starts),
        num_workers=hardware.workers,
        worker_init_fn=_ignore_interrupts,
    )
    return iter(loader)


def _step(
    objective: nn.Module,
    optimiser: torch.optim.Optimizer,
    batches: Iterator[Any],
    parts: int,
    accelerator: Accelerator,
) -> torch.Tensor:
    total = torch.zeros((), device=accelerator.device)
    for _ in range(parts):
        loss = objective(send_to_device(next(batches), accelerator.device)) / parts
        accelerator.backward(loss)
        total += loss.detach()
    accelerator.clip_grad_norm_(objective.parameters(), 1.0)
    optimiser.step()
    optimiser.zero_grad()
    return total


@torch.no_grad()
def _update_average(average: nn.Module, module: nn.Module, decay: float) -> None:
    for kept, current in zip(average.state_dict().values(), module.state_dict().values(), strict=True):
        if kept.is_floating_point():
            kept.lerp_(current, 1 - decay)
        else:
            kept.copy_(current)


def _ignore_interrupts(_worker: int) -> None:
    """A signal to the whole process group must not end a loader before the step in hand is saved."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setpgid"):
        # SIGTERM cannot just be ignored: torch ends its loaders with it.
        os.setpgid(0, 0)


@contextmanager
def _stop_requests() -> Iterator[Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the step in hand can finish and be saved."""
    stop = Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
