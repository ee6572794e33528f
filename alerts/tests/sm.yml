# The SMs, as several nodes see them.
# Run with `promtool test rules alerts/tests/*.yml`.
rule_files: [../ibvigil.rules.yml]
evaluation_interval: 15s
group_eval_order: [ibvigil-fabrics, ibvigil-surveys, ibvigil-nodes, ibvigil-history]
tests:
  - name: IBSmDown fires once, on its own fabric only, and names the last master
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="n1"}', values: 1x3 0x19 1x9}
      - {series: 'infiniband_sm_up{fabric="a", instance="n2"}', values: 1x4 0x18 1x9}
      - {series: 'infiniband_sm_up{fabric="a", instance="n3"}', values: 1x40}
      - {series: 'infiniband_sm_up{fabric="b", instance="n1"}', values: 1x40}
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x3 stale}
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 1x3 0x19 1x9}
    promql_expr_test:
      - {eval_time: 2m30s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 3m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmDown", severity="critical", fabric="a"}'}
      - eval_time: 5m30s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmDown", severity="critical", fabric="a"}'}
      - {eval_time: 7m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 3m
        alertname: IBSmDown
        exp_alerts:
          - exp_labels: {severity: critical, fabric: a}
            exp_annotations:
              summary: 'No master SM answers on fabric a: sm1 (LID 1)'
              culprit: 'sm1 (LID 1)'
              description: 'Run sminfo. Restart the SM on the last master (OpenSM on a host, or in a managed switch from its console), or start a standby. Running jobs go on; new connections and rebooted hosts wait.'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBSmDown.md
              page_url: ''
              since: not known

  # Silent until the probe at 90 s, and that one waits 3 s for an SA that is still starting.
  - name: IBSmDown is quiet when nodes that backed off find OpenSM restarted
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x3 0x4 1x20}
      - {series: 'infiniband_sm_up{fabric="a", instance="n1"}', values: 1x3 0x6 1x20}
      - {series: 'infiniband_sm_up{fabric="a", instance="n2"}', values: 1x3 0x6 1x20}
    promql_expr_test:
      - {eval_time: 6m, expr: 'max_over_time(ALERTS{alertstate="firing"}[6m])', exp_samples: []}

  - name: IBSmDown is quiet when one node of two is cut off
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="n1"}', values: 1x40}
      - {series: 'infiniband_sm_up{fabric="a", instance="n2"}', values: 0x40}
      - {series: 'ibvigil_finding{fabric="a", instance="n2", name="IBSmDown"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBSmFailover fires alone when a standby takes 75 s
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x3 0x4 1x40}
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 1x3 0x8 1x40}
      - {series: 'infiniband_sm_master_is_new{fabric="a", instance="sm"}', values: 0x8 1x3 0x40}
      - {series: 'infiniband_sm_master_changes_total{fabric="a", instance="sm"}', values: 0x8 1x40}
    promql_expr_test:
      - {eval_time: 2m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 2m30s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmFailover", severity="warning", fabric="a"}'}
      - eval_time: 5m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmFailover", severity="warning", fabric="a"}'}
      - {eval_time: 8m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSmFailover is quiet for a restarted agent and for one moved node
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_master_changes_total{fabric="a", instance="n1"}', values: 2x8 0x30}
      - {series: 'infiniband_sm_master_changes_total{fabric="a", instance="n2"}', values: 0x8 1x30}
      - {series: 'infiniband_sm_master_changes_total{fabric="a", instance="n3"}', values: 0x39}
      - {series: 'ibvigil_finding{fabric="a", instance="n2", name="IBSmFailover"}', values: _x9 1x20}
    promql_expr_test:
      - {eval_time: 9m, expr: 'max_over_time(ALERTS{alertstate="firing"}[9m])', exp_samples: []}

  - name: IBSaUnresponsive fires after two minutes
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x40}
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 1x3 0x30}
      - {series: 'infiniband_sm_master_is_new{fabric="a", instance="sm"}', values: 0x40}
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSaUnresponsive"}', values: _x12 1x30}
    promql_expr_test:
      - {eval_time: 2m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 3m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSaUnresponsive", severity="critical", fabric="a"}'}

  - name: IBSaUnresponsive fires after ten for a new master
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x60}
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 1x3 0x60}
      - {series: 'infiniband_sm_master_is_new{fabric="a", instance="sm"}', values: 0x3 1x60}
      - {series: 'ibvigil_finding{fabric="a", instance="n1", name="IBSaUnresponsive"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 10m45s, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m45s])', exp_samples: []}
      - eval_time: 11m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSaUnresponsive", severity="critical", fabric="a"}'}

  - name: IBSaUnresponsive is quiet when one node of two gets no answer
    interval: 15s
    input_series:
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 0x40}
      - {series: 'infiniband_sa_up{fabric="a", instance="n1"}', values: 1x40}
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSaUnresponsive"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  # A compute node asks again after 1 min, and then not for 2 min.
  - name: IBSaUnresponsive is quiet for a silence of 75 s that nodes are slow to see the end of
    interval: 15s
    input_series:
      - {series: 'infiniband_sa_up{fabric="a", instance="sm"}', values: 1x3 0x4 1x30}
      - {series: 'infiniband_sa_up{fabric="a", instance="n1"}', values: 1x3 0x10 1x30}
      - {series: 'infiniband_sa_up{fabric="a", instance="n2"}', values: 1x4 0x10 1x30}
    promql_expr_test:
      - {eval_time: 8m, expr: 'max_over_time(ALERTS{alertstate="firing"}[8m])', exp_samples: []}

  - name: IBSmSplitBrain fires when one port sees two masters, and names both
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x60}
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x2", lid="2", name="sm2"}', values: 1x60}
      - {series: 'infiniband_sm_info{fabric="a", instance="n1", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 2m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 3m15s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmSplitBrain", severity="critical", fabric="a"}'}
      - eval_time: 14m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmSplitBrain", severity="critical", fabric="a"}'}
    alert_rule_test:
      - eval_time: 3m15s
        alertname: IBSmSplitBrain
        exp_alerts:
          - exp_labels: {severity: critical, fabric: a}
            exp_annotations:
              summary: 'Two SMs are master on fabric a: sm1 (LID 1), sm2 (LID 2)'
              culprit: 'sm1 (LID 1), sm2 (LID 2)'
              description: 'Stop one of the two masters; a managed switch may be running one. Then find why they do not see each other: a different SM_Key, or a broken path between them.'
              runbook_url: file:///usr/share/doc/ibvigil/runbooks/IBSmSplitBrain.md
              page_url: ''
              since: not known

  - name: IBSmSplitBrain fires as soon as an agent has the finding
    interval: 15s
    input_series:
      - {series: 'ibvigil_finding{fabric="a", instance="sm", name="IBSmSplitBrain"}', values: 1x4}
    promql_expr_test:
      - eval_time: 0s
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmSplitBrain", severity="critical", fabric="a"}'}

  - name: IBSmSplitBrain is quiet for an election
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x40}
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x2", lid="2", name="sm2"}', values: 1x3 stale}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBSmSplitBrain is quiet for two short elections with no master between or after them
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x4 0x6 1x1 0x30}
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1"}', values: 1x4 stale _x6 1x1 stale}
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x2"}', values: 1x4 stale _x6 1x1 stale}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertname="IBSmSplitBrain"}[10m])', exp_samples: []}

  - name: IBSmMastersDiffer fires when nodes disagree
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x60}
      - {series: 'infiniband_sm_info{fabric="a", instance="n1", state="master", guid="0x2", lid="2", name="sm2"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 10m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmMastersDiffer", severity="warning", fabric="a"}'}

  - name: IBSmMastersDiffer is quiet for two named fabrics, and for a node that is slow to hear
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_info{fabric="a", instance="sm", state="master", guid="0x1", lid="1", name="sm1"}', values: 1x60}
      - {series: 'infiniband_sm_info{fabric="b", instance="n1", state="master", guid="0x2", lid="2", name="sm2"}', values: 1x60}
      - {series: 'infiniband_sm_info{fabric="a", instance="n2", state="master", guid="0x3", lid="3", name="sm3"}', values: 1x20 stale}
    promql_expr_test:
      - {eval_time: 15m, expr: 'max_over_time(ALERTS{alertstate="firing"}[15m])', exp_samples: []}

  - name: IBSmNoStandby fires when an SM goes
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_answering{fabric="a", instance="sm"}', values: 2x3 1x30 2x9}
    promql_expr_test:
      - {eval_time: 5m45s, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmNoStandby", severity="warning", fabric="a"}'}
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: IBSmNoStandby is quiet for a lone SM, and for a restart
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_answering{fabric="a", instance="sm"}', values: 2x3 1x9 2x30}
      - {series: 'infiniband_sm_answering{fabric="b", instance="sm"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', exp_samples: []}

  - name: IBSmUnmonitored fires when only a standby's log is read
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x80}
      - {series: 'opensm_state{fabric="a", instance="sm", state="master"}', values: 0x80}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSmUnmonitored", severity="info", fabric="a"}'}

  - name: IBSmUnmonitored is quiet when the master's is
    interval: 15s
    input_series:
      - {series: 'opensm_log_records_total{fabric="a", instance="sm"}', values: 0x99}
      - {series: 'infiniband_sm_up{fabric="a", instance="sm"}', values: 1x80}
      - {series: 'opensm_state{fabric="a", instance="sm", state="master"}', values: 1x80}
    promql_expr_test:
      - {eval_time: 20m, expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}

  - name: IBSmDown is quiet for a node on two subnets that was cut off before a failover
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="n1", device="rail0"}', values: 0x30}
      - {series: 'infiniband_sm_watch_info{fabric="a", instance="n1", device="rail0", master="old", shared_name="true"}', values: 1x30}
      - {series: 'infiniband_sm_up{fabric="a", instance="n2", device="rail0"}', values: 1x30}
      - {series: 'infiniband_sm_watch_info{fabric="a", instance="n2", device="rail0", master="new", shared_name="true"}', values: 1x30}
      - {series: 'infiniband_sm_up{fabric="a", instance="n3", device="rail0"}', values: 1x30}
      - {series: 'infiniband_sm_watch_info{fabric="a", instance="n3", device="rail0", master="new", shared_name="true"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 6m, expr: 'ALERTS{alertname="IBSmDown"}', exp_samples: []}

  - name: IBSaUnresponsive fires for one of two subnets that share a name
    interval: 15s
    input_series:
      - {series: 'infiniband_sm_up{fabric="a", instance="n1", device="rail0"}', values: 1x30}
      - {series: 'infiniband_sa_up{fabric="a", instance="n1", device="rail0"}', values: 1x30}
      - {series: 'infiniband_sm_watch_info{fabric="a", instance="n1", device="rail0", master="rail0", shared_name="true"}', values: 1x30}
      - {series: 'infiniband_sm_up{fabric="a", instance="n1", device="rail1"}', values: 1x30}
      - {series: 'infiniband_sa_up{fabric="a", instance="n1", device="rail1"}', values: 1x3 0x26}
      - {series: 'infiniband_sm_watch_info{fabric="a", instance="n1", device="rail1", master="rail1", shared_name="true"}', values: 1x30}
      - {series: 'ibvigil_finding{fabric="a", instance="n1", name="IBSaUnresponsive"}', values: _x12 1x18}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="IBSaUnresponsive", severity="critical", fabric="a"}'}
