import torch

from structrl.testing.strategies import Table


class StrictTable(Table):
    """Refuses an illegal action, and so waits for the device."""

    def step(self, state, action):
        assert (self.logits[state, action] != -torch.inf).all(), "an illegal action was taken"
        return super().step(state, action)


blank_table = StrictTable.blank


def random_table(seed, states=64, actions=5):
    return StrictTable.random(torch.Generator().manual_seed(seed), states, actions)


def on_gpu(table, strict=False):
    return (StrictTable if strict else Table)(*(part.cuda() for part in table))
