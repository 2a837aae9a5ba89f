name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: nightly

env:
  TORCH: cpu

jobs:
  claims:
    name: ${{ matrix.versions }}
    runs-on: ubuntu-latest
    timeout-minutes: 330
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
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Restore the history
        id: restore
        run: .github/scripts/history.sh restore "$BRANCH" reports/history
        env:
          GH_TOKEN: ${{ github.token }}
      # The lesson is not ours to publish, so it comes from a secret, and source.html is not uploaded.
      - name: Write the lesson's text, if it is given
        run: |
          if [ -n "$LESSON_TEXT" ]; then
            printf '%s\n' "$LESSON_TEXT" > "$RUNNER_TEMP/lesson.txt"
            echo "SOURCE=$RUNNER_TEMP/lesson.txt" >> "$GITHUB_ENV"
          fi
        env:
          LESSON_TEXT: ${{ secrets.LESSON_TEXT }}
      - run: make nightly PINS="$PINS"
        timeout-minutes: 300
      - name: Keep the history
        # A scheduled run is always of the default branch.
        if: >-
          always() && steps.restore.outcome == 'success' &&
          (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
        run: .github/scripts/history.sh keep "$BRANCH" reports/history
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Show the report
        if: always()
        run: |
          for file in reports/changes.md reports/report.md; do
            [ ! -f "$file" ] || cat "$file" >> "$GITHUB_STEP_SUMMARY"
          done
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ matrix.versions }}
          path: |
            reports/report.*
            reports/changes.md
            reports/history.html

  compat:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: read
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

  alarm:
    needs: [claims, compat]
    if: >-
      !cancelled() &&
      (needs.claims.result != 'success' || needs.compat.result != 'success') &&
      (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # One by one, since a lone artifact is unpacked without its folder. A job that failed to
      # install has none.
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: pinned
          path: nights/pinned
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: newest
          path: nights/newest
      - run: .github/scripts/alarm.sh nights
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
