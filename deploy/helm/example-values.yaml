# A cluster with mutual TLS, a second worker group and metrics. `make lint` renders the chart with it.
image: {repository: registry.example.com/trawl}
etcd: ["https://etcd-0.etcd:2379", "https://etcd-1.etcd:2379", "https://etcd-2.etcd:2379"]
artifactUrl: s3://ops/trawl
existingSecret: trawl
tls: {existingSecret: trawl-tls, clientAuth: true}

roles:
  artifact: {serviceAccountName: trawl-artifacts}
  task-executor: {serviceAccountName: trawl-collectors}
  archive:
    role: task-executor
    group: archive
    replicas: 3
    volumes: [{name: logs, persistentVolumeClaim: {claimName: shared-logs}}]
    volumeMounts: [{name: logs, mountPath: /logs}]

podMonitor: {enabled: true, tokenSecret: trawl-metrics}
networkPolicy:
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
