"""Tables, comparisons, plots and the leaderboard. Tables need neither torch nor Matplotlib."""
