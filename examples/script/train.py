"""Fits a line by gradient descent, to inputs that are far from centred."""

import argparse
import json
import random
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--momentum", type=float, default=0.0)
parser.add_argument("--out", type=Path, default=Path())
options = parser.parse_args()

rng = random.Random(options.seed)
points = [(x := rng.gauss(3, 1), 2 * x - 4 + rng.gauss(0, 0.1)) for _ in range(400)]
training, test = points[:200], points[200:]

slope = offset = slope_speed = offset_speed = 0.0
for _ in range(100):
    errors = [(slope * x + offset - y, x) for x, y in training]
    slope_speed = options.momentum * slope_speed + sum(e * x for e, x in errors) / len(errors)
    offset_speed = options.momentum * offset_speed + sum(e for e, _ in errors) / len(errors)
    slope, offset = slope - 0.05 * slope_speed, offset - 0.05 * offset_speed

loss = sum((slope * x + offset - y) ** 2 for x, y in test) / len(test)
(options.out / "metrics.json").write_text(json.dumps({"loss": loss}))
