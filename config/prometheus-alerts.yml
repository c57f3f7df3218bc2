# Alert rules for Prometheus. They expect a scrape job called stbfilter.
groups:
  - name: stbfilter
    rules:
      - alert: StbfilterDown
        expr: up{job="stbfilter"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer; check the service and the token"

      - alert: StbfilterChannelLost
        expr: >-
          stbfilter_channel_watched == 0
          unless ignoring (state) stbfilter_channel_state{state="disabled"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.channel }} is not watched; the panel gives the cause"

      # The receiver has already waited for the channel's own time.
      - alert: StbfilterChannelFault
        expr: stbfilter_channel_fault == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.channel }} has a {{ $labels.fault }} alarm; check its source"

      - alert: StbfilterDroppingDatagrams
        expr: increase(stbfilter_channel_errors_total{kind="local_drops"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} loses datagrams in the receiver; free some CPU"

      - alert: StbfilterFilterFailed
        expr: stbfilter_filters_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} filters did not load, and count nothing; see the panel"

      # Those alarms that StbfilterChannelFault does not account for.
      - alert: StbfilterAlarm
        expr: >-
          stbfilter_alarms
          - (sum without (channel, fault) (stbfilter_channel_fault) or stbfilter_alarms * 0) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an alarm, such as a full disk; see the panel"

      - alert: StbfilterRestarting
        expr: resets(stbfilter_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting; see its log"
