# This runs a stranger's code, so it has no secrets and a read-only token.
name: Submission

on: pull_request

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit and its first parent, the base branch
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e .
      - name: Check new and changed methods
        run: >
          git diff -z --name-only --no-renames --diff-filter=AM HEAD^ -- ':(glob)methods/[!_]*.py' ':(glob)baselines/[!_]*.py'
          | xargs -0 -r -n 1 fsbench check
      - name: Verify every entry
        run: fsbench leaderboard verify
      - name: Replay new and changed entries
        run: >
          git diff -z --name-only --no-renames --diff-filter=AM HEAD^ -- 'leaderboards/results/*.json'
          | xargs -0 -r fsbench leaderboard verify --replay 20
