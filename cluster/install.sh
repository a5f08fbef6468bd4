#!/usr/bin/env bash
# Usage: install.sh [PACKAGE...]
# Installs the shipped project, and any further packages, in ~/tqa-cluster/venv. The environment
# lies outside the project because the head's autoscaler reads every file in there.
set -euo pipefail
cd ~/tqa-cluster/project

exec 9>../install.lock
flock 9 # machines that share a home take turns

# rsync deletes nothing, so a ref's file from an earlier `ray up` could hide a newer packed ref,
# and runs would record the wrong commit.
git pack-refs --all 2>/dev/null || true

wanted=$(cat pyproject.toml constraints.txt <(echo "$@") | sha256sum)
if [[ -f ../venv/installed && $(<../venv/installed) == "$wanted" ]]; then
  exit
fi

if [[ ! -x ../venv/bin/pip ]]; then
  python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "error: $python on $HOSTNAME is not Python 3.11 or later." \
      "In the cluster's file, put PYTHON=/path/to/python before install.sh." >&2
    exit 1
  }
  "$python" -m venv --clear ../venv
fi
../venv/bin/pip install --quiet -c constraints.txt -e '.[images,transformers]' "$@"
echo "$wanted" >../venv/installed
