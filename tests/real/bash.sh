#!/usr/bin/env bash
# Pipelines, subshells, traps, job control, a coprocess, and waits that a signal or a time limit ends.
caught=0
trap '((++caught))' USR1
coproc { exec cat; }
for ((i = 0; i < 5 * SIZE; i++)); do
    kill -USR1 $$
    echo "line $i" >&"${COPROC[1]}"
    read -r -u "${COPROC[0]}" line
    echo "$(tr '[:lower:]' '[:upper:]' <<<"$line") $caught"
    (exit $((i % 5))) &
    wait $!
    echo "job $?"
    yes | head -n 1000 | cksum
    echo "${PIPESTATUS[*]}"
    timeout 0.01 sleep 600
    echo "timeout $?"
    read -r -t 0.01 -u "${COPROC[0]}" line
    echo "read $?"
done
declare -A seen
for ((i = 0; i < 2000 * SIZE; i++)); do seen[key$((i * 7919 % 501))]+=x; done
echo "${#seen[@]} ${seen[key7]}"
kill "$COPROC_PID"
wait
exit 3
