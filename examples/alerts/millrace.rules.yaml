groups:
  - name: millrace
    rules:
      - alert: MillraceDown
        expr: up{job="millrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "millrace on {{ $labels.instance }} does not answer"
          description: "Start it again. What it had accepted is in its spool."

      - alert: MillraceBacklogIsOld
        expr: millrace_buffer_oldest_event_age_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Rows for {{ $labels.component_id }} have waited {{ $value | humanizeDuration }}"
          description: "`millrace top` says why. Nothing is lost yet; once the spool is full, sources are slowed."

      - alert: MillraceIsRejecting
        expr: increase(millrace_component_errors_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component_id }} is rejecting events"
          description: "`millrace rejects list --summary` gives the causes."

      - alert: MillraceRejectsAreWaiting
        expr: millrace_rejects_waiting_events > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} rejects wait on {{ $labels.instance }}"
          description: "Fix their cause and run `millrace rejects replay`, or discard them with `millrace rejects drop`."
