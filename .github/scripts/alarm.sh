#!/usr/bin/env bash
# Opens the tracking issue for red nights, or comments on the open one.
#   alarm.sh DIR   DIR holds a folder of reports for each job; RUN_URL links to the run
# Report text goes from files to gh's standard input, and never through the shell.
set -euo pipefail
shopt -s nullglob
title="The nightly claims are red"

# The file's first 12,000 characters, in whole lines, with any open code fence closed.
beginning() {
  awk '
    (size += length + 1) > 12000 { print fence "\n\n*Cut short. The run has the rest.*\n"; exit }
    { print }
    fence == "" && match($0, /^```+/) { fence = substr($0, 1, RLENGTH); next }
    $0 == fence { fence = "" }
  ' "$1"
}

body() {
  echo "See $RUN_URL"
  for job in "$1"/*/; do
    printf '\n# %s\n\n' "$(basename "$job")"
    # An issue holds 65,536 characters, and both files begin with what matters.
    for file in "$job/changes.md" "$job/report.md"; do
      [ ! -f "$file" ] || beginning "$file"
    done
  done
}

number=$(gh issue list --state open --search "in:title \"$title\"" --json number,title \
  --jq "map(select(.title == \"$title\"))[0].number // empty")
if [ -n "$number" ]; then
  body "$1" | gh issue comment "$number" --body-file -
else
  body "$1" | gh issue create --title "$title" --body-file -
fi
