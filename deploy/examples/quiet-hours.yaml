# During office hours, only empty nodes are removed. At any time, at most a fifth of the nodes go at once.
apiVersion: v1
kind: ConfigMap
metadata: {name: evenkeel, namespace: kube-system}
data:
  budgets: |
    - nodes: 0
      reasons: [Underutilized, Drifted]
      schedule: "0 9 * * mon-fri"
      duration: 8h
      timeZone: Europe/Berlin
    - nodes: 20%
