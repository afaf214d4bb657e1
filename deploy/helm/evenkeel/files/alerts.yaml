# Prometheus rules. The chart narrows the job selector to its own release.
groups:
  - name: evenkeel
    rules:
      - alert: EvenkeelDown
        expr: absent(evenkeel_watcher_silence_seconds{job=~".*evenkeel.*"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No actuator is at work, so evenkeel scales nothing.
          description: Look at /readyz of the actuator, at NATS, and at who holds the Lease cluster-autoscaler.
      - alert: EvenkeelServiceHasNoLeader
        expr: max by (cluster, service) (evenkeel_service_active{job=~".*evenkeel.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the {{ $labels.service }} is at work for {{ $labels.cluster }}, or it makes no progress.
          description: The body of its /readyz says why.
      - alert: EvenkeelTargetDown
        expr: up{job=~".*evenkeel.*"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: evenkeel at {{ $labels.instance }} does not answer.
          description: Read that pod's log and events.
      - alert: EvenkeelWatcherSilent
        expr: max by (cluster) (evenkeel_watcher_silence_seconds{job=~".*evenkeel.*"}) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The watcher of {{ $labels.cluster }} is silent, so new pods are not seen and no node is removed.
          description: Look at the watcher's log and at the API server.
      - alert: EvenkeelPodsPending
        expr: max by (cluster) (evenkeel_oldest_pending_pod_seconds{job=~".*evenkeel.*"}) > 1200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod in {{ $labels.cluster }} has waited {{ $value | humanizeDuration }} for a node.
          description: Run `evenkeel explain pod NAME`.
      - alert: EvenkeelOrdersFailing
        # Cluster API accepts a scale-up whatever the stock, so there only the back-offs show a failure.
        expr: >-
          sum by (cluster, action) (increase(evenkeel_orders_total{job=~".*evenkeel.*",result=~"failed|out-of-stock"}[30m])) > 3
          or label_replace(
            max by (cluster) (sum by (cluster, node_group) (increase(evenkeel_backoffs_total{job=~".*evenkeel.*"}[1h]))) >= 2,
            "action", "scale-up", "", "")
        labels: {severity: warning}
        annotations:
          summary: Orders of the kind {{ $labels.action }} keep failing in {{ $labels.cluster }}.
          description: Run `evenkeel audit --since 1h`.
      - alert: EvenkeelScaleDownStopped
        expr: max by (cluster) (evenkeel_problems{job=~".*evenkeel.*",stops_scale_down="true"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An object that cannot be read stops scale-down in {{ $labels.cluster }}.
          description: Run `evenkeel plan`, which lists the problems.
      - alert: EvenkeelClusterUnhealthy
        expr: cluster_autoscaler_cluster_safe_to_autoscale{job=~".*evenkeel.*"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: So many nodes are unready that evenkeel removes none.
          description: The limits are --max-total-unready-percentage and --ok-total-unready-count.
      - alert: EvenkeelLogRepaired
        expr: time() - max by (cluster) (evenkeel_log_repaired_timestamp_seconds{job=~".*evenkeel.*"}) < 3600
        labels: {severity: warning}
        annotations:
          summary: The disk of the log of {{ $labels.cluster }} was full or damaged.
          description: Run `evenkeel audit --since 2h`, which says what was lost.
      - alert: EvenkeelPaused
        expr: max by (cluster, direction) (evenkeel_paused{job=~".*evenkeel.*"}) == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Scaling {{ $labels.direction }} has been paused for six hours in {{ $labels.cluster }}.
          description: The switch is the ConfigMap evenkeel.
