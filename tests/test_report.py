import csv
import json
import shutil
from base64 import b64decode
from pathlib import Path
from re import findall

import pytest
from toys import QUICK

import structrl
from structrl.cli import main
from structrl.config import files
from structrl.runs.directory import RunDirectory

NAME = '=1+1 <script>alert("$x^$")</script> 模型'


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    settings = QUICK | {"training.eval_episodes": 2}
    return structrl.train(
        "r2d2", "CartPole-v1", out=tmp_path_factory.mktemp("r"), overrides=settings
    )


def invent(template, agent, task, seed, test, returns=(0, 1), change=None, **settings):
    """A run with figures of our choosing."""
    run = RunDirectory(shutil.copytree(template, f"runs/{len(list(Path().glob('runs/*')))}"))
    recipe = files.read(run.recipe)
    recipe["names"] = {"agent": agent, "task": task}
    recipe["training"] |= {"seed": seed, **settings}
    run.recipe.write_text(files.dump(recipe), "utf-8")
    lines = [{"step": 10 * n, "return": value} for n, value in enumerate(returns, 1)]
    if change:
        lines[change // 10 - 1]["changes"] = [{"at": change}]
    run.metrics.write_text("".join(json.dumps(line) + "\n" for line in lines))
    scores = {"test": {"mean_return": test}, "train": {"mean_return": 1.0}}
    run.scores.write_text(json.dumps(scores | {"weights": run.describe_weights()}))
    return run


def table(name):
    with Path("exported", f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("structrl.analysis.reporting.MAX_GALLERIES", 0)


def test_the_tables_hold_what_the_runs_imply_and_names_stay_text(workdir, template, no_pictures):
    for seed, score in enumerate([0.0, 0.5, 0.75, 1.0]):
        invent(template, "a", "one", seed, score, [0, 1, 1, 1, 0, 0, 1, 1, 1], change=40)
        invent(template, "a", "two", seed, 40 * score - 10)
    for task in ("one", "two"):
        invent(template, NAME, task, 0, 0.5)
    page = structrl.report("runs", export="exported").read_text("utf-8")

    assert [row[:4] for row in table("scores")[:2]] == [
        ["one", f"'{NAME}", "1", "0.5"],
        ["one", "a", "4", "0.625"],
    ]
    assert table("scores")[0][4:] == ["", ""]
    assert table("aggregate")[1][:4] == ["a", "2", "4", "0.625"]
    assert table("improvement")[0][1:4] == ["a", "2", str((1.5 / 4 + 1 / 4) / 2)]
    assert [table("gap")[1][column] for column in (2, 5)] == ["1.0", "0.375"]
    assert table("recovery") == [["one", "a", "40", "4", "4", "30.0"]]
    assert "<script" not in page
    assert "too few seeds for an interval" in page
    figure = b64decode(findall(r"image/svg\+xml;base64,([^\"]+)", page)[0]).decode()
    assert all(text in figure for text in ("the task changes", "$x^$", "&lt;script"))
    assert Path("exported/01-curves-one.pdf").read_bytes().startswith(b"%PDF")


def test_runs_are_pooled_only_if_they_differ_by_their_seed(workdir, template, no_pictures):
    for seed, discount in [(0, 0.5), (1, 0.5), (1, 0.5), (0, 0.9)]:
        invent(template, "a", "one", seed, 1.0, discount=discount, log_every=seed + 1)
    invent(template, "unfinished", "one", 0, 1.0, steps=1000)
    invent(template, "damaged", "one", 0, 1.0).metrics.write_text("{\n")
    page = structrl.report("runs", "runs/0", export="exported").read_text("utf-8")
    assert [row[1:3] for row in table("scores")] == [
        ["a training.discount=0.5", "2"],
        ["a training.discount=0.9", "1"],
    ]
    assert all(note in page for note in ("has the seed of", "has not finished", "is damaged"))


@pytest.mark.parametrize(
    ("agent", "task", "pictures"),
    [
        ("partial-reasoning", "dynobs-pass", {"slots", "attention"}),
        ("graph-op", "MiniGrid-Empty-5x5-v0", {"predictions"}),
        ("min-op", "CartPole-v1", {"predictions"}),
    ],
)
def test_a_run_gets_the_pictures_that_it_has_blocks_for(workdir, capsys, agent, task, pictures):
    run = structrl.train(agent, task, overrides=QUICK | {"training.eval_episodes": 2})
    assert main(["report", str(run), "--export", "exported"]) == 0
    assert capsys.readouterr().out == f"{run / 'report.html'}\n"
    drawn = {path.stem.split("-")[1] for path in Path("exported").glob("0*")}
    assert drawn == {"curves", "playing", "latent", *pictures}
    assert float(table("scores")[0][3]) == structrl.evaluate(run, episodes=2).mean_return


def test_other_tasks_are_not_compared_and_an_aborted_run_gives_way(workdir, template, no_pictures):
    invent(template, "a", "one", 0, 0.0, returns=[0]).weights.unlink()
    invent(template, "a", "one", 0, 0.5)
    recipe = invent(template, "b", "one", 0, 1.0).recipe
    recipe.write_text(recipe.read_text().replace("levels: null", "levels: 3"))
    structrl.report("runs", export="exported")
    assert [row[:4] for row in table("scores")] == [
        ["one task.levels=3", "b", "1", "1.0"],
        ["one task.levels=None", "a", "1", "0.5"],
    ]
    assert not Path("exported/improvement.csv").exists()


def test_a_mistake_is_named_and_no_other_file_is_written_over(workdir, capsys, template):
    Path("mine.html").write_text("<p>Mine")
    assert main(["report", str(template), "--out", "mine.html"]) == 2
    assert main(["report", "nowhere"]) == 2
    assert "nowhere is not a run" in capsys.readouterr().err
    assert [path.read_text() for path in workdir.iterdir()] == ["<p>Mine"]
