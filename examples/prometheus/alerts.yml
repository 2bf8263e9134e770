# For: netmend serve http://localhost:9090 --query ifHCInOctets --counter
# Put your own metric's name in the first two rules.
groups:
  - name: netmend
    rules:
      - alert: NetmendSuspectValue
        expr: netmend_ifHCInOctets_increase_status == 1
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} measured a value far from what was expected"

      # The age goes on growing once a series is inactive, so this holds until it is forgotten.
      - alert: NetmendSilentSeries
        expr: netmend_ifHCInOctets_increase_age_seconds > 15 * 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not been measured for {{ $value | humanizeDuration }}"

      - alert: NetmendUnhealthy
        expr: netmend_serve_healthy == 0 or up{job="netmend"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "netmend serve is down, behind, or cannot reach Prometheus"

      - alert: NetmendSeriesLeftOut
        expr: netmend_serve_refused_series > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "netmend serve leaves out {{ $value }} series; see --max-series"
