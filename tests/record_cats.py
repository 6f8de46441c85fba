"""Records what the PyTorch definition of CATs computes, for tests/semantic/reference_test.cpp.

Run it from the project's root: PYTHONPATH=bench/peers python tests/record_cats.py
"""

import numpy as np
import torch
import torchvision
from PIL import Image
from record_reference import fingerprints, pattern, weight
from safetensors.torch import save_file

import cats

SWITCHES = ("appearance", "multi_level", "swap", "residual")
VARIANTS = {"paper": {}, "deep": {"depth": 2}, "none": dict.fromkeys(SWITCHES, False)}
VARIANTS |= {f"no_{switch}": {switch: False} for switch in SWITCHES}


def patterned(model):
    state = {name: weight(name, t.shape) for name, t in model.state_dict().items() if t.dim() > 0}
    model.double().load_state_dict(state, strict=False)
    return model


def images(count, side):
    return [2 * pattern(name, (count, side, side, 3)).permute(0, 3, 1, 2) for name in ("target", "source")]


def record_keypoints():
    target, source = (128 + 140 * pattern(name, (30, 2)) for name in ("target points", "source points"))
    carried = cats.transfer_keypoints(3 * pattern("flow", (2, 16, 16)), target)
    return {"truth": cats.flow_from_keypoints(target, source), "carried": carried}


def record_resizing():
    levels = (127.5 + 127.5 * pattern("image", (23, 9, 3))).round().numpy().astype(np.uint8)
    across = Image.fromarray(levels).resize((14, 23), Image.BILINEAR)  # Pillow 13 would go down first here.
    return {"resized": torch.tensor(np.array(across.resize((14, 6), Image.BILINEAR))).double()}


def record_small(options):
    """On a grid of 4 x 4 cells, which plain loops can do in double."""
    cats.GRID, cats.CELLS, cats.APPEARANCE_CHANNELS, cats.HEAD_CHANNELS = 4, 16, 8, 4
    model = patterned(cats.CATs("resnet50", (0, 2, 4), **options))
    flow = model.eval()(*images(2, 20))
    truth = pattern("truth", (2, 2, 4, 4)) * (pattern("known", (2, 1, 4, 4)) > 0)
    loss = cats.loss(model.train()(*images(2, 20)), truth)
    loss.backward()

    def used(named):
        unused = ("layer2.1", "layer2.2", "layer2.3", "layer3", "layer4", ".fc.", "decoder.norm.", "num_batches")
        return {name: t for name, t in named if not any(part in name for part in unused)}

    gradients = ((name, 0 * p if p.grad is None else p.grad) for name, p in model.named_parameters())
    statistics = fingerprints(used(model.named_buffers()))
    return {"flow": flow, "loss": loss, "gradients": fingerprints(used(gradients)), "statistics": statistics}


if __name__ == "__main__":
    parts = {"points": record_keypoints(), "pillow": record_resizing()}
    parts["full"] = {"flow": patterned(cats.CATs()).eval()(*images(1, 256))}
    for depth in (18, 50):
        logits = patterned(torchvision.models.get_model(f"resnet{depth}")).eval()(images(1, 70)[0])
        parts[f"resnet{depth}"] = {"logits": logits[:, :100]}
    parts |= {variant: record_small(options) for variant, options in VARIANTS.items()}
    recording = {f"{part}.{name}": t.detach().contiguous() for part, each in parts.items() for name, t in each.items()}
    save_file(recording, "tests/data/cats.safetensors")
