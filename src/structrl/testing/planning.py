"""Simulators and searches."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from hypothesis import strategies as st
from torch import Tensor

from structrl.protocols import State
from structrl.states import tensors
from structrl.testing import strategies
from structrl.testing.common import OF_A_NETWORK, OF_ANY_BLOCK, ROWS_INDEPENDENT, SHAPES
from structrl.testing.compare import require, require_same, require_shares
from structrl.testing.strategies import Table
from structrl.testing.subject import Property, Subject, Tensors, Trial, ranked


class Simulator(Subject):
    def __init__(
        self,
        make: Callable[[int], Any],
        size: int = 4,
        state: Callable[[Tensor], State] | None = None,
    ) -> None:
        super().__init__(make)
        self.size, self.state = size, state

    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        percepts = strategies.observations((self.size, dim), least=least).map(lambda x: 4 * x - 2)
        return st.fixed_dictionaries({"percept": percepts})

    def root(self, block: Any, percept: Tensor) -> tuple[State, Tensor]:
        """A state, and its likeliest action, which is sure to be legal."""
        represent = self.state or getattr(block, "represent", lambda percept: percept[:, 0].clone())
        state = represent(percept)
        return state, block.predict(state).logits.argmax(dim=-1)

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        state, action = self.root(block, inputs["percept"])
        prediction, transition = block.predict(state), block.step(state, action)
        following = {f"state[{i}]": part for i, part in enumerate(tensors(transition.state))}
        step = {"reward": transition.reward, "discount": transition.discount}
        return {"logits": prediction.logits, "value": prediction.value, **following, **step}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        batch = len(inputs["percept"])
        logits = batch, ranked(outputs, "logits", "B,A")[1]
        return {"logits": logits, **dict.fromkeys(["value", "reward", "discount"], (batch,))}


def state_kept(trial: Trial) -> None:
    assert isinstance(trial.subject, Simulator)
    state, action = trial.subject.root(trial.block, trial.inputs["percept"])
    before = [part.clone() for part in (*tensors(state), action)]
    following = trial.block.step(state, action).state
    require(
        all(map(torch.equal, before, (*tensors(state), action))), "step changed its input in place"
    )
    old, new = ([(list(x.shape), x.dtype) for x in tensors(each)] for each in (state, following))
    require(old == new, f"step turned a state of {old} into one of {new}")


def discount_in_range(trial: Trial) -> None:
    require(trial()["discount"].abs() <= 1, "discount must be between -1 and 1")


class Search(Subject):
    widths = st.integers(1, 24)
    """A search is built with a number of simulations."""
    table = Table.random(torch.Generator().manual_seed(0))

    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        def roots(rows: int, generator: torch.Generator) -> Tensors:
            legal = torch.rand(rows, self.table.logits.shape[1], generator=generator) < 0.7
            legal[:, 0] = True
            state = torch.randint(len(self.table.value), (rows,), generator=generator)
            return {"state": state, "legal": legal}

        return st.builds(roots, st.integers(least, 9), strategies.generators)

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        return _plan(block, self.table, inputs)

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        rows, actions = inputs["legal"].shape
        return {
            "action": (rows,),
            "value": (rows,),
            "policy": (rows, actions),
            "visits": (rows, actions),
        }


def visits_and_policy_add_up(trial: Trial) -> None:
    simulations = getattr(trial.block, "simulations", trial.dim)
    for explore in False, True:
        plan = _plan(trial.block, Search.table, trial.inputs, explore)
        require(plan["visits"].sum(dim=1) == simulations, f"visits must sum to {simulations}")
        require_shares("policy", plan["policy"], 1, "the actions")


def legal_actions_only(trial: Trial) -> None:
    allowed = trial.inputs["legal"] & (Search.table.logits[trial.inputs["state"]] > -torch.inf)
    for explore in False, True:
        plan = _plan(trial.block, Search.table, trial.inputs, explore)
        require(allowed.gather(1, plan["action"][:, None]), "an illegal action was chosen")
        for name in "visits", "policy":
            require(plan[name][~allowed] == 0, f"{name} must be 0 for an illegal action")


def generator_decides(trial: Trial) -> None:
    def explored(global_seed: int) -> Tensors:
        torch.manual_seed(global_seed)
        return _plan(trial.block, Search.table, trial.inputs, explore=True)

    require_same(lambda: explored(1), lambda: explored(2), "only torch's own generator does")


def nothing_beyond_the_end(trial: Trial) -> None:
    table, end = Search.table, len(Search.table.value)
    ending = table._replace(next=table.next.where(table.discount != 0, end))
    calm, wild = (Table._make(torch.cat([x, x[:1]]) for x in ending) for _ in range(2))
    wild.value[end], wild.reward[end] = 100, 100
    require_same(
        lambda: _plan(trial.block, calm, trial.inputs),
        lambda: _plan(trial.block, wild, trial.inputs),
        "what follows a discount of 0 does",
    )


def opponents_oppose(trial: Trial) -> None:
    search = trial.subject.build(30)
    if getattr(search, "simulations", 30) > 1:
        table = Table.blank(3, 2)
        table.next[0], table.discount[0], table.discount[1:] = torch.tensor([1, 2]), -1, 0
        table.value[1], table.reward[1] = 1, 1
        action = search(table, torch.tensor([0]), explore=False).action
        require(action == 1, "it took a move that lets the opponent win, where the other draws")


def _plan(search: Any, table: Table, inputs: Tensors, explore: bool = False) -> Tensors:
    generator = torch.Generator().manual_seed(0)
    plan = search(table, inputs["state"], generator, legal=inputs["legal"], explore=explore)
    return dict(plan._asdict())


SIMULATOR = [
    SHAPES,
    Property(state_kept),
    Property(discount_in_range),
    ROWS_INDEPENDENT,
    *OF_A_NETWORK,
]
SEARCH = [
    SHAPES,
    *map(Property, (visits_and_policy_add_up, legal_actions_only, generator_decides)),
    Property(nothing_beyond_the_end),
    Property(opponents_oppose, examples=1),
    ROWS_INDEPENDENT,
    *OF_ANY_BLOCK,
]
