#!/usr/bin/env bash
# A tour of cutlog, in a cluster that it removes afterwards. Needs cutlog on the PATH.
set -euo pipefail

port=${DEMO_PORT:-17600}
work=$(mktemp -d)
export CUTLOG_URL=127.0.0.1:$port,127.0.0.1:$((port + 1)),127.0.0.1:$((port + 2))

stop_cluster() {
    kill "$cluster" 2>/dev/null || true
    wait "$cluster" || true
}

start_cluster() {
    : >"$work/out"
    cutlog dev --data "$work/data" --port "$port" --shards 2 >"$work/out" 2>"$work/log" &
    cluster=$!
    until grep '^ready' "$work/out"; do
        kill -0 "$cluster" 2>/dev/null || { cat "$work/log" >&2; exit 1; }
        sleep 0.05
    done
}

say() { printf '\n# %s\n' "$*"; }
show() { printf '$ %s\n' "$1"; eval "$1"; }

trap 'stop_cluster; rm -rf "$work"' EXIT
cd "$work"

say "Three nodes and two shards"
start_cluster

say "Appends to any shard get their place in one order"
show "echo 'order 17: two teas' | cutlog append orders --tag order:17 --shard 0 --json"
show "echo 'order 18: one coffee' | cutlog append orders --tag order:18 --shard 1 --json"
show "echo 'order 17: paid' | cutlog append payments --tag order:17 --shard 1 --json"
show "cutlog read --tag order:17 --json"

say "A million lines, synced on disk, while a follower watches"
seq 1000000 >numbers
cutlog read numbers --follow --limit 1000000 >followed &
follower=$!
show "cutlog append numbers numbers"
wait "$follower"
cmp numbers followed
echo "The follower saw every line."

say "Into compressed extents, where a snapshot outlives its topic"
show "cutlog topic archive numbers"
show "cutlog topic snapshot orders monday && cutlog topic delete orders"
show "cutlog read snapshots/monday"

say "Kill every node, and start again"
show "kill -KILL $(cutlog status --json | grep -o '"pid":[0-9]*' | cut -d: -f2 | xargs)"
stop_cluster
start_cluster
show "cutlog read numbers | cmp - numbers"
echo "Every line is still there."
show "cutlog status"
