# A whole world on one machine: a real control plane, a simulated cloud, NATS and
# each of evenkeel's services. docs/compose.md is its manual.
name: evenkeel

x-evenkeel: &evenkeel
  build: {context: ., dockerfile: deploy/Dockerfile, target: compose}
  restart: unless-stopped
  read_only: true
  environment:
    NATS_URL: nats://nats:4222
    OTEL_EXPORTER_OTLP_ENDPOINT: ${COMPOSE_PROFILES:+http://traces:4318}
  healthcheck: &readiness
    test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8085/readyz"]
    interval: 2s
    timeout: 5s
    retries: 60
  depends_on:
    nats: {condition: service_healthy}

x-in-cluster: &in-cluster
  <<: *evenkeel
  volumes: &credentials ["credentials:/credentials:ro"]
  depends_on:
    nats: {condition: service_healthy}
    sample: {condition: service_completed_successfully}

x-kubectl: &kubectl
  image: registry.k8s.io/kubectl:v1.34.3
  environment: {KUBECONFIG: /credentials/kubeconfig}
  volumes: ["credentials:/credentials:ro", "./deploy:/deploy:ro"]

x-after-apiserver: &after-apiserver
  kubectl: {condition: service_healthy}

services:
  watcher:
    <<: *in-cluster
    command:
      - watcher
      - --address=:8085
      - --kubeconfig=/credentials/kubeconfig
      # Far shorter than the defaults, so that there is something to watch.
      - --scale-down-unneeded-time=30s
      - --scale-down-delay-after-add=30s
      - --max-drain-parallelism=3
      - --replace-nodes
  grouper:
    <<: *evenkeel
    command: [grouper, "--address=:8085"]
  planner:
    <<: *evenkeel
    command: [planner, "--address=:8085"]
  actuator:
    <<: *in-cluster
    command: [actuator, "--address=:8085", --kubeconfig=/credentials/kubeconfig]
  proportional:
    <<: *in-cluster
    command: [proportional, "--address=:8085", --kubeconfig=/credentials/kubeconfig]
  subsets:
    <<: *in-cluster
    command: [subsets, "--address=:8085", --kubeconfig=/credentials/kubeconfig]
  status:
    <<: *evenkeel
    command: [status, "--address=:8085", "--status-address=:8086"]
    # The second port is for a second replica.
    ports: ["127.0.0.1:8086-8087:8086"]

  nats:
    image: nats:2.15.3-alpine
    restart: unless-stopped
    entrypoint: [nats-server, --config, /etc/nats/evenkeel.conf]
    volumes: ["./deploy/compose/nats.conf:/etc/nats/evenkeel.conf:ro", "log:/var/lib/nats"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      <<: *readiness
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8222/healthz"]

  traces:
    image: jaegertracing/jaeger:2.11.0
    profiles: [traces]
    command: ["--set=receivers.otlp.protocols.http.endpoint=0.0.0.0:4318"]
    ports: ["127.0.0.1:16686:16686"]

  # The cloud, and a workload that needs it.
  sandbox:
    <<: *evenkeel
    command: [sandbox, --kubeconfig=/credentials/kubeconfig, --groups=/deploy/examples/groups.yaml]
    volumes: ["credentials:/credentials:ro", "./deploy:/deploy:ro"]
    healthcheck: {disable: true}
    depends_on: *after-apiserver
  sandbox-ready:
    <<: *kubectl
    command: [wait, --for=create, --timeout=2m, crd/sandboxmachinetemplates.infrastructure.cluster.x-k8s.io]
    depends_on:
      sandbox: {condition: service_started}
  groups-ready:
    <<: *kubectl
    command: [wait, --for=create, --timeout=2m, machinedeployment/general-c]
    depends_on:
      sandbox-ready: {condition: service_completed_successfully}
  sample:
    <<: *kubectl
    command: [apply, -f, /deploy/crds, -f, /deploy/examples/web.yaml]
    depends_on:
      groups-ready: {condition: service_completed_successfully}

  # The control plane.
  credentials:
    image: alpine/openssl:3.5.4
    entrypoint: [sh, /etc/credentials.sh, /credentials, "https://apiserver:6443", /host, "https://127.0.0.1:6443"]
    volumes: ["./deploy/compose/credentials.sh:/etc/credentials.sh:ro", "credentials:/credentials", "./deploy/compose:/host"]
  etcd:
    image: registry.k8s.io/etcd:3.6.4-0
    restart: unless-stopped
    entrypoint:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
      - --initial-advertise-peer-urls=http://127.0.0.1:2380
      - --initial-cluster=default=http://127.0.0.1:2380
    volumes: ["etcd:/var/lib/etcd"]
    healthcheck:
      <<: *readiness
      test: [CMD, etcdctl, "--endpoints=http://127.0.0.1:2379", endpoint, health]
  apiserver:
    image: registry.k8s.io/kube-apiserver:v1.34.3
    restart: unless-stopped
    entrypoint:
      - kube-apiserver
      - --etcd-servers=http://etcd:2379
      - --bind-address=0.0.0.0
      - --secure-port=6443
      - --advertise-address=127.0.0.1
      - --endpoint-reconciler-type=none
      - --service-cluster-ip-range=10.96.0.0/16
      - --tls-cert-file=/credentials/server.crt
      - --tls-private-key-file=/credentials/server.key
      - --token-auth-file=/credentials/tokens.csv
      - --authorization-mode=RBAC
      - --service-account-issuer=evenkeel
      - --service-account-key-file=/credentials/accounts.key
      - --service-account-signing-key-file=/credentials/accounts.key
    volumes: *credentials
    ports: ["127.0.0.1:6443:6443"]
    depends_on:
      credentials: {condition: service_completed_successfully}
      etcd: {condition: service_healthy}
  # The API server's image has no client to check its health with, so this container
  # does. The proxy only keeps it running: `docker compose exec kubectl kubectl get nodes`.
  kubectl:
    <<: *kubectl
    restart: unless-stopped
    command: [proxy, --port=0]
    healthcheck:
      <<: *readiness
      test: [CMD, kubectl, get, --raw=/readyz]
    depends_on:
      apiserver: {condition: service_started}
  scheduler:
    image: registry.k8s.io/kube-scheduler:v1.34.3
    restart: unless-stopped
    entrypoint: [kube-scheduler, --kubeconfig=/credentials/kubeconfig, --secure-port=0, --leader-elect=false]
    volumes: *credentials
    depends_on: *after-apiserver
  controller-manager:
    image: registry.k8s.io/kube-controller-manager:v1.34.3
    restart: unless-stopped
    entrypoint:
      - kube-controller-manager
      - --kubeconfig=/credentials/kubeconfig
      - --secure-port=0
      - --leader-elect=false
      - --controllers=deployment,replicaset,statefulset,job,disruption,garbagecollector,namespace,serviceaccount,nodelifecycle
    volumes: *credentials
    depends_on: *after-apiserver

volumes:
  credentials:
  etcd:
  log:
