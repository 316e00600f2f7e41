"""An import path of release 1."""

from hardpan.evaluation.leaderboard.pages import write_batch_page, write_global_page

__all__ = ["write_batch_page", "write_global_page"]
