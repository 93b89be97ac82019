"""Rewrite the tables of docs/performance.md from results/."""

import json
from collections import defaultdict

from claims import measures as claims
from figures import HERE, RESULTS, SPEED
from markdown_tables import markdown, rewrite

PAGE = HERE.parent / "docs" / "performance.md"
SIZE = "Batch, simulations, actions"
PEERS = ["mctx", "LightZero", "LightZero's tree"]
LEADS = {"Lead": "structrl", "Lead, compiled": "compiled"}
# The first column's name, and each ratio that is added: the least of some columns, over another.
LAYOUTS = {
    "search": (SIZE, {name: (PEERS, ours) for name, ours in LEADS.items()}),
    "gumbel": (SIZE, {name: (["mctx"], ours) for name, ours in LEADS.items()}),
    "gpu-search": (SIZE, {"Lead": (["mctx"], "structrl")}),
    "update": ("Ours", {f"{x} / plain": ([x], "plain update") for x in ("min-op", "graph-op")}),
    "slots": ("Batch, tokens", {"Lead": (["slot-attention"], "structrl")}),
}


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def speed(name):
    table = json.loads((SPEED / f"{name}.json").read_text())
    first, ratios = LAYOUTS.get(name, ("", {}))
    cells = list(table["rows"].values())
    columns = [column for column in cells[0] if not column.endswith("first call")]
    rows = [
        [label]
        + [number(row[column]) if column in row else "" for column in columns]
        + [
            number(min(map(row.get, over)) / row[under]) + "×" if under in row else ""
            for over, under in ratios.values()
        ]
        for label, row in table["rows"].items()
    ]
    caption = f"On {table['machine']}."
    for column in (column for column in cells[0] if column not in columns):
        longest = max(row.get(column, 0) for row in cells) / 1000
        caption += f" The first call of “{column.partition(',')[0]}” took up to {longest:.1f} s."
    return markdown([first, *columns, *ratios], rows) + f"\n{caption}\n"


def records(name):
    return [json.loads(line) for line in (RESULTS / f"{name}.jsonl").read_text().splitlines()]


def learning():
    groups = defaultdict(list)
    for run in sorted(
        records("learning"), key=lambda x: (x["task"].lower(), x["agent"], x["seed"])
    ):
        groups[run["task"], run["agent"], run["options"]].append(run)
    rows = [
        [
            task,
            f"`{agent} {options}".strip() + "`",
            ", ".join(str(run["seed"]) for run in runs),
            ", ".join(number(run["mean_return"]) for run in runs),
            f"{max(run['seconds'] for run in runs) / 60:.1f}",
            f"{max(run['megabytes'] for run in runs) / 1000:.1f}",
        ]
        for (task, agent, options), runs in groups.items()
    ]
    return markdown(["Task", "Agent", "Seeds", "Test returns", "Minutes", "GB"], rows)


def races():
    runs = sorted(records("races"), key=lambda run: (run["task"], run["seed"]))
    rows = [
        [
            *(run["task"], str(run["seed"]), f"`{run['agent']}`", number(run["ours"]), run["peer"]),
            number(run["theirs"]) if run["theirs"] else f"over {number(run['limit'])}",
        ]
        for run in runs
    ]
    header = ["Task", "Seed", "Agent", "Seconds", "Peer", "Seconds"]
    machines = " or ".join(sorted({run["machine"] for run in runs}))
    return markdown(header, rows) + f"\nEach race was on one machine: {machines}.\n"


def bfloat16():
    measures = "mean return while training", "test return"
    both = {"float32": claims.runs("doorkey", "min-op"), "bfloat16": records("bfloat16")}
    rows = [
        [name] + [", ".join(map(number, sorted(map(claims.MEASURES[x], runs)))) for x in measures]
        for name, runs in both.items()
    ]
    return markdown(["Precision", *map(str.capitalize, measures)], rows)


def table(name):
    special = {"learning": learning, "races": races, "bfloat16": bfloat16}
    return special[name]() if name in special else speed(name)


if __name__ == "__main__":
    rewrite(PAGE, table)
