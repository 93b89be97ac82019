"""Search a hand-written game, with no network: 256 games at once against a random player."""

from pathlib import Path

import torch

from structrl import MCTS
from structrl.protocols import Prediction, Transition

GRID = torch.arange(9).view(3, 3)
LINES = torch.cat([GRID, GRID.T, GRID.diag()[None], GRID.fliplr().diag()[None]])
NAMES = [
    f"{row} {column}" for row in ("top", "mid", "low") for column in ("left", "centre", "right")
]


class TicTacToe:
    """A state is `[B,9]`: 1 for the player to move, -1 for the other, 0 where it is free."""

    def predict(self, board):
        return Prediction(logits=(board == 0).log(), value=torch.zeros(len(board)))

    def step(self, board, action):
        board = board.scatter(1, action[:, None], 1)
        won = (board[:, LINES].sum(dim=2) == 3).any(dim=1)
        over = won | board.all(dim=1)
        # A discount of -1 hands over to the opponent, and 0 ends the game.
        return Transition(-board, reward=won.float(), discount=over.float() - 1)


def play(game, search, games):
    """The search moves first. Return 1 for each win, 0 for a draw and -1 for a loss."""
    board, playing = torch.zeros(games, 9, dtype=torch.int8), torch.arange(games)
    results, side = torch.zeros(games), 1
    while len(playing):
        if side == 1:
            action = search(game, board, explore=False).action
        else:
            action = (board == 0).float().multinomial(1)[:, 0]
        board, reward, discount = game.step(board, action)
        results[playing] += side * reward
        board, playing, side = board[discount != 0], playing[discount != 0], -side
    return results


if __name__ == "__main__":
    torch.manual_seed(0)
    # Values lie between -1 and 1, so small differences in Q should stay small.
    game, search = TicTacToe(), MCTS(simulations=400, min_q_range=1)
    results = play(game, search, games=256)
    print("Lost, drawn, won:", (results + 1).long().bincount().tolist())

    position = torch.tensor([[1, -1, 0, 0, 1, 0, 0, 0, -1]], dtype=torch.int8)
    forest = search.inspect(game, position, explore=False)
    print("Best line:", [NAMES[action] for action in forest.principal_variation()])
    Path("tree.svg").write_text(forest.svg(width=2, names=NAMES), encoding="utf-8")
    print("Wrote tree.svg")
