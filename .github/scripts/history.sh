#!/usr/bin/env bash
# Keeps a history on a branch of its own, which outlives artifacts and caches.
#   history.sh restore BRANCH DIR   make DIR a checkout of the branch, empty the first time
#   history.sh keep BRANCH DIR      commit the new records in DIR and push them
# With GH_TOKEN set, git asks the gh command for credentials, so none are left on disk.
set -euo pipefail
action=$1 branch=$2 folder=$3

in_history() {
  local credentials=()
  [ -z "${GH_TOKEN:-}" ] || credentials=(-c 'credential.helper=!gh auth git-credential')
  git -C "$folder" "${credentials[@]}" \
    -c user.name='github-actions[bot]' \
    -c user.email='41898282+github-actions[bot]@users.noreply.github.com' "$@"
}

catch_up() {
  local found
  found=$(in_history ls-remote --heads origin "refs/heads/$branch")
  [ -z "$found" ] || in_history pull --quiet --rebase origin "$branch"
}

case $action in
restore)
  remote=$(git remote get-url origin)
  git init --quiet --initial-branch "$branch" "$folder"
  in_history remote add origin "$remote"
  catch_up
  ;;
keep)
  in_history add --ignore-removal .
  if in_history diff --cached --quiet; then exit 0; fi
  in_history commit --quiet --message "Add the night of $(date -u +%F)"
  catch_up
  in_history push --quiet origin "HEAD:refs/heads/$branch"
  ;;
*)
  echo "usage: history.sh restore|keep BRANCH DIR" >&2
  exit 2
  ;;
esac
