"""Trains the five variants of the paper's ablation on `small`, with three seeds each, and prints a table of scores."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VARIANTS = {
    "base": "Base",
    "base-gd": "Base + GD",
    "base-sca": "Base + SCA",
    "base-sca-mca": "Base + SCA + MCA",
    "agdnet": "AGDNet",
}
SEEDS = (1, 2, 3)


def run(args: argparse.Namespace, *words: object) -> str:
    command = [args.program, *map(str, words), "--device", args.device, "--json"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def trained(args: argparse.Namespace, variant: str, seed: int) -> Path:
    """The weights of a finished run are kept, so the command can be stopped and given again."""
    weights, folder = args.out / f"{variant}-{seed}-{args.steps}.safetensors", args.out / "unfinished"
    if not weights.exists():
        shutil.rmtree(folder, ignore_errors=True)
        network = ["--model", "small", "--variant", variant, "--seed", seed, "--storage", "fp16"]
        plan = ["--steps", args.steps, "--validate-every", args.steps, "--batch", 4, "--muon", "--rate", 0.003]
        run(args, "train", "synthetic", "--out", folder, *network, *plan)
        (folder / "weights.safetensors").rename(weights)
    return weights


def spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.2f} ± {statistics.stdev(values):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", type=Path, help="data sets to score, beside unseen generated scenes")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, default=ROOT / "build/ablation")
    parser.add_argument("--program", default=str(ROOT / "build/bin/agdnet"))
    args = parser.parse_args()
    scenes = args.out / "scenes/list.txt"
    if not scenes.exists():
        shutil.rmtree(scenes.parent, ignore_errors=True)
        run(args, "synth", scenes.parent, "--count", 50, "--size", "192x384", "--max-disparity", 96, "--seed", 1000)
    weights = {variant: [trained(args, variant, seed) for seed in SEEDS] for variant in VARIANTS}

    sets = [("Scenes", scenes), *((path.stem, path) for path in args.data)]
    print("| Variant |" + "".join(f" {name}, EPE | D1 |" for name, _ in sets))
    print("| --- |" + " ---: | ---: |" * len(sets))
    for variant, title in VARIANTS.items():
        cells = [title]
        for _, path in sets:
            scores = [json.loads(run(args, "eval", path, "--weights", file)) for file in weights[variant]]
            cells += [spread([score[key] for score in scores]) for key in ("epe", "d1")]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
