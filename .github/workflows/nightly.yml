name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: nightly

jobs:
  claims:
    name: ${{ matrix.versions }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write # to push the history's branch
    strategy:
      fail-fast: false
      matrix:
        include:
          - versions: pinned
            pins: constraints.txt
          - versions: newest
            pins: ""
    env:
      BRANCH: history/${{ matrix.versions }}
      PINS: ${{ matrix.pins }}
    steps:
      # The token goes only to the two history steps, and not to the packages that get installed.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Restore the history
        id: restore
        run: .github/scripts/history.sh restore "$BRANCH" reports/history
        env:
          GH_TOKEN: ${{ github.token }}
      - run: make nightly PINS="$PINS"
        timeout-minutes: 100
      - name: Keep the history
        if: always() && steps.restore.outcome == 'success'
        run: .github/scripts/history.sh keep "$BRANCH" reports/history
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Show the report
        if: always()
        run: |
          for file in reports/changes.md reports/report.md; do
            [ ! -f "$file" ] || cat "$file" >> "$GITHUB_STEP_SUMMARY"
          done
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.versions }}
          path: |
            reports/report.*
            reports/changes.md
            reports/history.html

  alarm:
    needs: claims
    if: ${{ !cancelled() && needs.claims.result != 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        continue-on-error: true # a job that failed to install has no reports
        with:
          path: nights
      - run: .github/scripts/alarm.sh nights
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
