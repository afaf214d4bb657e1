rule_files: [../../../deploy/helm/evenkeel/files/alerts.yaml]
tests:
  - name: a standby is no cause for alarm, and a service with only standbys is
    interval: 1m
    input_series:
      - {series: 'evenkeel_watcher_silence_seconds{job="evenkeel",cluster="c"}', values: 3x20}
      - {series: 'evenkeel_service_active{job="evenkeel",cluster="c",service="planner",instance="a"}', values: 1x10 0x10}
      - {series: 'evenkeel_service_active{job="evenkeel",cluster="c",service="planner",instance="b"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="EvenkeelServiceHasNoLeader",service="planner"}', value: 1}]
  - name: no metrics at all
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="EvenkeelDown"}', value: 1}]
