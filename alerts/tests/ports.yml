# Ports, links and agents.
# Run with `promtool test rules alerts/tests/*.yml`.
rule_files: [../ibvigil.rules.yml]
evaluation_interval: 1m
group_eval_order: [ibvigil-fabrics, ibvigil-surveys, ibvigil-nodes, ibvigil-history]
tests:
  - name: IBPortDown fires for a port that was active, once with its finding
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{instance="n1"}', values: 1x30}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x2 1x5 4x9}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 25e9x2 stale _x5 25e9x9}
      - {series: 'ibvigil_finding{fabric="a", instance="n1", name="IBPortDown", device="mlx5_0", port="1"}', values: _x4 1x4 stale}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 4m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBPortDown", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}
      - {eval_time: 12m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 4m
        alertname: IBPortDown
        exp_alerts:
          - exp_labels: {severity: warning, fabric: a, instance: n1, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: 'A port is down on fabric a: n1 mlx5_0[1]'
              culprit: 'n1 mlx5_0[1]'
              description: 'Run ibstat. Check the cable and the switch port at its other end, and drain the node if jobs need this port.'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBPortDown.md
              page_url: ''
              since: not known

  - name: IBPortDown fires for an adapter that is gone
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{instance="n1"}', values: 1x30}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x2 stale}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 25e9x2 stale}
    promql_expr_test:
      - eval_time: 4m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBPortDown", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBPortDown fires once after its fabric has been given a name
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{instance="n1"}', values: 1x30}
      - {series: 'infiniband_port_state_id{fabric="default", instance="n1", device="mlx5_0", port="1"}', values: 4x2 stale}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="default", instance="n1", device="mlx5_0", port="1"}', values: 25e9x2 stale}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: _x3 4x2 1x9}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: _x3 25e9x2 stale}
    promql_expr_test:
      - eval_time: 9m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBPortDown", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBPortDown is quiet for an uncabled port and a renamed device
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{instance="n1"}', values: 1x30}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_2", port="1"}', values: 1x20}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x2 stale}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 25e9x2 stale}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_1", port="1"}', values: _x3 4x20}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBLinkStuckInit fires
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 2x9}
      - {series: 'infiniband_port_physical_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 5x9}
    promql_expr_test:
      - {eval_time: 0s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkStuckInit", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBLinkStuckInit is quiet for a link that comes up
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 1 2 4x9}
      - {series: 'infiniband_port_physical_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 2 5x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'max_over_time(ALERTS{alertstate="firing"}[9m])', exp_samples: []}

  - name: IBLinkDegraded fires below the rate that it had
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x9}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 25e9x2 12.5e9x9}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 4m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkDegraded", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBLinkDegraded is quiet for an upgrade
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x9}
      - {series: 'infiniband_port_rate_bytes_per_second{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 12.5e9x2 25e9x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'max_over_time(ALERTS{alertstate="firing"}[9m])', exp_samples: []}

  - name: IBLinkFlapping fires for five downs after a reset
    interval: 1m
    input_series:
      - {series: 'infiniband_port_link_downed_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 40 0 2 4 5x20}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 4m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkFlapping", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBLinkFlapping fires once for a link that two nodes see
    interval: 1m
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="n1", name="IBLinkFlapping", guid="0x20", port="5"}', values: 1x5}
      - {series: 'ibvigil_finding_culprit_info{fabric="a", instance="n1", name="IBLinkFlapping", guid="0x20", port="5", culprit="leaf02[5] - spine00[3]"}', values: 1x5}
      - {series: 'ibvigil_finding{fabric="a", instance="n2", name="IBLinkFlapping", guid="0x20", port="5"}', values: 1x5}
      - {series: 'ibvigil_finding_culprit_info{fabric="a", instance="n2", name="IBLinkFlapping", guid="0x20", port="5", culprit="leaf02[5] - spine00[3]"}', values: 1x5}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkFlapping", severity="warning", fabric="a", guid="0x20", port="5"}'}
    alert_rule_test:
      - eval_time: 1m
        alertname: IBLinkFlapping
        exp_alerts:
          - exp_labels: {severity: warning, fabric: a, guid: "0x20", port: "5"}
            exp_annotations:
              summary: 'A link keeps going down on fabric a: leaf02[5] - spine00[3]'
              culprit: 'leaf02[5] - spine00[3]'
              description: 'Have the cable reseated or replaced. Unless it is the only way to a switch or to the SM, disable it at the switch nearer to the SM (ibportstate LID PORT disable; undo with enable).'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBLinkFlapping.md
              page_url: ''
              since: not known

  - name: IBLinkFlapping is quiet for a reboot
    interval: 1m
    input_series:
      - {series: 'infiniband_port_link_downed_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 40 41 42 43x20}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBLinkErrors fires for errors of several kinds
    interval: 1m
    input_series:
      - {series: 'infiniband_port_symbol_error_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 9000 9060x20}
      - {series: 'infiniband_port_receive_errors_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0 0 40x20}
    promql_expr_test:
      - {eval_time: 1m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 2m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkErrors", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}
      - {eval_time: 13m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBLinkErrors fires for five retrainings
    interval: 1m
    input_series:
      - {series: 'infiniband_port_link_error_recovery_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 7 11 12x20}
    promql_expr_test:
      - {eval_time: 1m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 2m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkErrors", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  # The second port's counter was stuck before its other errors came.
  - name: IBLinkErrors fires until a counter that stuck is reset
    interval: 1m
    input_series:
      - {series: 'infiniband_port_symbol_error_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x6 65535x30 stale _ 65535x20 0x9}
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="symbol_error"}', values: 0x6 1x30 stale _ 1x20 0x9}
      - {series: 'infiniband_port_receive_errors_total{fabric="a", instance="n1", device="mlx5_1", port="1"}', values: 0x6 500x70}
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_1", port="1", counter="symbol_error"}', values: 1x70}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x70}
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_1", port="1"}', values: 4x70}
    promql_expr_test:
      - eval_time: 58m
        expr: max without (alertstate) (ALERTS{alertname="IBLinkErrors", alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBLinkErrors", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}
      - {eval_time: 65m, expr: 'ALERTS{alertname="IBLinkErrors"}', exp_samples: []}

  - name: IBLinkErrors is quiet for old errors, and for those of retraining
    interval: 1m
    input_series:
      - {series: 'infiniband_port_symbol_error_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 9000 9099x13 9900x20}
      - {series: 'infiniband_port_link_downed_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x14 1x20}
    promql_expr_test:
      - {eval_time: 30m, expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', exp_samples: []}

  # The agent starts after the link, so it shows neither a state below Active nor a LinkDowned.
  - name: IBLinkErrors is quiet for the errors and discards of a reboot
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 4x5 stale _x2 4x20}
      - {series: 'infiniband_port_link_downed_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x5 stale _x2 0x20}
      - {series: 'infiniband_port_transmit_packets_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 1e9x5 stale _x2 50+50x20}
      - {series: 'infiniband_port_symbol_error_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x5 stale _x2 500x20}
      - {series: 'infiniband_port_transmit_discards_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x5 stale _x2 500x20}
    promql_expr_test:
      - {eval_time: 25m, expr: 'max_over_time(ALERTS{alertstate="firing"}[25m])', exp_samples: []}

  - name: IBCongestion fires for discards and for waiting
    interval: 1m
    input_series:
      - {series: 'infiniband_port_transmit_discards_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0x5 100x9}
      - {series: 'infiniband_port_transmit_wait_total{fabric="a", instance="n1", device="mlx5_1", port="1"}', values: 0+9e9x9}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBCongestion", severity="warning", fabric="a", instance="n1", device="mlx5_0", port="1"}'}
          - {value: 1, labels: '{alertname="IBCongestion", severity="warning", fabric="a", instance="n1", device="mlx5_1", port="1"}'}

  - name: IBCongestion is quiet below both
    interval: 1m
    input_series:
      - {series: 'infiniband_port_transmit_discards_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0 99x9}
      - {series: 'infiniband_port_transmit_wait_total{fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 0+3e9x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'max_over_time(ALERTS{alertstate="firing"}[9m])', exp_samples: []}

  - name: IBCounterSaturated fires
    interval: 1m
    input_series:
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="symbol_error"}', values: 1x5}
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="link_downed"}', values: 1x5}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBCounterSaturated", severity="info", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBCounterSaturated fires for a counter that only the agent judges
    interval: 1m
    input_series:
      - {series: 'ibvigil_finding{name="IBCounterSaturated", fabric="a", instance="n1", device="mlx5_0", port="1"}', values: 1x5}
    promql_expr_test:
      - eval_time: 1m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBCounterSaturated", severity="info", fabric="a", instance="n1", device="mlx5_0", port="1"}'}

  - name: IBCounterSaturated is quiet for traffic counters
    interval: 1m
    input_series:
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="symbol_error"}', values: 0x5}
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="transmit_wait"}', values: 1x5}
    promql_expr_test:
      - {eval_time: 5m, expr: 'max_over_time(ALERTS{alertstate="firing"}[5m])', exp_samples: []}

  - name: Stuck wait counters are one alert for the fabric, and one that has just filled is IBCongestion
    interval: 1m
    input_series:
      - {series: 'infiniband_port_saturated{fabric="a", instance="n1", device="mlx5_0", port="1", counter="transmit_wait"}', values: 1x5}
      - {series: 'infiniband_port_saturated{fabric="a", instance="n2", device="mlx5_0", port="1", counter="transmit_wait"}', values: _ 1x4}
      - {series: 'infiniband_port_transmit_wait_total{fabric="a", instance="n2", device="mlx5_0", port="1"}', values: 0 4294967295x4}
      - {series: 'ibvigil_finding{name="IBCounterSaturated", fabric="a", instance="n1"}', values: 1x5}
      - {series: 'ibvigil_finding{name="IBCounterSaturated", fabric="a", instance="n2"}', values: _ 1x4}
      - {series: 'ibvigil_finding{name="IBCongestion", fabric="a", instance="n2", device="mlx5_0", port="1"}', values: _ 1x4}
    promql_expr_test:
      - eval_time: 3m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBCounterSaturated", severity="info", fabric="a"}'}
          - {value: 1, labels: '{alertname="IBCongestion", severity="warning", fabric="a", instance="n2", device="mlx5_0", port="1"}'}

  - name: IBAgentDown fires whatever the job is called
    interval: 1m
    input_series:
      - {series: 'infiniband_port_state_id{job="hpc", instance="n1", fabric="a"}', values: 4x2 stale}
      - {series: 'up{job="hpc", instance="n1"}', values: 1x2 0x200}
    promql_expr_test:
      - {eval_time: 7m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 8m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBAgentDown", severity="warning", fabric="a", instance="n1"}'}
      - eval_time: 3h
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBAgentDown", severity="warning", fabric="a", instance="n1"}'}

  - name: IBAgentDown is quiet for a reboot, and for another exporter
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{job="hpc", instance="n1"}', values: 1x2 stale _x3 1x20}
      - {series: 'up{job="hpc", instance="n1"}', values: 1x2 0x3 1x20}
      - {series: 'up{job="node", instance="n1"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 25m, expr: 'max_over_time(ALERTS{alertstate="firing"}[25m])', exp_samples: []}

  - name: IBSourceFailing fires for an unreadable log, and for a source that worked
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{job="hpc", instance="n1"}', values: 1x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="log", target="/l"}', values: 0x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="port"}', values: 0x30}
      - {series: 'ibvigil_source_last_success_timestamp_seconds{job="hpc", instance="n1", source="port"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 10m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSourceFailing", severity="warning", fabric="default", instance="n1", source="log", target="/l"}'}
          - {value: 1, labels: '{alertname="IBSourceFailing", severity="warning", fabric="default", instance="n1", source="port"}'}

  - name: IBSourceFailing fires for a stall of a source that never worked
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{job="hpc", instance="n1"}', values: 1x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="evaluator"}', values: 0x30}
      - {series: 'ibvigil_source_stalled{job="hpc", instance="n1", source="evaluator"}', values: 1x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="port", target="mlx5_0:1"}', values: 0x30}
      - {series: 'ibvigil_source_stalled{job="hpc", instance="n1", source="port", target="mlx5_0:1"}', values: 1x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="sm"}', values: 0x30}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSourceFailing", source="evaluator"}'}
          - {value: 1, labels: '{alertname="IBSourceFailing", source="port"}'}

  - name: IBSourceFailing is quiet for a source that never could work
    interval: 1m
    input_series:
      - {series: 'ibvigil_build_info{job="hpc", instance="n1"}', values: 1x30}
      - {series: 'ibvigil_source_up{job="hpc", instance="n1", source="sm"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 30m, expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', exp_samples: []}
