name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install LaTeX
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends texlive-latex-base texlive-latex-recommended poppler-utils
      - name: Install actionlint
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/lint" --override-channels -c conda-forge actionlint
          echo "$RUNNER_TEMP/lint/bin" >> "$GITHUB_PATH"
      - run: pip install tox
      - run: tox
