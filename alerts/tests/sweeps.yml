# Sweep storms, loops and stalls.
# Run with `promtool test rules alerts/tests/*.yml`.
rule_files: [../ibvigil.rules.yml]
evaluation_interval: 15s
group_eval_order: [ibvigil-fabrics, ibvigil-surveys, ibvigil-nodes, ibvigil-history]
tests:
  - name: IBSweepStorm fires on the eighth sweep, on its own fabric only, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 90x23 91+1x7 98x60}
      - {series: 'opensm_heavy_sweeps_total{fabric="b", instance="sm", result="ok", cause="change"}', values: 5x99}
    promql_expr_test:
      - {eval_time: 7m30s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m45s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStorm", severity="critical", fabric="a"}'}
      - {eval_time: 13m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSweepStorm fires for a burst before the first scrape
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: 0x99}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 8x99}
    promql_expr_test:
      - eval_time: 0s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStorm", severity="critical", fabric="a"}'}
      - {eval_time: 6m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSweepStorm fires for a burst after a restart of the agent
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x23 355x60}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 6x23 8x60}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStorm", severity="critical", fabric="a"}'}

  - name: IBSweepStorm fires for three sweeps of a minute each
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 0x23 1x3 2x3 3x60}
      - {series: 'opensm_heavy_sweep_duration_seconds_sum{fabric="a", instance="sm", cause="change"}', values: 0x23 60x3 120x3 180x60}
    promql_expr_test:
      - {eval_time: 7m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 8m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStorm", severity="critical", fabric="a"}'}

  - name: IBSweepStorm fires on a finding, and quotes stay text
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="it''s \"a\"", instance="sm", name="IBSweepStorm"}', values: 1x9}
      - {series: 'ibvigil_finding_culprit_info{fabric="it''s \"a\"", instance="sm", name="IBSweepStorm", culprit="{{ \"leaf\" }} <2>"}', values: 1x9}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStorm", severity="critical", fabric="it''s \"a\""}'}
    alert_rule_test:
      - eval_time: 1m
        alertname: IBSweepStorm
        exp_alerts:
          - exp_labels: {severity: critical, fabric: 'it''s "a"'}
            exp_annotations:
              summary: 'A storm of heavy sweeps on fabric it''s "a": {{ "leaf" }} <2>'
              culprit: '{{ "leaf" }} <2>'
              description: 'Find the flapping port on the named switch (ibqueryerrors, LinkDownedCounter), and have its cable reseated or replaced. Unless it is the only way to a switch or to the SM, disable it at the switch nearer to the SM (ibportstate LID PORT disable; undo with enable).'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBSweepStorm.md
              page_url: ''
              since: not known

  - name: IBSweepStorm is quiet for seven sweeps, for reboots and for routine
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 0x23 7x60}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="node"}', values: 0+9x80}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="routine"}', values: 0+2x80}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSweepStorm is quiet when Prometheus first meets an old agent
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 500x80}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSweepStorm is quiet for a sweep every five minutes on a host whose clock is ahead
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x199}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: 7200x199}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 0x19 1x19 2x19 3x19 4x19 5x19 6x19 7x19 8x19}
    promql_expr_test:
      - {eval_time: 44m, expr: 'max_over_time(ALERTS{alertstate="firing"}[44m])', exp_samples: []}

  - name: IBSweepLoop fires alone, and ends though the good sweep is never flushed
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="failed", cause="retry"}', values: 0x23 2+2x11 24x99}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="sm"}', values: 0x23 3+2x11 25x99}
      - {series: 'opensm_mad_timeouts_total{fabric="a", instance="sm"}', values: 0x23 3+2x11 25x99}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepLoop", severity="critical", fabric="a"}'}
      - eval_time: 8m45s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepLoop", severity="critical", fabric="a"}'}
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 13m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 15m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSweepLoop fires throughout when a sweep takes a minute
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="failed", cause="retry"}', values: 0x23 1x4 2x4 3x4 4x4 5x4}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="sm"}', values: 0x23 1x4 2x4 3x4 4x4 5x4}
    promql_expr_test:
      - {eval_time: 8m15s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 8m30s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepLoop", severity="critical", fabric="a"}'}
      - eval_time: 9m30s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepLoop", severity="critical", fabric="a"}'}
      - eval_time: 10m45s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepLoop", severity="critical", fabric="a"}'}

  - name: IBSweepLoop is quiet for two failures
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="failed", cause="retry"}', values: 0x23 2x20}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="sm"}', values: 0x23 2 0x20}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBSweepLoop is quiet for one failure after the last master was killed in a loop
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="old", result="failed", cause="retry"}', values: 25x60}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="old"}', values: 25x60}
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="new", result="failed", cause="change"}', values: 0x23 1x30}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="new"}', values: 0x23 1x30}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBSweepStorm is quiet during and after a loop
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="failed", cause="retry"}', values: 0x23 2+2x11 24x99}
      - {series: 'opensm_heavy_sweep_failures_in_a_row{fabric="a", instance="sm"}', values: 0x23 3+2x11 0x99}
    promql_expr_test:
      - {eval_time: 30m, expr: 'max_over_time(ALERTS{alertname="IBSweepStorm"}[30m])', exp_samples: []}

  - name: IBSweepStalled fires when traps arrive and no sweep ends
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 4x80}
      - {series: 'opensm_traps_total{fabric="a", instance="sm", trap="128"}', values: 0x23 5+5x19 100x40}
    promql_expr_test:
      - {eval_time: 8m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 9m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSweepStalled", severity="critical", fabric="a"}'}
      - {eval_time: 13m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSweepStalled is quiet for a few traps whose sweep is not flushed
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 4x80}
      - {series: 'opensm_traps_total{fabric="a", instance="sm", trap="128"}', values: 0x23 1+1x5 6x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSweepStalled is quiet while sweeps of a minute end
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="node"}', values: 0x3 1x3 2x3 3x3 4x3 5x3 6x3 7x3 8x3 9x3 10x3 11x3}
      - {series: 'opensm_traps_total{fabric="a", instance="sm", trap="128"}', values: 0+5x47}
    promql_expr_test:
      - {eval_time: 11m, expr: 'max_over_time(ALERTS{alertstate="firing"}[11m])', exp_samples: []}

  - name: IBSweepStalled is quiet for a log that never shows a sweep
    interval: 15s
    input_series:
      - {series: 'opensm_heavy_sweeps_total{fabric="a", instance="sm", result="ok", cause="change"}', values: 0x80}
      - {series: 'opensm_traps_total{fabric="a", instance="sm", trap="128"}', values: 0+5x80}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}
