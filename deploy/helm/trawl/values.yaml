# See docs/deployment.md. Required: etcd, artifactUrl, existingSecret, and tls.existingSecret or plaintext.

image:
  # Build deploy/Dockerfile, and push it to a registry of yours.
  repository: trawl
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The client URLs of etcd.
etcd: []
# Where job logs are kept: s3://bucket/prefix, or a folder that the artifact pods share.
artifactUrl: ""
# A Secret with the keys TRAWL_TOKEN, TRAWL_CLUSTER_TOKEN, TRAWL_SECRET_KEY and TRAWL_DATABASE_URL, and during a rotation
# TRAWL_OLD_CLUSTER_TOKEN or TRAWL_OLD_SECRET_KEY. Each role is given only those that it needs.
existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt. The certificate names *.NAMESPACE.pod.CLUSTERDOMAIN and the Services.
  existingSecret: ""
  # Refuse clients that have no certificate from ca.crt.
  clientAuth: false
# Go without TLS, where a mesh provides it.
plaintext: false
clusterDomain: cluster.local

# Variables for every pod, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env:
  TRAWL_LOG_FORMAT: json

# What every role has, unless it says otherwise.
defaults:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # Runs from min to max replicas, to hold the use of CPU at this share of the request.
  autoscaling: {enabled: false, min: 2, max: 10, cpuPercent: 70}
  env: {}
  envFrom: []
  volumes: []
  volumeMounts: []
  # An existing ServiceAccount, such as one that is bound to a cloud role.
  serviceAccountName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# One Deployment each. For another worker group, add such as `edge: {role: task-executor, group: edge}`.
roles:
  scheduler: {}
  # The delay lets a Service stop sending calls to a pod before it goes.
  job-coordinator:
    env: {TRAWL_DRAIN_DELAY: 5s}
  inspector:
    env: {TRAWL_DRAIN_DELAY: 5s}
  state-store: {}
  artifact: {}
  task-executor:
    resources:
      requests: {cpu: "2", memory: 2Gi}
    autoscaling: {enabled: true}

networkPolicy:
  enabled: true
  # Who may call the two Services, as NetworkPolicy peers. By default, the pods of this namespace.
  clients:
    - podSelector: {}
  # Who may reach every pod, for /metrics.
  scrapers: []

# For the Prometheus operator. Add Prometheus to networkPolicy.scrapers too.
podMonitor:
  enabled: false
  labels: {}
  # A Secret whose key `token` holds a viewer's token.
  tokenSecret: ""
