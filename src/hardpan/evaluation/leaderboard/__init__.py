"""The leaderboard: self-contained HTML pages, made from result files alone."""
