# Prometheus alert rules for wirefft. They expect its scrape job to be named "wirefft".
groups:
  - name: wirefft
    rules:
      - alert: WirefftDown
        expr: up{job="wirefft"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer; see journalctl -u wirefft"

      - alert: WirefftUnhealthy
        expr: wirefft_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Valid rows do not reach every output of {{ $labels.instance }}; wirefft status says why"

      - alert: WirefftRestarting
        expr: resets(wirefft_uptime_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting; see journalctl -u wirefft"

      - alert: WirefftSamplesMissing
        expr: >
          rate(wirefft_samples_missing_total[5m])
          > 0.001 * (rate(wirefft_samples_total[5m]) + rate(wirefft_samples_missing_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks over 0.1% of its samples"

      - alert: WirefftHostDropsPackets
        expr: rate(wirefft_packets_dropped_total{cause=~"kernel|ring"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} overflows at the {{ $labels.cause }}; its log names the setting"

      - alert: WirefftRingFilling
        expr: avg_over_time(wirefft_ring_fill_ratio[5m]) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "The engine of {{ $labels.instance }} barely keeps up"

      - alert: WirefftRowsDropped
        expr: increase(wirefft_rows_dropped_total[5m]) > 0 or increase(wirefft_output_errors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.output }} on {{ $labels.instance }} is full, failing or too slow"

      - alert: WirefftSegmentsChurning
        expr: increase(wirefft_segments_total[15m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "The sender of {{ $labels.instance }} keeps restarting or retuning"

      - alert: WirefftClockOffset
        expr: abs(wirefft_clock_offset_seconds) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Row times on {{ $labels.instance }} are {{ $value | humanizeDuration }} from the host's clock"

      - alert: WirefftClipping
        expr: wirefft_signal_clipped_ratio > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Signal {{ $labels.signal }} on {{ $labels.instance }} clips; lower its gain"

      - alert: WirefftSnapshotsLost
        expr: increase(wirefft_snapshots_skipped_total[15m]) + increase(wirefft_snapshot_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not save a snapshot; its log says why"

      - alert: WirefftReloadRefused
        expr: increase(wirefft_reloads_refused_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its config, and still runs the one before"
