# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: netmend_ifHCInOctets_increase_status{instance="spiky"}
        values: 0 2 1 0
      - series: netmend_ifHCInOctets_increase_age_seconds{instance="silent"}
        values: 0+60x30
      - series: netmend_serve_healthy
        values: 1 0x30
    alert_rule_test:
      - { eval_time: 1m, alertname: NetmendSuspectValue, exp_alerts: [] }
      - eval_time: 2m
        alertname: NetmendSuspectValue
        exp_alerts:
          - exp_labels: { instance: spiky, severity: info }
            exp_annotations: { summary: spiky measured a value far from what was expected }
      - { eval_time: 15m, alertname: NetmendSilentSeries, exp_alerts: [] }
      - eval_time: 20m
        alertname: NetmendSilentSeries
        exp_alerts:
          - exp_labels: { instance: silent, severity: warning }
            exp_annotations: { summary: silent has not been measured for 20m 0s }
      - { eval_time: 5m, alertname: NetmendUnhealthy, exp_alerts: [] }
      - eval_time: 12m
        alertname: NetmendUnhealthy
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "netmend serve is down, behind, or cannot reach Prometheus" }
