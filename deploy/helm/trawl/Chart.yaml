apiVersion: v2
name: trawl
description: A Trawl cluster, on your own etcd and Postgres
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
