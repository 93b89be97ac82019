name: Publish the docs

on:
  push: {branches: [main]}
  workflow_dispatch:

permissions: {contents: read, pages: write, id-token: write}
concurrency: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version-file: .python-version}
      # The reference is read from the source, so torch need not be installed.
      - run: pip install --constraint constraints.txt mkdocstrings-python ruff zensical
      - run: zensical build --strict
      - uses: actions/upload-pages-artifact@v3
        with: {path: site}
      - id: deploy
        uses: actions/deploy-pages@v4
