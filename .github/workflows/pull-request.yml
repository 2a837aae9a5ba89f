name: Pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test
      - run: make headline
      - name: Show the report
        if: always()
        run: '[ ! -f reports/report.md ] || cat reports/report.md >> "$GITHUB_STEP_SUMMARY"'
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: reports/report.*
