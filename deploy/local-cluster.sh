#!/bin/sh
# A whole cluster on loopback, to try failover on: etcd, Postgres, MinIO, and more than one process of every role.
#
#   local-cluster.sh start | stop
#
# TRAWL is the binary. CLUSTER_DIR keeps the data, secrets, logs and process ids, also after a stop.
# CLUSTER_PORT (7700) is the first of the six ports that it takes.
set -eu
umask 077

checkout=$(cd "$(dirname "$0")/.." && pwd)
trawl=${TRAWL:-$checkout/target/release/trawl}
dir=${CLUSTER_DIR:-$checkout/.cluster}
port=${CLUSTER_PORT:-7700}
PATH=$PATH:$checkout/.tools/bin

# A process id may have been reused since it was written down, so its start time is kept with it.
birth() {
    ps -o lstart= -p "$1"
}

is_running() {
    [ -f "$1" ] && pid=$(head -n 1 "$1") && [ "$(birth "$pid")" = "$(tail -n 1 "$1")" ] &&
        ! ps -o stat= -p "$pid" | grep -q Z
}

# Starts a program in the background, unless it is running already.
launch() {
    name=$1
    shift
    is_running "$dir/pids/$name" && return
    nohup "$@" >>"$dir/logs/$name.log" 2>&1 </dev/null &
    { echo $!; birth $!; } >"$dir/pids/$name"
}

secret() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}

# Postgres refuses to run as root, and another user may be unable to enter this folder.
start_postgres() {
    programs=$(dirname "$(realpath "$(command -v postgres || find /usr/lib/postgresql -name postgres | tail -n 1)")")
    set --
    [ "$(id -u)" != 0 ] || set -- setpriv --reuid 65534 --regid 65534 --clear-groups
    if [ ! -d "$dir/postgres" ]; then
        if [ $# = 0 ]; then
            mkdir "$dir/postgres"
        else
            ln -sfn "$("$@" mktemp -d /var/tmp/trawl-postgres.XXXXXX)" "$dir/postgres"
        fi
    fi
    data=$(realpath "$dir/postgres")
    if [ ! -d "$data/data" ]; then
        echo "$POSTGRES_PASSWORD" | (cd "$data" && "$@" sh -c 'cat >password')
        (cd "$data" && "$@" "$programs/initdb" -D data -U trawl --pwfile password --auth scram-sha-256 -E UTF8 --no-locale) \
            >>"$dir/logs/postgres.log" 2>&1
    fi
    launch postgres "$@" "$programs/postgres" -D "$data/data" -h 127.0.0.1 -p $((port + 4)) --unix_socket_directories=
}

role() {
    name=$1
    shift
    launch "$name" "$trawl" serve --data-dir "$dir/data/$name" "$@"
}

start() {
    mkdir -p "$dir/pids" "$dir/logs" "$dir/minio/artifacts" "$dir/minio/lake"
    dir=$(realpath "$dir")
    if [ ! -f "$dir/secrets" ]; then
        for name in TRAWL_TOKEN TRAWL_CLUSTER_TOKEN TRAWL_SECRET_KEY AWS_SECRET_ACCESS_KEY POSTGRES_PASSWORD; do
            echo "export $name=$(secret)"
        done >"$dir/secrets"
    fi
    # shellcheck source=/dev/null
    . "$dir/secrets"
    export TRAWL_SERVER="http://127.0.0.1:$port" TRAWL_ETCD="http://127.0.0.1:$((port + 2))"
    export TRAWL_DATABASE_URL="postgres://trawl:$POSTGRES_PASSWORD@127.0.0.1:$((port + 4))/postgres"
    export TRAWL_ARTIFACT_URL=s3://artifacts AWS_ENDPOINT_URL="http://127.0.0.1:$((port + 5))"
    export AWS_ACCESS_KEY_ID=trawl AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
    export MINIO_ROOT_USER=trawl MINIO_ROOT_PASSWORD="$AWS_SECRET_ACCESS_KEY"
    export MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off MINIO_CI_CD=on
    unset AWS_SESSION_TOKEN AWS_PROFILE
    echo "export TRAWL_SERVER=$TRAWL_SERVER TRAWL_TOKEN=$TRAWL_TOKEN" >"$dir/env"

    peers=http://127.0.0.1:$((port + 3))
    launch etcd etcd --data-dir "$dir/etcd" --listen-client-urls "$TRAWL_ETCD" --advertise-client-urls "$TRAWL_ETCD" \
        --listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers" --initial-cluster "default=$peers"
    launch minio minio server --quiet --address "127.0.0.1:$((port + 5))" "$dir/minio"
    start_postgres
    for n in 1 2; do
        role "trawl-job-coordinator-$n" job-coordinator inspector --listen "127.0.0.1:$((port + n - 1))"
        for role in state-store artifact scheduler; do
            role "trawl-$role-$n" $role
        done
    done
    for n in 1 2 3; do
        role "trawl-task-executor-$n" task-executor
    done

    for _ in $(seq 120); do
        sleep 0.5
        for file in "$dir"/pids/*; do
            is_running "$file" || fail "$(basename "$file") has stopped: see $dir/logs"
        done
        if "$trawl" status 2>/dev/null | grep -q '^Group default: Leader .* epoch'; then
            "$trawl" status
            printf '\nTo use it:  . %s/env\nTo stop it: make cluster-stop\n' "$dir"
            return
        fi
    done
    fail "no Leader was elected: see $dir/logs"
}

fail() {
    echo "$1" >&2
    stop
    exit 1
}

# Executors go first, while there is still a store to take their checkpoints.
stop() {
    for group in 'trawl-task-executor-*' 'trawl-job-coordinator-*' 'trawl-*' '*'; do
        for file in "$dir"/pids/$group; do
            if is_running "$file"; then kill -s CONT "$pid" && kill "$pid"; fi
        done
        for file in "$dir"/pids/$group; do
            while is_running "$file"; do sleep 0.1; done
            rm -f "$file"
        done
    done
}

case ${1:-} in
start) start ;;
stop) stop ;;
*) echo "usage: $0 start|stop" >&2 && exit 2 ;;
esac
