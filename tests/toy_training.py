"""Fits a toy model with the real loop. With --signal, it signals itself in the seventh step that it takes.

With --loaders it signals its whole process group, which it must lead.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file

from morphscan.training.config import Schedule
from morphscan.training.loop import Hardware, fit
from morphscan.training.stream import Examples

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--dropout", action="store_true")
parser.add_argument("--signal", type=int)
parser.add_argument("--loaders", type=int, default=0)
options = parser.parse_args()


class Toy(torch.nn.Sequential):
    steps = 0

    def loss(self, batch):
        self.steps += 1
        if options.signal and self.steps == 7:
            (os.killpg if options.loaders else os.kill)(os.getpid(), options.signal)
        return (self(batch["x"].float()) - batch["x"].sum(1, keepdim=True)).square().mean()


torch.manual_seed(0)
toy = Toy(torch.nn.Linear(3, 8), torch.nn.Dropout(0.3 * options.dropout), torch.nn.Tanh(), torch.nn.Linear(8, 1))
examples = Examples(20, lambda item, rng: {"x": rng.normal(item / 20, 1, 3)}, "toy")
schedule = Schedule(examples=240, batch=8, accumulate=options.accumulate, rate=0.02)
hardware = replace(Hardware.start(workers=options.loaders), save_seconds=0 if options.signal == 9 else 1000)
fitted = fit(toy, examples, schedule, options.folder / "toy.safetensors", hardware)
save_file(fitted.state_dict(), options.folder / f"rank{hardware.accelerator.process_index}.safetensors")
