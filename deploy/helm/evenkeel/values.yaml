# services:     one Deployment for each service, joined by NATS
# single:       one pod, with the bus inside it
# proportional: the proportional scaler alone
mode: services

# Decide and explain, with no right to change anything.
dryRun: false

# The cluster's name on the bus, a DNS label.
clusterName: default

# Flags of `evenkeel run`, and so of Cluster Autoscaler, without the dashes. Each
# goes to the services that use it. A list repeats a flag, and so do name_1, name_2.
#   expander: priority,least-waste
#   balancing-ignore-label: [team, rack]
extraArgs: {}

# For extraArgs.expander: priority. Patterns of group names by priority, the highest first.
# A ConfigMap that another release has made for this is left as it is.
#   50: [".*spot.*"]
expanderPriorities: {}

# Environment of every service, such as CAPI_GROUP or OTEL_EXPORTER_OTLP_ENDPOINT.
extraEnv: {}

# For a separate management cluster, name a Secret that has a kubeconfig, as Cluster API's
# own do. Each needs extraArgs.node-group-auto-discovery.
clusterAPI:
  # Installed in the workload cluster: how to reach the management cluster.
  managementKubeconfigSecret: ""
  # Installed in the management cluster: how to reach the workload cluster.
  workloadKubeconfigSecret: ""
  # The Secret's key. On EKS, "relative" suits Cluster API's Secret too.
  kubeconfigKey: value

# On a cloud, set extraArgs.cloud-provider, and here who the pods are: an IAM role's ARN, a
# managed identity's client ID, or the email of a Google service account. Leave both empty for
# EKS Pod Identity, or on GKE to grant the roles to the Kubernetes service accounts themselves.
workloadIdentity:
  # The actuator, or the single pod.
  writer: ""
  # The watcher, and every pod in a dry run. The writer if empty.
  reader: ""

# With extraArgs.cloud-provider: externalgrpc, the server that scales the groups.
externalgrpc:
  # HOST:PORT
  address: ""
  # A Secret with tls.crt, tls.key and ca.crt, for mutual TLS. Plain text if empty.
  tlsSecret: ""
  # For each read.
  timeout: 5s

# Let evenkeel create and delete Cluster API's groups, as a ComputeClass's nodePoolAutoCreation
# needs. extraArgs.node-autoprovisioning-enabled grants the same rights.
groupCreation:
  enabled: false

# Machine types and their prices, in place of the cloud's own. Give at most one.
catalogue:
  # The file's text, as by --set-file catalogue.content=types.json
  content: ""
  # Your own ConfigMap, with the file under the key "catalogue".
  existingConfigMap: ""

image:
  repository: evenkeel
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Further replicas are standbys. 0 leaves a service out, with its rights.
services:
  watcher: {replicas: 1, resources: {requests: {cpu: 100m, memory: 256Mi}}}
  grouper: {replicas: 1, resources: {requests: {cpu: 50m, memory: 128Mi}}}
  planner: {replicas: 1, resources: {requests: {cpu: 200m, memory: 256Mi}}}
  actuator: {replicas: 1, resources: {requests: {cpu: 50m, memory: 128Mi}}}
  proportional: {replicas: 1, resources: {requests: {cpu: 20m, memory: 64Mi}}}
  subsets: {replicas: 1, resources: {requests: {cpu: 20m, memory: 64Mi}}}
  status: {replicas: 1, resources: {requests: {cpu: 20m, memory: 128Mi}}}

single:
  resources: {requests: {cpu: 300m, memory: 512Mi}}

nats:
  # Your own servers of NATS 2.11 or later, separated by commas, in place of the bundled ones.
  url: ""
  # A Secret whose ca.crt signs those servers' certificates.
  caSecret: ""
  # Your own Secret of passwords, in place of generated ones. Its keys are watcher,
  # grouper, planner, actuator, proportional, subsets, auditor and, for three
  # bundled servers, route. Use only letters, digits and -._~ in them.
  existingSecret: ""
  # Bundled servers: 1 or 3.
  replicas: 1
  image: nats:2.15.3-alpine
  resources: {requests: {cpu: 100m, memory: 256Mi}}

# A volume for the log, of the bundled servers or of the single pod. Uninstalling keeps
# it. Without one, a new pod loses history and timers, and nothing else.
persistence:
  enabled: true
  size: 4Gi
  # The cluster's default if empty.
  storageClass: ""

# As in cluster-proportional-autoscaler's chart, and in any mode: `linear` or `ladder`
# under config, and target, namespace, nodeLabels, pollPeriodSeconds and
# maxSyncFailures under options.
config: {}
options: {}

# Simulated Cluster API, cloud and kubelets, with three node groups. For a throwaway cluster.
sandbox:
  enabled: false

crds:
  # Install and upgrade the CRDs. Uninstalling keeps them.
  enabled: true
  # Also those of CapacityBuffer, CapacityQuota and ProvisioningRequest. Leave it off where something else has installed them.
  autoscaling: false

networkPolicy:
  # Admit to the bus only this release's pods, and those labelled evenkeel.dev/subscriber=true.
  enabled: true

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Put on all three, for the selectors of your Prometheus.
  labels: {}

# For every pod.
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
