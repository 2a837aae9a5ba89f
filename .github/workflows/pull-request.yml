name: Pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

env:
  TORCH: cpu

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends texlive-latex-recommended texlive-publishers
      - run: make test
      - run: make docs test-docs
      - run: make controls
      - run: make headline
      - name: Show the report
        if: always()
        run: '[ ! -f reports/report.md ] || cat reports/report.md >> "$GITHUB_STEP_SUMMARY"'
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: reports/report.*

  compat:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.11
            3.14
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: make compat
