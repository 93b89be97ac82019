# Runs my.yaml on two Ray nodes, and kills a worker that has begun. It needs namespaces of its own.
set -euo pipefail
ip link set lo up
test -z "$(ip route)"
export RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=$(mktemp -d)
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(python -c "import secrets; print(secrets.token_hex())")
trap 'rm -rf "$RAY_TMPDIR"' EXIT
node=(--node-ip-address 127.0.0.1 --num-cpus 1 --object-store-memory 80000000)
ray start --head --port 6399 --include-dashboard false "${node[@]}"
ray start --address 127.0.0.1:6399 "${node[@]}"

structrl sweep my.yaml --out cluster --address 127.0.0.1:6399 &
sweep=$!
until begun=$(compgen -G 'cluster/*/*/*/agent.safetensors' | head -1) && test -n "$begun"; do
    kill -0 $sweep
    sleep 0.05
done
run=$(dirname "$begun")
holder=$(find /proc/[0-9]*/fd -lname "*/$run/.lock" 2>/dev/null | cut -d/ -f3 | head -1 || true)
kill -9 "$holder"
test ! -e "$run/scores.json"
wait $sweep
