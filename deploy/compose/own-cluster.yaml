# A dry run against your own cluster, in place of the simulated one:
#   EVENKEEL_KUBECONFIG=/path/to/kubeconfig docker compose -f docker-compose.yaml -f deploy/compose/own-cluster.yaml up
name: evenkeel-own-cluster

x-own: &own
  # A kubeconfig is readable by its owner alone.
  user: "0"
  volumes:
    - type: bind
      source: ${EVENKEEL_KUBECONFIG:?name a kubeconfig that holds its own certificates and token}
      target: /etc/kubeconfig
      read_only: true

services:
  watcher:
    <<: *own
    command: [watcher, --dry-run, "--address=:8085", --kubeconfig=/etc/kubeconfig]
    depends_on: !override {nats: {condition: service_healthy}}
  actuator:
    <<: *own
    command: [actuator, --dry-run, "--address=:8085", --kubeconfig=/etc/kubeconfig]
    depends_on: !override {nats: {condition: service_healthy}}
  proportional:
    <<: *own
    command: [proportional, --dry-run, "--address=:8085", --kubeconfig=/etc/kubeconfig]
    depends_on: !override {nats: {condition: service_healthy}}
  subsets:
    <<: *own
    command: [subsets, --dry-run, "--address=:8085", --kubeconfig=/etc/kubeconfig]
    depends_on: !override {nats: {condition: service_healthy}}

  sandbox: !reset null
  sandbox-ready: !reset null
  groups-ready: !reset null
  sample: !reset null
  credentials: !reset null
  etcd: !reset null
  apiserver: !reset null
  kubectl: !reset null
  scheduler: !reset null
  controller-manager: !reset null
