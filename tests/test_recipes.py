import subprocess
import sys
from textwrap import dedent

import pytest
import torch
from toys import BELIEF_AGENTS, MINIGRID_TASKS, PLANNING_AGENTS, PROCGEN_TASKS, QUICK

import structrl
from structrl.catalog import PACKAGE_OF
from structrl.config import files
from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.errors import UserError


def resolve(agent="partial-reasoning", *layers, **overrides):
    recipe = compose(agent, "dynobs-pass", layers, overrides)
    experiment = build_experiment(recipe)
    build_learning(recipe, experiment)
    return experiment


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(dedent(text))
    return path


def test_the_recipes_are_all_there_and_short():
    assert set(files.built_in("agents")) == {
        *PLANNING_AGENTS,
        *BELIEF_AGENTS,
        "slots-r2d2",
        "partial-reasoning-graph",
        *("graph-op-published", "graph-op-random", "min-op-matched"),
    }
    assert set(files.built_in("tasks")) == {
        "dynobs-collect",
        "dynobs-pass",
        *MINIGRID_TASKS,
        *PROCGEN_TASKS,
    }
    for path in files.built_in("agents", "tasks", "observations").values():
        assert len(path.read_text().splitlines()) <= 40


@pytest.mark.parametrize("layers", [(), ("paper",)], ids=["compact", "paper"])
@pytest.mark.parametrize("agent", PLANNING_AGENTS)
def test_each_recipe_trains_and_loads(workdir, agent, layers):
    one_update = {"training.envs": 1, "training.batch_size": 2, "training.learning_starts": 7}
    settings = QUICK | one_update | {"training.steps": 15}
    run = structrl.train(agent, "dynobs-collect", *layers, overrides=settings)
    assert '"updates": 1,' in (run / "metrics.jsonl").read_text()
    fresh = build_experiment(compose(agent, "dynobs-collect", layers)).agent
    trained = structrl.load(run)
    assert not all(map(torch.equal, fresh.parameters(), trained.parameters()))


@pytest.mark.parametrize("agent", PLANNING_AGENTS)
def test_the_paper_layer_gives_the_published_settings(agent):
    resolved = resolve(agent, "paper").resolved
    published = {
        "n_step": 5,
        "target_every": 100,
        "bootstrap": "target",
        "learning_rate": 1e-4,
        "weight_decay": 1e-4,
        "max_gradient_norm": 10,
        "clip_rewards": True,
    }
    assert resolved["learner"]["init_args"].items() >= published.items()
    assert resolved["replay"]["init_args"] == {"capacity": 10**6, "alpha": 0.6, "beta": 0.4}
    published = {"batch_size": 256, "steps_per_update": 4, "discount": 0.99, "decay_to": 1}
    assert resolved["training"].items() >= published.items()
    assert resolved["agent"]["simulator"]["init_args"]["bins"] == 601
    if agent != "model-free":
        assert resolved["learner"]["init_args"]["unroll"] == 5
        published = {"simulations": 10, "noise_fraction": 0.25, "c1": 1.25, "max_depth": None}
        assert resolved["agent"]["search"]["init_args"].items() >= published.items()
    if agent.startswith("partial"):
        published = {"slots": 8, "iterations": 3, "sampled": True}
        assert resolved["agent"]["slots"]["init_args"].items() >= published.items()


def test_a_later_layer_wins_and_a_new_class_keeps_the_arguments_it_takes(workdir):
    write(workdir / "a.yaml", "agent: {filter: {init_args: {queries: 5, k: 2}}}")
    write(workdir / "b.yaml", "agent: {filter: {class_path: PISoftAttention}}")
    resolved = resolve("partial-reasoning-topk", "a.yaml", "b.yaml").resolved
    expected = {"class_path": "PISoftAttention", "init_args": {"queries": 5}}
    assert resolved["agent"]["filter"] == expected
    agent = resolve("partial-reasoning-topk", "a.yaml", **{"agent.filter.k": 4}).agent
    assert agent.perception.filter.k == 4


def test_null_removes_a_block():
    agent = resolve(**{"agent.filter": None, "agent.objectives.reconstruction": None}).agent
    assert agent.perception.filter is None
    assert not agent.objectives


def test_extends_finds_a_file_beside_its_child(workdir):
    write(workdir / "mine" / "base.yaml", "extends: muzero\ntraining: {steps: 1e3}")
    child = write(workdir / "mine" / "child.yaml", "extends: base.yaml")
    assert resolve(child).settings.steps == 1000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_reads_the_same_however_it_was_saved(workdir, encoding):
    text = "# γ\r\nextends: muzero\r\ntraining:\r\n  steps: 1_000\r\n  discount: 9e-1\r\n"
    (workdir / "é.yaml").write_bytes(text.encode(encoding))
    settings = resolve("é.yaml", write(workdir / "empty.yaml", "")).settings
    assert (settings.steps, settings.discount) == (1000, 0.9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "agent: {filter: {class_path: TopKSemiHard, init_args: {topk: 3}}}",
            "my.yaml: agent.filter: TopKSemiHard has no argument 'topk'. Did you mean 'k'?",
        ),
        ("agnet: {}", "my.yaml: unknown key 'agnet'. Did you mean 'agent'?"),
        ("agent: {filtre: null}", "my.yaml: agent: unknown key 'filtre'. Did you mean 'filter'?"),
        (
            "agent: {filter: TopKSemihard}",
            "my.yaml: agent.filter: unknown block 'TopKSemihard'. Did",
        ),
        ("agent: {filter: {classpath: PassThrough}}", "Did you mean 'class_path'?"),
        ("agent: {filter: {class_path: nowhere.Filter}}", "cannot import nowhere"),
        ("agent: {filter: {class_path: pathlib.Path}}", "Path is no Filter"),
        ("agent: {filter: {dim: 3}}", "my.yaml: agent.filter: dim follows from the rest"),
        ("agent: {filter: {queries: 0}}", "my.yaml: agent.filter: queries must be"),
        ("agent: {filter: {queries: 2.5}}", "my.yaml: agent.filter: queries must be int, not 2.5"),
        ("agent: {filter: [1]}", "my.yaml: agent.filter: expected a block"),
        ("agent: {encoder: null}", "my.yaml: agent.encoder: expected a block"),
        ("agent: {filter: SlotAttention}", "SlotAttention does not fit SlotAttention"),
        ("agent: {simulator: ActionValues}", "MCTS does not fit ActionValues"),
        ("agent: {objectives: {reconstruction: {decoder: {patch: 0}}}}", "decoder: patch must"),
        ("agent: {objectives: {reconstructon: null}}", "Did you mean 'reconstruction'?"),
        ("agent: {objectives: {reconstructon: {weight: 1}}}", "Did you mean 'reconstruction'?"),
        ("agent: {objectives: {values: ReconstructionObjective}}", "allows no module that name"),
        ("agent: {objectives: {mine: toys.PerRow}}", "must give a scalar"),
        ("agent: {objectives: {mine: {class_path: toys.Ahead, frames: 2}}}", "Ahead does not fit"),
        ("agent: {filter: {class_path: toys.Picky}}", "agent.filter: Picky cannot be built: odd"),
        ("learner: {unroll: 0}", "the dynamics would never be trained"),
        ("task: {kwargs: {levels: 2}}", "set task.levels"),
        ("training: {stpes: 5}", "my.yaml: training: unknown key 'stpes'. Did you mean 'steps'?"),
        ("training: {steps: many}", "my.yaml: training: steps must be int, not 'many'"),
        ("training: {steps: null}", "steps must be int, not None"),
        ("training: {device: toaster}", "my.yaml: training: device 'toaster' cannot be used"),
        ("learner: {learning_rate: .nan}", "my.yaml: learner: learning_rate must be finite"),
        ("task: {levels: 0}", "Pass-v0: levels must be between"),
        ("task: {id: Pendulum-v1, levels: null}", "continuous actions are not supported"),
        ("training: {steps: 1, steps: 2}", "'steps' is repeated"),
        ("training:\n\tsteps: 1", "my.yaml"),
        ("- 1", "a recipe is a mapping"),
        ("extends: my.yaml", "extends goes in a circle: my.yaml → my.yaml"),
        ("extends: muzreo", "my.yaml: extends: unknown recipe 'muzreo'. Did you mean 'muzero'?"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(workdir, text, message):
    write(workdir / "my.yaml", text)
    with pytest.raises(UserError) as caught:
        resolve("partial-reasoning", "my.yaml")
    assert message in str(caught.value)


def test_every_public_name_is_in_its_package_and_at_the_top():
    for name, package in PACKAGE_OF.items():
        assert getattr(structrl, name) is getattr(sys.modules[f"structrl.{package}"], name)
    for package in set(PACKAGE_OF.values()) - {"analysis"}:
        assert set(sys.modules[f"structrl.{package}"].__all__) - {
            "Agent",
            "Learner",
            "Forest",
            "Sample",
            "Step",
        } <= {*PACKAGE_OF}


def test_listing_imports_no_torch():
    script = "import sys, structrl.cli as c; c.main(['list']); sys.exit('torch' in sys.modules)"
    listing = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert all(
        name.encode() in listing.stdout for name in [*PLANNING_AGENTS, "dynobs-pass", "paper"]
    )


def test_a_block_named_by_its_class_alone_takes_arguments_later():
    agent = resolve("muzero", **{"agent.filter": "TopKSemiHard", "agent.filter.k": 2}).agent
    assert agent.perception.filter.k == 2


def test_the_paper_layer_with_nothing_to_switch_on_is_refused(workdir):
    with pytest.raises(UserError, match="none of these recipes"):
        compose(write(workdir / "my.yaml", "training: {steps: 5}"), "dynobs-pass", ["paper"])


ANNOTATED = """
from typing import TYPE_CHECKING, Literal
from structrl import MeanPool

if TYPE_CHECKING:
    from numbers import Real

type Side = Literal["left", "right"]
type Pair[T] = tuple[T, T]
type Nest = int | list[Nest]
type Count = int | Real

class Pool(MeanPool):
    def __init__(
        self, side: Side | None, scale: Real | None, size: Pair[int], nest: Nest, count: Count = 1
    ):
        super().__init__()
        self.given = side, scale, size, nest
"""


@pytest.mark.parametrize("first_line", ["", "from __future__ import annotations"])
def test_annotations_may_be_aliases_or_name_what_is_never_imported(workdir, first_line):
    module = write(workdir / f"annotated{len(first_line)}.py", first_line + ANNOTATED).stem

    def given(side):
        arguments = {"side": side, "scale": 2, "size": [3, 4], "nest": [1, [2]]}
        block = {"class_path": f"{module}.Pool", "init_args": arguments}
        return resolve("muzero", **{"agent.filter": block}).agent.perception.filter.given

    assert given("left") == ("left", 2, (3, 4), [1, [2]])
    with pytest.raises(UserError, match=r"side must be .*'left', 'right'"):
        given("up")
