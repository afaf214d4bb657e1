# A change freeze: evenkeel removes no node by choice until this budget is deleted.
apiVersion: v1
kind: ConfigMap
metadata: {name: evenkeel, namespace: kube-system}
data:
  budgets: |
    - nodes: 0
