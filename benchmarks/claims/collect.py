"""Keep a compact record of each finished run under some folders, unless it has one.

PYTHONPATH=benchmarks python -m claims.collect COMMIT FOLDER ...
"""

import json
import sys
from pathlib import Path

import torch

from claims import RECORDS
from claims.probes import probe
from structrl.runs.directory import RunDirectory
from structrl.runs.scores import stored_scores

CURVE = "step", "return", "changes"


def collect(run, commit):
    recipe, scores = run.read_recipe(), stored_scores(run)
    names, seed = recipe["names"], recipe["training"]["seed"]
    path = RECORDS / names["task"] / f"{names['agent']}-{seed}.json"
    if path.exists() or not scores or scores["weights"]["step"] < recipe["training"]["steps"]:
        return
    lines = [{key: line[key] for key in CURVE if key in line} for line in run.read_metrics()]
    found = {"scores": scores, "curve": lines, **probe(run)}
    rounded = json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.4g}"))
    parts = {"commit": commit, "recipe": recipe} | rounded
    body = (f'"{key}": {json.dumps(part, separators=(",", ":"))}' for key, part in parts.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(body) + "\n}\n")
    print(path)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for folder in sys.argv[2:]:
        for recipe in sorted(Path(folder).rglob("recipe.yaml")):
            collect(RunDirectory(recipe.parent), sys.argv[1])
