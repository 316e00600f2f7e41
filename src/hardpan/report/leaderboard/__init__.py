"""The leaderboard: self-contained HTML pages, made from result files alone."""

from hardpan.report.leaderboard.pages import write_batch_page, write_global_page

__all__ = ["write_batch_page", "write_global_page"]
