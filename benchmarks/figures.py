"""Where the benchmarks keep their figures."""

import json
from pathlib import Path

import torch
from cpuinfo import get_cpu_info

from structrl.devices import has_bfloat16

HERE = Path(__file__).parent
RESULTS = HERE.parent / "results"
SPEED = RESULTS / "speed"
LIGHTZERO_PYTHON = HERE.parent / ".venv-lightzero" / "bin" / "python"


def processor():
    cpu = get_cpu_info()
    vectors = "AVX-512" if "avx512f" in cpu["flags"] else "no AVX-512"
    halves = "fast bfloat16" if has_bfloat16(torch.device("cpu")) else "no fast bfloat16"
    return f"{cpu['brand_raw']} ({vectors}, {halves})"


def save(table, machine, rows):
    SPEED.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"machine": machine, "rows": rows}, indent=1, ensure_ascii=False)
    (SPEED / f"{table}.json").write_text(text + "\n")
