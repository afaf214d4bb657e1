# One application as a Deployment in each zone: half of it in zone-a, and the rest shared evenly.
# Try `kubectl scale uniteddeployment shop --replicas=12`.
apiVersion: evenkeel.dev/v1alpha1
kind: UnitedDeployment
metadata: {name: shop, namespace: default}
spec:
  replicas: 4
  selector: {matchLabels: {app: shop}}
  template:
    deploymentTemplate:
      metadata: {labels: {app: shop}}
      spec:
        template:
          metadata: {labels: {app: shop}}
          spec:
            nodeSelector: {pool: general}
            containers:
              - {name: shop, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: 100m}}}
  topology:
    subsets:
      - name: a
        replicas: 50%
        nodeSelectorTerm: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}
      - name: b
        nodeSelectorTerm: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]}
      - name: c
        nodeSelectorTerm: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-c]}]}
