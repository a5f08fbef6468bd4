#!/usr/bin/env bash
# Usage: node.sh head|worker ray start [FLAG...]
# Restarts Ray on this machine, adding the settings that all nodes share. The head also checks that
# it can log in to its workers, and serves MLflow for as long as Ray runs.
set -euo pipefail
root=~/tqa-cluster
PATH=$root/venv/bin:$PATH
cd "$root"

restart_ray() {
  local attempts=$1
  shift
  unset RAY_ADDRESS
  export RAY_USAGE_STATS_ENABLED=0
  export RAY_enable_autoscaler_v2=0 # under version 2, the workers of a local cluster never join
  export RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor
  # The autoscaler knows a node by the address that it logs in to, which on a machine with several
  # need not be the one that Ray would pick.
  read -r _ _ address _ <<<"$SSH_CONNECTION"
  ulimit -n "$(ulimit -Hn)"
  # Ports are fixed so that a firewall can name them. Only 16 MB pieces of files pass through the
  # object store, which would otherwise claim 30% of the memory.
  local flags=(
    --node-ip-address="$address" --object-store-memory=500000000
    --node-manager-port=6380 --object-manager-port=6381 --runtime-env-agent-port=6382
    --dashboard-agent-grpc-port=6383 --dashboard-agent-listen-port=6384 --metrics-export-port=6385
  )
  # Ray gives itself a fixed 30 seconds to start, which a busy machine can miss.
  for _ in $(seq "$attempts"); do
    ray stop
    setsid "$@" "${flags[@]}" &
    if wait $!; then
      end_with_raylet $!
      return
    fi
  done
  return 1
}

# `ray down` does not visit workers. Their raylets give up on the head, but leave helpers behind.
end_with_raylet() {
  local session=$1 pid
  pid=$(pgrep -s "$session" -x raylet)
  setsid --fork sh -c 'tail --pid=$0 -f /dev/null; sleep 10; pkill -KILL -s $1' "$pid" "$session" \
    </dev/null &>/dev/null
  sleep 1 # for it to leave this login's session, which is about to be hung up
}

sweep_is_running() {
  pgrep -u "$UID" -f '^ray::SweepFiles' >/dev/null # each sweep keeps this actor on the head
}

serve_mlflow() {
  local url=http://127.0.0.1:5000 gcs server
  gcs=$(pgrep -u "$UID" -nx gcs_server)
  mkdir -p workspace logs
  touch workspace/mlflow.db
  exec 9>mlflow.lock
  flock -w 60 9 # until the server that went with the last Ray has ended
  if (: <>/dev/tcp/127.0.0.1/5000) 2>/dev/null; then
    echo "error: MLflow needs port 5000 on the head, and another program has it." >&2
    exit 1
  fi
  # The server and a watch on Ray share a process group, which ends when either of them does.
  setsid bash -c 'cd workspace; tqa ui --workspace . & tail --pid="$0" -f /dev/null &
    wait -n; kill 0' "$gcs" </dev/null >logs/mlflow.log 2>&1 &
  server=$!
  # It makes its tables before it listens, and a sweep must not make them at the same time.
  until (: <>/dev/tcp/127.0.0.1/5000) 2>/dev/null; do
    kill -0 "$server" 2>/dev/null || { cat logs/mlflow.log >&2; exit 1; }
    sleep 1
  done
  echo "MLflow is at $url on the head. \`ray attach -p 5000\` forwards it."
}

role=$1
shift
if [[ $role == worker ]]; then
  restart_ray 30 "$@" # the autoscaler never returns to a worker that has failed
elif sweep_is_running; then
  echo "A sweep is running, so Ray is not restarted, and the workers stay as they are." \
    "Run \`ray up\` again when it has ended."
else
  python project/cluster/check_workers.py
  restart_ray 3 "$@"
  serve_mlflow
fi
