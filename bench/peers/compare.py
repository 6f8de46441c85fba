"""Times one of our programs and its peers in turn, and writes their table into docs/performance.md."""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
NAMES = {
    "agd": "agd",
    "eager": "Untuned PyTorch",
    "tuned": "PyTorch",
    "compile": "torch.compile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
SIZES = [
    "infer:1x240x320",
    "infer:1x384x1248",
    "infer:1x480x640",
    "infer:1x1088x1920",
    "train:1x256x512",
    "train:4x128x256",
]
JOBS = [f"{size}:{precision}" for precision in ("fp32", "bf16") for size in SIZES] + ["infer:1x384x1248:avx2"]
CATS_JOBS = [f"{job}x256x256:{precision}" for precision in ("fp32", "bf16") for job in ("infer:1", "train:4")]
CATS_PEERS = ["eager", "tuned", "compile"]
# These hold oneDNN (in PyTorch and OpenVINO), MKL and PyTorch's own kernels to AVX2. ONNX Runtime has no such switch.
ONLY_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


@dataclass(frozen=True)
class Job:
    kind: str
    batch: int
    height: int
    width: int
    precision: str
    only_avx2: bool

    def __str__(self) -> str:
        kind = "Inference" if self.kind == "infer" else "Training step"
        return f"{kind}, {self.batch} × {self.height}×{self.width}, {self.precision}{', AVX2' * self.only_avx2}"

    def suits(self, engine: str) -> bool:
        if engine == "onnxruntime" and (self.precision == "bf16" or self.only_avx2):
            return False
        return self.kind == "infer" or engine in ("agd", "eager", "tuned", "compile")


@dataclass(frozen=True)
class Figures:
    seconds: float
    megabytes: int


Results = dict[Job, dict[str, Figures | None]]


def parse_job(text: str) -> Job:
    match = re.fullmatch(r"(infer|train):(\d+)x(\d+)x(\d+):(fp32|bf16|avx2)", text)
    if not match or int(match[3]) % 16 or int(match[4]) % 16:
        raise argparse.ArgumentTypeError(f"{text} is not like infer:1x384x1248:fp32, with sizes in multiples of 16")
    only_avx2 = match[5] == "avx2"
    return Job(match[1], int(match[2]), int(match[3]), int(match[4]), "fp32" if only_avx2 else match[5], only_avx2)


def measure(job: Job, engine: str, args: argparse.Namespace) -> Figures | None:
    """One engine in a process of its own. A peer may fail, which on large images means out of memory."""
    if engine == "agd":
        command = [args.program, "bench", job.kind, "--json", "--size", f"{job.height}x{job.width}"]
        command += ["--kernels", "avx2"] if job.only_avx2 else []
    else:
        command = [sys.executable, str(HERE / f"time_{args.model}.py"), job.kind, "--mode", engine]
        command += ["--size", str(job.height), str(job.width)] if args.model == "agdnet" else []
    runs = args.runs if job.height * job.width < 1_000_000 else 1
    command += ["--batch", str(job.batch), "--precision", job.precision, "--runs", str(runs), "--device", args.device]
    environment = {**os.environ, **(ONLY_AVX2 if job.only_avx2 else {})}
    done = subprocess.run(command, capture_output=True, text=True, check=engine == "agd", env=environment)
    if done.returncode != 0:
        print(f"{job}: {NAMES[engine]} failed with status {done.returncode}\n{done.stderr[-500:]}", file=sys.stderr)
        return None
    report = json.loads(done.stdout.splitlines()[-1])
    figures = Figures(report["seconds"], report["peak_rss_mb" if args.device == "cpu" else "peak_gpu_mb"])
    print(f"{job}: {NAMES[engine]} {figures.seconds:.4f} s, {figures.megabytes} MB", file=sys.stderr)
    return figures


def compare(job: Job, args: argparse.Namespace) -> dict[str, Figures | None]:
    """agd runs before each peer and gets the median, so that a machine whose speed drifts treats both alike."""
    ours, peers = [], {}
    for peer in filter(job.suits, args.peers):
        ours.append(measure(job, "agd", args))
        peers[peer] = measure(job, peer, args)
    runs = [run for run in ours if run]
    if not runs:
        return {}
    return {"agd": Figures(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs)), **peers}


