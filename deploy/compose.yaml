# A cluster on one machine: etcd, Postgres, and a container for each role. See docs/deployment.md.
name: trawl

x-trawl: &trawl
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on: [etcd, postgres]
  volumes: ["shared:/srv/trawl"]

x-environment: &environment
  TRAWL_DATA_DIR: /var/lib/trawl
  TRAWL_ETCD: http://etcd:2379
  TRAWL_LISTEN: 0.0.0.0:7700
  # The network is the project's own, and its one port is published on loopback.
  TRAWL_PLAINTEXT: "true"
  TRAWL_CLUSTER_TOKEN: ${TRAWL_CLUSTER_TOKEN:?see docs/deployment.md}

services:
  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    restart: unless-stopped
    command:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-retention=1h
    volumes: ["etcd:/data"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: trawl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: ["postgres:/var/lib/postgresql/data"]

  state-store:
    <<: *trawl
    command: [serve, state-store]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://state-store:7700
      TRAWL_DATABASE_URL: postgres://trawl:${POSTGRES_PASSWORD}@postgres/trawl
      TRAWL_SECRET_KEY: ${TRAWL_SECRET_KEY:?see docs/deployment.md}

  artifact:
    <<: *trawl
    command: [serve, artifact]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://artifact:7700
      TRAWL_ARTIFACT_URL: /srv/trawl/artifacts

  scheduler:
    <<: *trawl
    command: [serve, scheduler]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://scheduler:7700

  job-coordinator:
    <<: *trawl
    command: [serve, job-coordinator, inspector]
    ports: ["127.0.0.1:7700:7700"]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://job-coordinator:7700
      TRAWL_TOKEN: ${TRAWL_TOKEN:?see docs/deployment.md}

  executor-1:
    <<: *trawl
    command: [serve, task-executor]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://executor-1:7700

  executor-2:
    <<: *trawl
    command: [serve, task-executor]
    environment:
      <<: *environment
      TRAWL_ADVERTISE: http://executor-2:7700

volumes:
  etcd:
  postgres:
  shared:
