"""Recipes as people save them, and as strangers might."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from torch import nn
from toys import QUICK

import structrl
from structrl.config import files
from structrl.config.layers import compose
from structrl.errors import UserError

CLEAN = "extends: muzero\n# Größe\ntraining:\n  steps: 1000000\n"


def composed(content, name="my.yaml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return compose(name, "dynobs-pass").data | {"names": None}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN + "agent:\n  # filter: PassThrough\nlearner:\n",
    ],
)
def test_a_file_as_it_is_really_saved_reads_like_a_clean_one(workdir, content):
    assert composed(content, "résumé 配方.yaml") == composed(CLEAN)


def test_an_empty_layer_changes_nothing_and_a_path_may_hold_any_letters(workdir):
    Path("leer ä.yaml").write_text("# Nothing yet.\n")
    plain = structrl.train("muzero", "CartPole-v1", overrides=QUICK)
    run = structrl.train("muzero", "CartPole-v1", "leer ä.yaml", out="größe/运行", overrides=QUICK)
    assert (run / "agent.safetensors").read_bytes() == (plain / "agent.safetensors").read_bytes()
    assert structrl.evaluate(structrl.resume(run, steps=80), episodes=1).episodes == 1


def test_a_key_that_is_a_number_stays_one(workdir):
    settings = QUICK | {"task.kwargs": {"table": {0: np.float32(5)}}}
    assert (
        structrl.evaluate(structrl.train("r2d2", "Secret-v0", overrides=settings), episodes=1)[1]
        == 5
    )
    with pytest.raises(UserError, match=r"task\.kwargs\.table: a recipe holds only data"):
        structrl.train("r2d2", "Secret-v0", overrides={"task.kwargs.table": print})


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("training:\n\tsteps: 1", "my.yaml, line 2: a tab stands for spaces"),
        ("training: {}\ntraining: {}", "my.yaml, line 2: 'training' is repeated"),
        (CLEAN.encode("cp1252"), "my.yaml: it is not text in UTF-8"),
        ("#" * 100_001, "my.yaml: it is larger than 100,000 bytes"),
        ("a: " + "[" * 5000, "nests deeper than 20 levels"),
        (BOMB, "holds more than 20,000 values"),
        ("a: &a [*a]", "an alias stands inside what it names"),
        ("a: !!python/name:os.system x", "could not determine a constructor"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_what_cannot_be_read_is_refused_with_its_file_and_cause(workdir, content, message):
    with pytest.raises(UserError, match=message):
        composed(content)


class Open(structrl.MeanPool):
    """Has every kind of argument through which a parser might import or call something."""

    def __init__(
        self,
        dim: int,
        anything: Any = None,
        options: dict[str, Any] | None = None,
        function: Callable[..., Any] | None = None,
        cls: type[nn.Module] | None = None,
        module: nn.Module | None = None,
        thing: object = None,
        many: list[nn.Module] | None = None,
    ):
        super().__init__()
        self.given = anything, options, function, cls, module


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    block = {"class_path": f"{__name__}.Open", "cls": "torch.nn.GELU", "module": "torch.nn.Tanh"}
    settings = QUICK | {"agent.filter": block}
    return structrl.train(
        "r2d2", "CartPole-v1", out=tmp_path_factory.mktemp("r"), overrides=settings
    )


def test_torchs_modules_need_no_allowance(run):
    *_, cls, module = structrl.load(run, allow=[__name__]).perception.filter.given
    assert (cls, type(module)) == (nn.GELU, nn.Tanh)


TRAP = {"class_path": "logging.FileHandler", "init_args": {"filename": "sprung"}}


@pytest.mark.parametrize("value", ["this.s", {"class_path": "this.X"}, TRAP, [TRAP], {"x": TRAP}])
@pytest.mark.parametrize(
    "name", ["anything", "options", "function", "cls", "module", "thing", "many", "kwargs", "block"]
)
def test_a_runs_arguments_import_nothing_and_call_nothing(workdir, run, name, value):
    path = shutil.copytree(run, workdir / "run") / "recipe.yaml"
    recipe = files.read(path)
    if name == "kwargs":
        recipe["task"]["kwargs"] = {"sutton_barto_reward": value}
    elif name == "block":
        recipe["agent"]["filter"] = value
    else:
        recipe["agent"]["filter"]["init_args"][name] = value
    path.write_text(files.dump(recipe))
    try:
        structrl.load("run", allow=[__name__, "logging"])
    except UserError:
        assert name not in ("anything", "kwargs")
    assert "this" not in sys.modules
    assert not Path("sprung").exists()