def table(results: Results, engines: list[str]) -> str:
    header = ["Job", *(NAMES[engine] for engine in engines), "Speed-up", "agd's memory", "PyTorch's", "Share"]
    rows = [header, ["---"] + ["---:"] * (len(header) - 1)]
    for job, measured in results.items():
        cells = {
            engine: (f"{f.seconds:.2f} s" if f.seconds > 0.1 else f"{1000 * f.seconds:.1f} ms") if f else "failed"
            for engine, f in measured.items()
        }
        ours, pytorch = measured.get("agd"), measured.get("tuned")
        peers = [f.seconds for engine, f in measured.items() if f and engine != "agd"]
        speed = f"**{min(peers) / ours.seconds:.1f}×**" if ours and peers else ""
        memory = [""] * 3
        if ours and pytorch:
            memory = [f"{ours.megabytes} MB", f"{pytorch.megabytes} MB", f"{ours.megabytes / pytorch.megabytes:.2f}"]
        rows.append([str(job), *(cells.get(engine, "") for engine in engines), speed, *memory])
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def method(runs: int, peers: list[str]) -> str:
    packages = ["torch", *(peer for peer in peers if peer in ("onnxruntime", "openvino"))]
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else 'an unnamed CPU'}"
    return f"{machine}; {versions}. The median of {runs} runs (1 above a megapixel) after one warm-up."


def chart(results: Results) -> str:
    """Bars in SVG, scaled to the slowest engine of each job at the paper's sizes."""
    parts, y = [], 0
    for job, measured in results.items():
        if (job.height, job.width) not in ((384, 1248), (256, 512)):
            continue
        times = {NAMES[engine]: figures.seconds for engine, figures in measured.items() if figures}
        y += 28
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{job}</text>')
        for name, seconds in times.items():
            y += 18
            length = round(420 * seconds / max(times.values()))
            color = "#d9531e" if name == "agd" else "#9aa5b1"
            parts.append(
                f'<text x="20" y="{y}">{name}</text>'
                f'<rect x="130" y="{y - 11}" width="{length}" height="13" fill="{color}"/>'
                f'<text x="{136 + length}" y="{y}">{seconds:.2f} s</text>'
            )
    frame = f'xmlns="http://www.w3.org/2000/svg" width="620" height="{y + 14}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["agdnet", "cats"], default="agdnet")
    parser.add_argument("--jobs", nargs="+", type=parse_job)
    parser.add_argument("--peers", nargs="+", choices=list(NAMES)[1:])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--program")
    args = parser.parse_args()
    cats = args.model == "cats"
    args.program = args.program or str(ROOT / "build/bin" / args.model)
    args.jobs = args.jobs or [parse_job(job) for job in (CATS_JOBS if cats else JOBS)]
    args.peers = args.peers or (CATS_PEERS if cats else list(NAMES)[2:])
    if cats and any((job.height, job.width) != (256, 256) for job in args.jobs):
        parser.error("the peers of cats take only 256x256")
    results = {job: compare(job, args) for job in args.jobs}
    text = table(results, ["agd", *args.peers])
    print(text)
    if args.device != "cpu":
        sys.exit(any(figures is None for measured in results.values() for figures in measured.values()))
    page = ROOT / "docs/performance.md"
    mark = "<!-- cats -->" if cats else "<!-- peers -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n{text}\n\n{method(args.runs, args.peers)}\n{mark}{after}")
    if not cats:
        (ROOT / "docs/performance.svg").write_text(chart(results))


if __name__ == "__main__":
    main()
