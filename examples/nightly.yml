# Copy to .github/workflows/nightly.yml, and change the install line to your own.
name: Nightly claims

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly-claims

jobs:
  claims:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/cache/restore@v6
        with:
          path: history
          key: claims-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: claims-history-
      - run: pytest -n auto --claims-seed=random --claims-history=history
      - if: ${{ !cancelled() }}
        run: |
          cat claims-report/report.md >> "$GITHUB_STEP_SUMMARY"
          pytest-claims compare history claims-report/report.json
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: history
          key: claims-history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: claims
          path: |
            claims-report
            history
