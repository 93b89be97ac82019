"""From the sweeps `claims-*` to docs/results.md, by way of the records in results/claims."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "results" / "claims"
