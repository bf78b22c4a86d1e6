# shellcheck shell=bash
# What a page's examples run in: the files that its reader is taken to have, and what is done with a block that is not shell.

servers=() files=() values=()
read -ra ports <<<"$SPARE_PORTS"
trap '[ ${#servers[@]} = 0 ] || { kill -KILL "${servers[@]}"; wait; } 2>/dev/null' EXIT

# The binary. A run that gives no event, or in which an expression throws, is no example.
trawl() {
    case $1 in
    serve) serve "$@" ;;
    run | backfill)
        local status=0
        command trawl "$@" 2>~/.summary || status=$?
        cat ~/.summary >&2
        ! grep -qE ', 0 (events )?delivered|previewed 0 |items +0 found|expressions threw' ~/.summary && return $status
        ;;
    *) command trawl "$@" ;;
    esac
}

# A server gets a terminal of its own, and each after the first a machine of its own.
serve() {
    local number=${#servers[@]} first=${TRAWL_LISTEN##*:}
    : >~/".server-$number"
    (
        if [ "$number" != 0 ]; then
            export TRAWL_DATA_DIR=~/machine-$number TRAWL_LISTEN=127.0.0.1:${ports[number]}
            export TRAWL_ADVERTISE=${TRAWL_ADVERTISE/$first/${ports[number]}}
        fi
        TRAWL_LEASE_TTL=60s exec trawl "$@" >>~/".server-$number" 2>&1
    ) &
    servers+=($!)
    local ready='is listening on'
    [ "${2:--}" != - ] || ready='Sign in at'
    until grep -q "$ready" ~/".server-$number"; do
        kill -0 $! || { cat ~/".server-$number" && return 1; }
        sleep 0.05
    done
    cat ~/".server-$number"
}

# FILE TEXT LABEL...: saves a configuration, which with the page's earlier ones must be complete.
configure() {
    local label
    put "$1" <<<"$2"
    files+=("$1")
    for label in "${@:3}"; do
        values+=(--set "$label=$HOME/examples/logs")
    done
    trawl check "${files[@]}" "${values[@]}" 2>~/.checked || true
    cat ~/.checked
    grep -q 'no errors, 0 warnings' ~/.checked
}

# Runs with the page's configurations, and leaves the reader's data directory alone.
aside() {
    trawl run "${files[@]}" "${values[@]}" --data-dir ~/aside "$@"
}

# INPUT PATH FLAG...: runs a collector of files with these settings.
through() {
    jq -n --arg path "$PWD/$2" "{collector: {type: \"filesystem\", conf: {\$path}}, input: $1}" >~/through.json
    aside ~/through.json --collector through --output - "${@:3}"
}

# KIND ID JSON: sends events through an object.
try() {
    case $1 in
    Collector)
        if [ "$(jq .input.output <<<"$3")" = null ]; then aside --collector "$2" --output -; else aside --collector "$2"; fi
        ;;
    Destination) aside --from examples/logs --output "$2" ;;
    Routes) aside --from examples/logs ;;
    Pipeline) through "{breakerRulesets: [\"Cribl\"], pipeline: \"$2\"}" examples/logs ;;
    Ruleset) through "{breakerRulesets: [\"$2\"]}" records.json --filter "__breaker != 'default'" ;;
    esac
}

# Prints an expression's value for event.json. One that is undefined fails, as does one that is taken for text.
evaluate() {
    local input
    input=$(jq -n --arg value "$1" '{breakerRulesets: ["Cribl"], metadata: [{name: "result", $value}]}')
    # jq would round a large integer.
    through "$input" event.json | sed -n 's/.*"result":\(.*\)}$/\1/p' >~/.value
    cat ~/.value
    [ -s ~/.value ] && [ "$(jq --arg text "$1" '. == $text' ~/.value)" = false ]
}

# A query must find a row.
query() {
    duckdb -init /dev/null -jsonlines -c "SET autoinstall_known_extensions = false; $1" | grep '^{"'
}

put() {
    [[ $1 != */* ]] || mkdir -p "${1%/*}"
    cat >"$1"
}

# Events of the given times, as `date` reads them.
events() {
    local time
    for time; do
        echo "{\"time\": $(date -ud "$time" +%s), \"status\": 503, \"host\": \"web1\"}"
    done
}

s3() {
    curl --silent --show-error --aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request PUT "$AWS_ENDPOINT_URL/$1" "${@:2}"
}

# Like Cribl's template for Okta.
okta() {
    put okta/collector.yaml <<END
- id: okta
  collector:
    type: rest
    conf:
      collectUrl: "'$VENDOR/<Domain|The organisation>/api/v1/logs'"
      collectRequestHeaders: [{name: Authorization, value: "'SSWS <SSWS Key|An API token>'"}]
  input: {breakerRulesets: [okta]}
- {id: okta, rules: [{name: logs, type: json_array}]}
END
    export OKTA_KEY=key
}

prepare() {
    local name
    cp -r "$CHECKOUT/examples" .
    for name in app audit nginx trawl web/2024/06/12/web1; do
        events '2024-06-12 09:30' '-36 hours' '-61 seconds' | put "var/log/$name/${name%%/*}.log"
    done
    echo '{"region": "eu", "Records": [{"detail": {"time": 1718150400}}], "items": [{"id": 1}]}' >records.json
    echo '{"_time": 1718209381, "status": 503, "host": "web1", "address": "10.1.2.3", "id": 30000000000000001,' \
        '"nanoseconds": 1718209381500000000, "state": {"latestTime": 1718150400}}' >event.json
    export AUDIT_KEY=key HEC_TOKEN=token SPLUNK_TOKEN=token VENDOR_PASSWORD=password
    case $1 in
    README.md | docs/jobs.md | docs/rest.md | docs/files-and-s3.md | docs/high-availability.md)
        okta
        for name in logs lake ops; do s3 $name; done
        for name in app/a.json web/2024/06/12/web1/a.json; do
            s3 logs/$name --fail --data-binary @var/log/app/app.log
        done
        psql "$POSTGRES" -qc 'CREATE ROLE trawl LOGIN' -c 'CREATE DATABASE trawl OWNER trawl' || true
        ;;
    docs/access.md | docs/config-versions.md | docs/schedules.md)
        trawl serve
        ;;
    docs/artifacts.md)
        trawl run --from examples/logs --output out
        ;;
    docs/databases.md)
        psql "$POSTGRES" -qc 'CREATE ROLE reader LOGIN' -c 'CREATE DATABASE shop OWNER reader'
        psql "${POSTGRES%/*}/shop" -qc 'SET ROLE reader' -c 'CREATE TABLE orders AS SELECT generate_series(1, 9) AS id'
        export SHOP_PASSWORD=password
        ;;
    docs/destinations.md)
        echo 'reject me once' >var/log/app/0.log
        ;;
    docs/tls.md)
        cp tls.crt me.crt && cp tls.key me.key
        ;;
    docs/migrating.md)
        put opt/cribl/groups/default/local/cribl/jobs.yml <<<"logs: {collector: {type: filesystem, conf: {path: $HOME/var}}}"
        ;;
    docs/pipelines.md)
        for name in lake alerts siem; do
            echo "- {kind: Destination, id: $name, type: filesystem, destPath: $HOME/$name}"
        done >given.yaml
        files+=(given.yaml)
        printf 'host,owner\nweb1,ana\n' >owners.csv
        ;;
    docs/scripts.md)
        printf '#!/bin/sh\ncat ~/var/log/app/app.log\n' >bin/journalctl
        chmod +x bin/journalctl
        ;;
    esac
}
