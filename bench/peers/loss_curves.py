"""Trains the paper's recipe from the same weights and batches here and in PyTorch, and charts the losses.

PyTorch runs twice, in two memory layouts that round differently, which shows how far rounding alone moves a curve.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

import agdnet
from time_agdnet import channels_last

ROOT = Path(__file__).resolve().parent.parent.parent
STEPS, BATCH, HEIGHT, WIDTH, RANGE = 100, 2, 64, 128, 32


def first_epoch(count: int) -> list[int]:
    """The order of `train::Epochs` for seed 0."""
    mask, golden = 2**64 - 1, 0x9E3779B97F4A7C15

    def mix(z: int) -> int:
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        return z ^ z >> 31

    order, state = list(range(count)), mix(mix(mask + golden & mask))
    for i in range(count - 1, 0, -1):
        state = state + golden & mask
        j = mix(state) % (i + 1)
        order[i], order[j] = order[j], order[i]
    return order


def read_sample(folder: Path, number: int) -> list[Tensor]:
    views = [np.asarray(Image.open(folder / side / f"{number:07}.png")) / 255 for side in ("left", "right")]
    views = [((view - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1) for view in views]
    truth = np.asarray(Image.open(folder / "disparity" / f"{number:07}.pfm"))
    return [torch.tensor(array, dtype=torch.float32) for array in (*views, truth)]


def pytorch_losses(folder: Path, other_layout: bool) -> list[float]:
    model = agdnet.AGDNet(RANGE)
    model.load_state_dict(load_file(folder / "start.safetensors"))
    if other_layout:
        channels_last(model)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    order, losses = first_epoch(STEPS * BATCH), []
    for step in range(STEPS):
        samples = [read_sample(folder, number) for number in order[step * BATCH : (step + 1) * BATCH]]
        left, right, truth = (torch.stack(part) for part in zip(*samples))
        loss = agdnet.loss(model(left, right), truth, RANGE)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def our_losses(folder: Path, program: str) -> list[float]:
    common = ["--max-disparity", str(RANGE), "--quiet"]
    size = f"{HEIGHT}x{WIDTH}"
    subprocess.run([program, "synth", str(folder), "--count", str(STEPS * BATCH), "--size", size, *common], check=True)
    train = [program, "train", str(folder / "list.txt"), "--recipe", "sceneflow", "--drop", "1", "--precision", "fp32"]
    train += ["--weights", str(folder / "start.safetensors"), "--out", str(folder / "run"), "--crop", size]
    subprocess.run([*train, "--steps", str(STEPS), "--batch", str(BATCH), *common], check=True)
    return [json.loads(line)["loss"] for line in (folder / "run/log.jsonl").read_text().splitlines()]


def chart(curves: dict[str, list[float]]) -> str:
    top = 10 * (max(max(losses) for losses in curves.values()) // 10 + 1)
    parts = ['<rect width="100%" height="100%" fill="white"/>', f'<text x="545" y="275">{STEPS} steps</text>']
    for line in range(5):
        y = 255 - 60 * line
        parts.append(f'<path d="M45 {y}H610" stroke="#ddd"/><text x="8" y="{y + 4}">{top * line / 4:g}</text>')
    for i, ((name, losses), color) in enumerate(zip(curves.items(), ("#9aa5b1", "#3e7cb1", "#d9531e"))):
        points = " ".join(f"{45 + 565 * x / (STEPS - 1):.1f},{255 - 240 * y / top:.1f}" for x, y in enumerate(losses))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{color}" stroke-width="1.5"/>')
        parts.append(f'<text x="430" y="{32 + 17 * i}" fill="{color}">{name}</text>')
    frame = 'xmlns="http://www.w3.org/2000/svg" width="620" height="285" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(ROOT / "build/bin/agdnet"))
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.manual_seed(0)
        save_file(agdnet.AGDNet(RANGE).state_dict(), folder / "start.safetensors")
        ours = our_losses(folder, program)
        first, second = pytorch_losses(folder, False), pytorch_losses(folder, True)
    for label, other in (("PyTorch's other layout", second), ("agd", ours)):
        gaps = [abs(a - b) / b for a, b in zip(other, first)]
        print(f"{label} differs from PyTorch by {gaps[0]:.1e} at first, and {statistics.mean(gaps):.1%} on average")
    curves = {"PyTorch": first, "PyTorch, channels last": second, "agd": ours}
    (ROOT / "docs/loss-curves.svg").write_text(chart(curves))


if __name__ == "__main__":
    main()
