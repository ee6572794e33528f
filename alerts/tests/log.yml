# The other alerts from the log.
# Run with `promtool test rules alerts/tests/*.yml`.
rule_files: [../ibvigil.rules.yml]
evaluation_interval: 15s
group_eval_order: [ibvigil-fabrics, ibvigil-surveys, ibvigil-nodes, ibvigil-history]
tests:
  - name: IBSaSendFailures fires at 10, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_send_failures_total{fabric="a", instance="sm", class="SA", attribute="PathRecord"}', values: 50x43 60x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSaSendFailures", severity="critical", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSaSendFailures is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_send_failures_total{fabric="a", instance="sm", class="SA", attribute="PathRecord"}', values: 50x43 59x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSendFailures fires at 10, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_send_failures_total{fabric="a", instance="sm", class="PerfMgt"}', values: 50x43 60x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSendFailures", severity="warning", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSendFailures is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_send_failures_total{fabric="a", instance="sm", class="PerfMgt"}', values: 50x43 59x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBMadTimeouts fires at 10, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_mad_timeouts_total{fabric="a", instance="sm", attribute="NodeInfo"}', values: 50x43 60x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBMadTimeouts", severity="warning", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBMadTimeouts is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_mad_timeouts_total{fabric="a", instance="sm", attribute="NodeInfo"}', values: 50x43 59x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBMulticastJoinRejected fires at 10, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_multicast_join_rejects_total{fabric="a", instance="sm", reason="other"}', values: 50x43 60x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBMulticastJoinRejected", severity="warning", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBMulticastJoinRejected is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_multicast_join_rejects_total{fabric="a", instance="sm", reason="other"}', values: 50x43 59x60}
      - {series: 'opensm_multicast_join_rejects_total{fabric="a", instance="sm", reason="harmless_group"}', values: 0+99x80}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBRouteBroken fires at 5, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="1F07"}', values: 50x43 55x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBRouteBroken", severity="critical", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBRouteBroken is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="1F07"}', values: 50x43 54x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBDuplicateGuid fires at 1, and ends
    interval: 15s
    input_series:
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="0D01"}', values: 50x43 51x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBDuplicateGuid", severity="warning", fabric="a"}'}
      - {eval_time: 22m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBDuplicateGuid is quiet below that
    interval: 15s
    input_series:
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="0D01"}', values: 50x43 50x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSaSendFailures fires for a series that appears with its burst
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'ibvigil_build_info{instance="sm"}', values: 1x40}
      - {series: 'opensm_send_failures_total{fabric="a", instance="sm", class="SA", attribute="MCMemberRecord"}', values: _x8 10 12x30}
    promql_expr_test:
      - eval_time: 2m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSaSendFailures", severity="critical", fabric="a"}'}
    alert_rule_test:
      - eval_time: 2m30s
        alertname: IBSaSendFailures
        exp_alerts:
          - exp_labels: {severity: critical, fabric: a}
            exp_annotations:
              summary: 'OpenSM cannot send SA replies on fabric a: MCMemberRecord'
              culprit: 'MCMemberRecord'
              description: 'Likely the SA has a backlog and is answering clients'' retries. Find the busiest requesters and stop them. If it goes on, fail over to the standby.'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBSaSendFailures.md
              page_url: ''
              since: not known

  - name: IBMadTimeouts is quiet after the storm that caused them
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSweepStorm"}', values: _x24 1x8 stale}
      - {series: 'opensm_mad_timeouts_total{fabric="a", instance="sm"}', values: 0x23 5+5x7 40x60}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertname="IBMadTimeouts"}[20m])', exp_samples: []}

  - name: IBMadTimeouts fires if they go on after the storm
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSweepStorm"}', values: _x24 1x8 stale}
      - {series: 'opensm_mad_timeouts_total{fabric="a", instance="sm"}', values: 0x23 5+5x60}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBMadTimeouts", severity="warning", fabric="a"}'}

  - name: IBSmStartFailed fires once for two agents, and ends
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSmStartFailed"}', values: 1x8 stale}
      - {series: 'ibvigil_finding{fabric="a", instance="other", name="IBSmStartFailed"}', values: 1x8 stale}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmStartFailed", severity="critical", fabric="a"}'}
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSmStartFailed is quiet without the finding
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="AC01"}', values: 0+1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBNodesLost fires once for two agents, and ends
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBNodesLost"}', values: 1x8 stale}
      - {series: 'ibvigil_finding{fabric="a", instance="other", name="IBNodesLost"}', values: 1x8 stale}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBNodesLost", severity="warning", fabric="a"}'}
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBNodesLost is quiet without the finding
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="AC01"}', values: 0+1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBRoutingFallback fires once for two agents, and ends
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBRoutingFallback"}', values: 1x8 stale}
      - {series: 'ibvigil_finding{fabric="a", instance="other", name="IBRoutingFallback"}', values: 1x8 stale}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBRoutingFallback", severity="warning", fabric="a"}'}
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBRoutingFallback is quiet without the finding
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'ibvigil_log_reader_start_time_seconds{instance="sm"}', values: -9999x99}
      - {series: 'opensm_errors_total{fabric="a", instance="sm", code="AC01"}', values: 0+1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}
