"""The leaderboard: its rules, its submissions and its site."""
