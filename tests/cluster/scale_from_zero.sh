#!/usr/bin/env bash
# Usage: scale_from_zero.sh CONFIG
# Starts a head without CPUs, whose autoscaler launches its workers as processes on this host.
set -euo pipefail
export RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=0 AUTOSCALER_UPDATE_INTERVAL_S=1
for _ in 1 2 3; do # as in cluster/node.sh
  ray stop --force
  if ray start --head --num-cpus=0 --include-dashboard=false --autoscaling-config="$1"; then exit; fi
done
exit 1
