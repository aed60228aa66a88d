# Run with: promtool test rules deploy/alerts_test.yml
# Each test lists every alert that fires, so it also shows that the others do not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an outage, but not a blip
    interval: 1m
    input_series:
      - {series: 'onceward_store_up{job="o",instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'onceward_store_up{job="o",instance="b"}', values: 1x5}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardStoreDown",alertstate="firing",severity="critical",job="o",instance="a"}', value: 1}

  - name: results that stay unsaved
    interval: 1m
    input_series:
      - {series: 'onceward_unsaved_results{job="o",instance="a"}', values: 0 2 0 3 3 3}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardResultsUnsaved",alertstate="firing",severity="critical",job="o",instance="a"}', value: 1}

  - name: store errors, but not a handler's
    interval: 1m
    input_series:
      - {series: 'onceward_store_errors_total{job="o",instance="a",method="swap"}', values: 0x15 10+10x15}
      - {series: 'onceward_store_errors_total{job="o",instance="a",method="tx"}', values: 0+50x31}
      - {series: 'onceward_store_call_seconds_count{job="o",instance="a",method="swap"}', values: 0+100x31}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardStoreErrors",alertstate="firing",severity="warning",job="o",instance="a"}', value: 1}

  - name: slow writes
    interval: 1m
    input_series:
      - {series: 'onceward_store_call_seconds_bucket{job="o",instance="a",method="swap",le="0.25"}', values: 0+100x15 1590+90x20}
      - {series: 'onceward_store_call_seconds_bucket{job="o",instance="a",method="swap",le="1"}', values: 0+100x36}
      - {series: 'onceward_store_call_seconds_bucket{job="o",instance="a",method="swap",le="+Inf"}', values: 0+100x36}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardStoreSlow",alertstate="firing",severity="warning",job="o"}', value: 1}

  - name: one alert for an old unknown, however many replicas see it
    interval: 1m
    input_series:
      - {series: 'onceward_oldest_unknown_age_seconds{job="o",instance="a"}', values: 0+60x20}
      - {series: 'onceward_oldest_unknown_age_seconds{job="o",instance="b"}', values: 0+60x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardUnknownOutcome",alertstate="firing",severity="warning",job="o"}', value: 1}

  - name: a burst of unknowns, but not a standing number
    interval: 1m
    input_series:
      - {series: 'onceward_unknown_outcomes{job="o",instance="a"}', values: 50x15 62x15}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardUnknownOutcomesRising",alertstate="firing",severity="critical",job="o"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples: []

  - name: the very first unreadable record, and a later one
    interval: 1m
    input_series:
      - {series: 'onceward_errors_total{job="o",instance="a",code="record_unreadable"}', values: _x5 1x20 2x5}
      - {series: 'onceward_errors_total{job="o",instance="a",code="key_reused"}', values: 0+1x31}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardRecordUnreadable",alertstate="firing",severity="critical",job="o"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 28m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardRecordUnreadable",alertstate="firing",severity="critical",job="o"}', value: 1}

  - name: lasting overload, but not one burst
    interval: 1m
    input_series:
      - {series: 'onceward_errors_total{job="o",instance="a",code="overloaded"}', values: 0 9x10 10+5x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardOverloaded",alertstate="firing",severity="warning",job="o",instance="a"}', value: 1}

  - name: a queue that stays long
    interval: 1m
    input_series:
      - {series: 'onceward_queued_jobs{job="o",instance="a"}', values: 0 5000x4 0 5000x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 26m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardJobsBackedUp",alertstate="firing",severity="warning",job="o"}', value: 1}

  - name: a receiver that goes down
    interval: 1m
    input_series:
      - {series: 'onceward_webhook_attempts_total{job="o",instance="a",result="delivered"}', values: 0+10x20 200x40}
      - {series: 'onceward_webhook_attempts_total{job="o",instance="a",result="failed"}', values: 0+1x20 30+10x40}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardWebhooksFailing",alertstate="firing",severity="warning",job="o"}', value: 1}

  - name: a webhook that was given up on
    interval: 1m
    input_series:
      - {series: 'onceward_failed_webhooks{job="o",instance="a"}', values: 0 0 1}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardWebhooksUndelivered",alertstate="firing",severity="warning",job="o"}', value: 1}

  - name: no replica's sweep catches up
    interval: 1m
    input_series:
      - {series: 'onceward_sweep_lag_seconds{job="o",instance="a"}', values: 0+60x40}
      - {series: 'onceward_sweep_lag_seconds{job="o",instance="b"}', values: 1x20 60+60x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 40m
        exp_samples:
          - {labels: 'ALERTS{alertname="OncewardSweepBehind",alertstate="firing",severity="warning",job="o"}', value: 1}
