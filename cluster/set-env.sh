#!/usr/bin/env bash
# Usage: set-env.sh NAME=VALUE...
# Gives the head's shells, those of `ray exec` and `ray attach` among them, the cluster's Python,
# its workspace and these variables.
set -euo pipefail
root=~/tqa-cluster

{
  echo "# Written by \`ray up\`, from the cluster's file."
  printf 'export PATH=%q:$PATH\n' "$root/venv/bin:$root/project/cluster/bin"
  for setting in RAY_AUTH_MODE=token "TQA_WORKSPACE=$root/workspace" "$@"; do
    printf 'export %s=%q\n' "${setting%%=*}" "${setting#*=}"
  done
} >"$root/env"

line='[ ! -f ~/tqa-cluster/env ] || . ~/tqa-cluster/env'
grep -qsF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
