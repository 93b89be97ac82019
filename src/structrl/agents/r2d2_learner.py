from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor

from structrl.agents.batches import Windows, masked_mean, shaped_reward, span, split_burn_in
from structrl.agents.belief import BeliefAgent
from structrl.agents.learner import Learner, with_total
from structrl.agents.tabulated import Tabulated, can_tabulate, look_up, tabulate
from structrl.errors import (
    UserError,
    require_at_least,
    require_fraction,
    require_positive,
    suggestion,
)
from structrl.protocols import Batch, History, State, Trace
from structrl.returns import n_step_return

type Follow = Callable[[History, State | None], tuple[Trace, State]]

VALUE = "value"


class R2D2Learner(Learner):
    """Double Q-learning on sequences, along with the agent's objectives.

    From Kapturowski et al., Recurrent Experience Replay in Distributed Reinforcement Learning.

    Args:
        agent: Updated in place. Move it to its device first.
        discount: γ.
        length: Steps of each window to learn from.
        burn_in: Steps before those, which only refresh the stored memory. A window that opens its
            episode has nothing to refresh, and is learned from its first step.
        n_step: Rewards in a target, before it bootstraps.
        target_rate: How far the target network moves toward the agent at each update.
        action_gap: Lower each action's target by this share of what it loses to the best action
            (Bellemare et al., Increasing the Action Gap). The best policy stays the same.
        second_phase: Losses that take a step of their own, after the others have taken theirs:
            `"value"`, or objectives by name.
        detach_values: Keep the value loss from training anything but the Q-network.
        weight: The value loss's.
        ramp_updates: Updates over which that weight grows, as in `MuZeroLearner`.
        learning_rate: Adam's.
        beta2: The decay of Adam's mean squared gradient.
        weight_decay: AdamW's.
        max_gradient_norm: Larger gradients are scaled down to this.
        bfloat16: Compute the networks in it, where that is faster. Weights stay float32.

    Examples:
        >>> perception = Perception(MLPEncoder(shape=(4,), dim=16))
        >>> agent = BeliefAgent(perception, BeliefLSTM(16 + 2 + 1), QNetwork(128, 2), actions=2)
        >>> learner = R2D2Learner(agent)
        >>> ones = torch.ones(8, learner.window)
        >>> batch = Batch(torch.randn(8, learner.frames, 4), ones, ones, 0 * ones, mask=ones)
        >>> sorted(learner.update(batch))
        ['error', 'loss', 'value_loss']
    """

    agent: BeliefAgent
    target: BeliefAgent

    def __init__(
        self,
        agent: BeliefAgent,
        discount: float = 0.99,
        length: int = 10,
        burn_in: int = 5,
        n_step: int = 5,
        target_rate: float = 0.005,
        action_gap: float = 0.0,
        second_phase: tuple[str, ...] = (),
        detach_values: bool = False,
        weight: float = 1.0,
        ramp_updates: int = 0,
        learning_rate: float = 1e-3,
        beta2: float = 0.999,
        weight_decay: float = 0.0,
        max_gradient_norm: float = 10.0,
        bfloat16: bool = False,
    ) -> None:
        if not isinstance(agent, BeliefAgent):
            raise UserError("R2D2Learner needs an agent with a belief. Try MuZeroLearner")
        super().__init__(
            agent,
            weight,
            ramp_updates,
            learning_rate,
            beta2,
            weight_decay,
            True,
            max_gradient_norm,
            bfloat16,
        )
        require_fraction(discount=discount, target_rate=target_rate, action_gap=action_gap)
        require_positive(target_rate=target_rate)
        require_at_least(1, n_step=n_step)
        require_at_least(self.length, length=length)
        require_at_least(0, burn_in=burn_in)
        losses = {VALUE, *agent.objectives}
        if unknown := sorted(set(second_phase) - losses):
            hint = suggestion(unknown[0], losses)
            raise UserError(f"second_phase names {unknown[0]!r}, which is no loss here. {hint}")
        self.phases = [phase for phase in (losses - set(second_phase), set(second_phase)) if phase]
        # Moving a copy, even to where it is, packs an LSTM's weights as cuDNN wants them.
        self.target = deepcopy(agent).to(agent.device).eval()
        self._followers = _floats(self.target), _floats(agent)
        self.discount = discount
        self.length = length
        self.burn_in = burn_in
        self.n_step = n_step
        self.target_rate = target_rate
        self.action_gap = action_gap
        self.detach_values = detach_values

    @property
    def window(self) -> int:
        return self.burn_in + self.length - 1 + max(self.n_step, self._objective_frames - 1)

    def _learn(self, batch: Batch) -> dict[str, Tensor]:
        table, prepare = None, self.agent.perception.prepare
        if not self._halves and can_tabulate(self.agent, batch.observation):
            table, number = tabulate(batch.observation)
            batch = batch._replace(observation=number)
        windows = split_burn_in(batch, self.burn_in, self.frames)
        seen = windows.history.observation
        observation = prepare(seen) if table is None else look_up(prepare(table[None])[0], seen)
        steps: dict[str, Tensor] = {}
        logs: dict[str, Tensor] = {}

        def follower(agent: BeliefAgent) -> Follow:
            return agent if table is None else Tabulated(agent, table)

        for phase in self.phases:
            with self._precision():
                follow = follower(self.agent)
                if phase is self.phases[0]:
                    memory = _burn_in(follow, windows)
                trace, carried = follow(span(windows.history, 0, self.length), memory)
                trace = trace._replace(observation=observation)
                terms, logged = self._objectives(phase, trace, windows.batch)
                if VALUE in phase:
                    with torch.no_grad():
                        ahead = follow(span(windows.history, self.length, None), carried)[0].latent
                        lagged = _follow_all(follower(self.target), windows)
                    fit = self._fit(windows.batch, trace.latent, ahead, lagged)
                    terms["value_loss"], logs["error"] = fit
            steps |= self._descend(terms)
            logs |= logged
        with torch.no_grad():
            torch._foreach_lerp_(*self._followers, self.target_rate)
        return with_total(steps) | logs

    def _fit(
        self, batch: Batch, latent: Tensor, ahead: Tensor, lagged: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The Q-values' mean squared error, and each window's largest error.

        `ahead` is the agent's latents after those that it learns from, and `lagged` the target's.
        """
        learned = slice(self.length)
        q = self.agent.values(latent.detach() if self.detach_values else latent)
        target = self._target(batch, q, ahead, lagged)[:, learned]
        error = (_pick(q, batch.action[:, learned]) - target).where(batch.mask[:, learned], 0)
        loss = masked_mean(self._weighted(error.square(), batch), batch.mask[:, learned])
        return loss, error.detach().abs().amax(dim=1)

    @torch.no_grad()
    def _target(self, batch: Batch, q: Tensor, ahead: Tensor, lagged: Tensor) -> Tensor:
        """Bootstrap from the target network's value of the agent's own best action."""
        ahead, lagged = self.agent.values(ahead), self.target.values(lagged)
        value_t = _pick(lagged, _legal(torch.cat([q, ahead], dim=1), batch).argmax(dim=-1))[:, 1:]
        # A time limit is not the end of the task, so a truncated step still bootstraps.
        discount_t = self.discount * ~batch.terminated
        target = n_step_return(shaped_reward(batch), discount_t, value_t, self.n_step, batch.mask)
        regret = _legal(lagged, batch)[:, :-1].amax(dim=-1) - _pick(lagged[:, :-1], batch.action)
        return target - self.action_gap * regret


def _floats(agent: BeliefAgent) -> list[Tensor]:
    """What a target network follows: the weights, and batch norms' statistics too."""
    return [x for x in (*agent.parameters(), *agent.buffers()) if x.is_floating_point()]


@torch.no_grad()
def _burn_in(follow: Follow, windows: Windows) -> State | None:
    if windows.prefix.first.shape[1] == 0:
        return windows.memory
    return follow(windows.prefix, windows.memory)[1]


def _follow_all(follow: Follow, windows: Windows) -> Tensor:
    return follow(windows.history, _burn_in(follow, windows))[0].latent


def _legal(q: Tensor, batch: Batch) -> Tensor:
    """No illegal action is ever tried, so nothing holds its value down."""
    return q if batch.legal is None else q.where(batch.legal, -torch.inf)


def _pick(q: Tensor, action: Tensor) -> Tensor:
    return q.gather(-1, action[..., None])[..., 0]
