from dataclasses import dataclass
from math import cos, exp, pi

from structrl.errors import UserError, require_at_least, require_fraction, require_positive


@dataclass
class Settings:
    """A recipe's `training` section. Every count of steps is summed over the environments.

    A schedule's length left at `None` is fixed here, as a share of `steps`.

    Args:
        steps: The length of the run.
        seed: Seeds the weights, the training levels and every random draw.
        device: Where the networks run.
        threads: Torch's CPU threads. `None` leaves them as they are.
        discount: γ, for the learner and the simulator alike.
        envs: Environments that step together.
        batch_size: Windows in each update.
        steps_per_update: Environment steps for each update.
        learning_starts: Steps before the first update. By default 1%, and at most 5,000.
        warmup_steps: Steps over which the learning rate then rises from 0. By default 2%.
        decay_steps: The step by which it has fallen, along a cosine. By default the last.
        decay_to: The share of the learning rate that is left by then.
        epsilon_start: The chance of a random action, at first.
        epsilon_end: What that chance tends to.
        epsilon_steps: The time constant of its exponential decay. By default 5%.
        bonus_steps: The step by which an exploration bonus has faded to 0. By default 70%.
        log_every: Steps between lines of metrics.
        checkpoint_every: Steps between checkpoints.
        eval_every: Steps between evaluations on the test levels. `None` is never.
        eval_episodes: Episodes in each of those, and in a report's final scores.
        tensorboard: Log the metrics for TensorBoard too.
    """

    steps: int = 100_000
    seed: int = 0
    device: str = "cpu"
    threads: int | None = None
    discount: float = 0.99
    envs: int = 16
    batch_size: int = 64
    steps_per_update: float = 16.0
    learning_starts: int | None = None
    warmup_steps: int | None = None
    decay_steps: int | None = None
    decay_to: float = 0.05
    epsilon_start: float = 0.0
    epsilon_end: float = 0.0
    epsilon_steps: int | None = None
    bonus_steps: int | None = None
    log_every: int = 10_000
    checkpoint_every: int = 100_000
    eval_every: int | None = None
    eval_episodes: int = 100
    tensorboard: bool = False

    def __post_init__(self) -> None:
        defaults = {
            "learning_starts": min(self.steps // 100, 5_000),
            "warmup_steps": self.steps // 50,
            "decay_steps": self.steps,
            "epsilon_steps": self.steps // 20,
            "bonus_steps": self.steps * 7 // 10,
        }
        self._require(1, "steps", "envs", "threads")
        self._require(1, "log_every", "checkpoint_every", "eval_every", "eval_episodes")
        self._require(0, "seed", *defaults)
        if self.seed >= 2**63:
            raise UserError(f"seed must be below 2**63, not {self.seed}")
        # A batch norm cannot train on one row.
        self._require(2, "batch_size")
        require_positive(steps_per_update=self.steps_per_update)
        require_fraction(discount=self.discount)
        require_fraction(
            decay_to=self.decay_to, epsilon_start=self.epsilon_start, epsilon_end=self.epsilon_end
        )
        for name, default in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, default)

    def updates_due(self, step: int) -> int:
        """How many updates should have been taken by `step`."""
        return int(self._learning_for(step) / self.steps_per_update)

    def learning_rate_factor(self, step: int) -> float:
        warmth = min(self._learning_for(step) / (self.warmup_steps or 1), 1)
        decay = (1 + cos(pi * min(step / (self.decay_steps or 1), 1))) / 2
        return warmth * (self.decay_to + (1 - self.decay_to) * decay)

    def epsilon(self, step: int) -> float:
        remaining = exp(-step / (self.epsilon_steps or 1))
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * remaining

    def bonus_factor(self, step: int) -> float:
        return max(1 - step / (self.bonus_steps or 1), 0)

    def _learning_for(self, step: int) -> int:
        return max(step - (self.learning_starts or 0), 0)

    def _require(self, least: int, *names: str) -> None:
        values = {name: getattr(self, name) for name in names}
        require_at_least(least, **{name: x for name, x in values.items() if x is not None})
