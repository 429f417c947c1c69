name: Site

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: site

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e .
      - run: fsbench leaderboard verify
      - run: fsbench leaderboard build --out site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  # The only job that can write. It runs none of the repository's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
