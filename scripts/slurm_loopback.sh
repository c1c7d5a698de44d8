#!/usr/bin/env bash
# Try the Slurm launcher on a real one-node Slurm that listens only on a private loopback.
#
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#   scripts/slurm_loopback.sh [COMMAND ...]
#
# Run it as root, with scevae on the PATH. It runs COMMAND (by default a small sweep) in a
# temporary folder, then stops the daemons and deletes that folder. SLURM_EXTRA_CONF adds
# lines to its slurm.conf, such as MaxArraySize=4.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)

if [[ -z ${SCEVAE_PRIVATE_NETWORK:-} ]]; then
    SCEVAE_PRIVATE_NETWORK=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # getaddrinfo's AI_ADDRCONFIG does not count 127.0.0.1

lab=$(mktemp -d)
daemons=()
stop() {
    if ((${#daemons[@]} == 3)); then  # slurmd waits for ever for a job that outlives slurmctld
        scancel --user=root || true
        wait_until queue_is_empty || true
    fi
    if ((${#daemons[@]})); then kill "${daemons[@]}" || true; fi
    wait
    rm -rf "$lab"
}
trap stop EXIT
chmod 755 "$lab"  # munged insists that everyone can reach its socket
mkdir "$lab/state" "$lab/spool" "$lab/work"

host=$(hostname -s)
export SLURM_CONF=$lab/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=scevae
SlurmUser=root
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$lab/munge.socket
SlurmctldPidFile=$lab/slurmctld.pid
SlurmdPidFile=$lab/slurmd.pid
StateSaveLocation=$lab/state
SlurmdSpoolDir=$lab/spool
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=loopback Nodes=$host Default=YES State=UP
${SLURM_EXTRA_CONF:-}
CONF

start() {
    "$@" >"$lab/$1.log" 2>&1 &
    daemons+=($!)
}
wait_until() {
    for _ in {1..60}; do "$@" && return; sleep 0.5; done
    tail "$lab"/*.log >&2
    return 1
}
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }
node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }

mungekey --create --keyfile "$lab/munge.key"
start munged --foreground --socket "$lab/munge.socket" --key-file "$lab/munge.key" \
    --pid-file "$lab/munged.pid" --seed-file "$lab/munged.seed"
wait_until test -S "$lab/munge.socket"
start slurmctld -D -c
start slurmd -D
wait_until node_is_idle

cd "$lab/work"
if (($# == 0)); then
    set -- "$scripts/slurm_sweep.sh" model=paper model.steps=200 seed=0,1
fi
timeout 900 "$@"
