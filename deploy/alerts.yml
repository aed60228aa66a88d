# Prometheus alert rules. docs/monitoring.md has a runbook entry for each.
# They take one `job` to be the replicas of one store.
groups:
  - name: onceward
    rules:
      - alert: OncewardStoreDown
        expr: onceward_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, and refuses guarded requests."

      - alert: OncewardResultsUnsaved
        expr: onceward_unsaved_results > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} results that the store has not taken. Do not restart it."

      - alert: OncewardStoreErrors
        # A handler can break its own transaction, so tx says nothing about the store.
        expr: |
          sum by (job, instance) (rate(onceward_store_errors_total{method!="tx"}[5m]))
            / sum by (job, instance) (rate(onceward_store_call_seconds_count{method!="tx"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the store calls of {{ $labels.instance }} fail."

      - alert: OncewardStoreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(onceward_store_call_seconds_bucket{method="swap"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One store write in a hundred takes over 250 ms."

      - alert: OncewardUnknownOutcome
        expr: max by (job) (onceward_oldest_unknown_age_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "An operation has had an unknown outcome for {{ $value | humanizeDuration }}."

      - alert: OncewardUnknownOutcomesRising
        expr: max by (job) (onceward_unknown_outcomes - min_over_time(onceward_unknown_outcomes[10m])) >= 10
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} more operations have an unknown outcome than ten minutes ago."

      - alert: OncewardRecordUnreadable
        # The second part sees the first error, which creates the series and so is no increase.
        expr: |
          sum by (job) (
            increase(onceward_errors_total{code="record_unreadable"}[10m]) > 0
            or (onceward_errors_total{code="record_unreadable"} unless onceward_errors_total offset 10m)
          )
        labels: {severity: critical}
        annotations:
          summary: "Retries are refused because their records cannot be read."

      - alert: OncewardOverloaded
        expr: sum by (job, instance) (rate(onceward_errors_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns requests away for lack of room."

      - alert: OncewardJobsBackedUp
        expr: max by (job) (min_over_time(onceward_queued_jobs[5m])) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "At least {{ $value }} jobs wait for a worker."

      - alert: OncewardWebhooksFailing
        expr: |
          sum by (job) (rate(onceward_webhook_attempts_total{result="failed"}[15m]))
            / sum by (job) (rate(onceward_webhook_attempts_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most attempts to deliver a webhook fail."

      - alert: OncewardWebhooksUndelivered
        expr: max by (job) (onceward_failed_webhooks) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} webhooks were given up on."

      - alert: OncewardSweepBehind
        expr: min by (job) (onceward_sweep_lag_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "No replica has caught up with expired records for {{ $value | humanizeDuration }}."
