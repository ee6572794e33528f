# Printed by `ibvigil rules`. To change a threshold, edit the configuration and print them again.
# Needs Prometheus 2.42 or later.
groups:

  - name: ibvigil-fabrics
    interval: 15s
    rules:
      # What causes and maintenance account for. A location is a node (GUID) or a port (GUID[5]).
      - record: fabric:ibvigil_out_of_sight:info
        expr: |
          group by (fabric) (last_over_time(ibvigil_fabric_unread_nodes[2h]) unless on (fabric) ibvigil_fabric_unread_nodes)

      - record: location:ibvigil_finding_cover:info
        expr: |
          label_replace(
            group by (fabric, name, location) (ibvigil_finding_cover_info),
            "guid", "$1", "location", "(0x[0-9a-f]+).*"
          )
          or location:ibvigil_finding_cover:info{name=~"IBSwitchDown|IBLinkDown|IBLinkDegraded|IBCablingChanged"} and on (fabric) fabric:ibvigil_out_of_sight:info

      - record: link:ibvigil_finding_far_end:info
        expr: |
          group by (fabric, name, guid, port) (
            label_replace(location:ibvigil_finding_cover:info, "port", "$1", "location", ".*\\[(.+)]")
            and location:ibvigil_finding_cover:info{location=~".*[0-9]]"}
          )

      - record: location:ibvigil_maintenance_end:timestamp_seconds
        expr: |
          max by (fabric, instance, location) (ibvigil_maintenance_end_timestamp_seconds)
          or location:ibvigil_maintenance_end:timestamp_seconds > time() unless on (instance) ibvigil_source_up{source="state"}

      - record: location:ibvigil_maintenance:info
        expr: |
          label_replace(
            group by (fabric, location) (location:ibvigil_maintenance_end:timestamp_seconds),
            "guid", "$1", "location", "(0x[0-9a-f]+).*"
          )

      # Each :increase below is exact, where increase() would extrapolate. Log counters start at
      # zero, so all of one counts if it was started, reset or first seen within the window.
      - record: instance:ibvigil_log_reader_start_time_seconds:now
        expr: |
          ibvigil_log_reader_start_time_seconds

      - record: instance:ibvigil_log_reader_is_new:1m
        expr: |
          time() - instance:ibvigil_log_reader_start_time_seconds:now < 60
          unless instance:ibvigil_log_reader_start_time_seconds:now
            == instance:ibvigil_log_reader_start_time_seconds:now offset 1m

      - record: fabric:opensm_failed_sweeps:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{result="failed"})
              - sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{result="failed"} offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{result="failed"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: fabric:opensm_link_traps:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_traps_total{trap="128"})
              - sum by (fabric, job, instance, log) (opensm_traps_total{trap="128"} offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_traps_total{trap="128"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: instance:ibvigil_log_reader_is_new:3m
        expr: |
          time() - instance:ibvigil_log_reader_start_time_seconds:now < 180
          unless instance:ibvigil_log_reader_start_time_seconds:now
            == instance:ibvigil_log_reader_start_time_seconds:now offset 3m

      - record: fabric:opensm_ended_sweeps:increase3m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total)
              - sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total offset 3m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:3m
            or
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total)
              and on (job, instance) (instance:ibvigil_log_reader_is_new:3m or opensm_log_records_total offset 3m)
          )

      - record: instance:ibvigil_log_reader_is_new:5m
        expr: |
          time() - instance:ibvigil_log_reader_start_time_seconds:now < 300
          unless instance:ibvigil_log_reader_start_time_seconds:now
            == instance:ibvigil_log_reader_start_time_seconds:now offset 5m

      - record: fabric:opensm_storm_sweeps:increase5m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{cause=~"change|retry"})
              - sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{cause=~"change|retry"} offset 5m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:5m
            or
            sum by (fabric, job, instance, log) (opensm_heavy_sweeps_total{cause=~"change|retry"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:5m or opensm_log_records_total offset 5m)
          )

      - record: fabric:opensm_storm_sweep_seconds:increase5m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_heavy_sweep_duration_seconds_sum{cause=~"change|retry"})
              - sum by (fabric, job, instance, log) (opensm_heavy_sweep_duration_seconds_sum{cause=~"change|retry"} offset 5m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:5m
            or
            sum by (fabric, job, instance, log) (opensm_heavy_sweep_duration_seconds_sum{cause=~"change|retry"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:5m or opensm_log_records_total offset 5m)
          )

      - record: fabric:opensm_sa_send_failures:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_send_failures_total{class="SA"})
              - sum by (fabric, job, instance, log) (opensm_send_failures_total{class="SA"} offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_send_failures_total{class="SA"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: fabric:opensm_other_send_failures:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_send_failures_total{class!="SA"})
              - sum by (fabric, job, instance, log) (opensm_send_failures_total{class!="SA"} offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_send_failures_total{class!="SA"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: fabric:opensm_mad_timeouts:increase5m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_mad_timeouts_total)
              - sum by (fabric, job, instance, log) (opensm_mad_timeouts_total offset 5m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:5m
            or
            sum by (fabric, job, instance, log) (opensm_mad_timeouts_total)
              and on (job, instance) (instance:ibvigil_log_reader_is_new:5m or opensm_log_records_total offset 5m)
          )

      - record: fabric:opensm_explained_timeouts:increase5m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_mad_timeouts_explained_total)
              - sum by (fabric, job, instance, log) (opensm_mad_timeouts_explained_total offset 5m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:5m
            or
            sum by (fabric, job, instance, log) (opensm_mad_timeouts_explained_total)
              and on (job, instance) (instance:ibvigil_log_reader_is_new:5m or opensm_log_records_total offset 5m)
          )

      - record: fabric:opensm_join_rejects:increase5m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_multicast_join_rejects_total{reason!="harmless_group"})
              - sum by (fabric, job, instance, log) (opensm_multicast_join_rejects_total{reason!="harmless_group"} offset 5m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:5m
            or
            sum by (fabric, job, instance, log) (opensm_multicast_join_rejects_total{reason!="harmless_group"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:5m or opensm_log_records_total offset 5m)
          )

      - record: fabric:opensm_dead_ends:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_errors_total{code="1F07"})
              - sum by (fabric, job, instance, log) (opensm_errors_total{code="1F07"} offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_errors_total{code="1F07"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: instance:ibvigil_log_reader_is_new:10m
        expr: |
          time() - instance:ibvigil_log_reader_start_time_seconds:now < 600
          unless instance:ibvigil_log_reader_start_time_seconds:now
            == instance:ibvigil_log_reader_start_time_seconds:now offset 10m

      - record: fabric:opensm_duplicate_guids:increase10m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_errors_total{code=~"0D01|0D15"})
              - sum by (fabric, job, instance, log) (opensm_errors_total{code=~"0D01|0D15"} offset 10m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:10m
            or
            sum by (fabric, job, instance, log) (opensm_errors_total{code=~"0D01|0D15"})
              and on (job, instance) (instance:ibvigil_log_reader_is_new:10m or opensm_log_records_total offset 10m)
          )

      # The share of a fabric's ports that get an answer.
      - record: fabric:infiniband_sm_up:avg
        expr: |
          avg by (fabric) (infiniband_sm_up)

      - record: fabric:infiniband_sa_up:avg
        expr: |
          avg by (fabric) (infiniband_sa_up)

      - record: fabric:infiniband_sm_up:min_of_subnets
        expr: |
          min by (fabric) (
            avg by (fabric, master) (
              infiniband_sm_up * on (fabric, job, instance, device, port) group_left (master) infiniband_sm_watch_info
            )
            and on (fabric, master) (
              infiniband_sm_watch_info{sm_host="true"}
              or count by (fabric, master) (infiniband_sm_watch_info{shared_name="true"}) > on (fabric) group_left ()
                count by (fabric) (count by (fabric, job, instance) (infiniband_sm_watch_info{shared_name="true"})) / 2
            )
          )

      - record: fabric:infiniband_sm_answering:now
        expr: |
          max by (fabric) (infiniband_sm_answering)

      - record: fabric:infiniband_sm_answering:highest
        expr: |
          max without (span) (
            max_over_time(fabric:infiniband_sm_answering:now[1h])
            or max_over_time(fabric:infiniband_sm_answering:max2w[3h])
          )

      - record: instance:opensm_process_memory_growth:bytes
        expr: |
          opensm_process_resident_memory_bytes - opensm_process_resident_memory_bytes offset 6h >= 256 * 2^20
          and opensm_process_resident_memory_bytes / opensm_process_resident_memory_bytes offset 6h >= 1.5
          and opensm_process_resident_memory_bytes / opensm_process_resident_memory_bytes offset 1h > 1.01
          and time() - opensm_process_start_time_seconds > 25200

      - record: fabric:opensm_sa_requests:rate1m
        expr: |
          max by (fabric) (sum without (attribute) (
            rate(opensm_sa_requests_total[1m]) or irate(opensm_sa_requests_total[5m])
          ))

      - record: fabric:opensm_sa_dropped:increase1m
        expr: |
          max by (fabric) (
            sum by (fabric, job, instance, log) (opensm_sa_dropped_total)
              - sum by (fabric, job, instance, log) (opensm_sa_dropped_total offset 1m) >= 0
              unless on (job, instance) instance:ibvigil_log_reader_is_new:1m
            or
            sum by (fabric, job, instance, log) (opensm_sa_dropped_total)
              and on (job, instance) (instance:ibvigil_log_reader_is_new:1m or opensm_log_records_total offset 1m)
          )

      - record: fabric:opensm_sa_top_requester_requests_per_second:max
        expr: |
          max by (fabric) (opensm_sa_top_requester_requests_per_second or 0 * opensm_sa_source_info)

      - alert: IBSmStartFailed
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBSmStartFailed", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSmStartFailed"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSmStartFailed"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSmStartFailed"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            OpenSM cannot start on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmStartFailed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmStartFailed', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmStartFailed', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSmStartFailed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Check that the port in opensm.conf exists and is up (ibstat), that ib_umad is loaded, and that no other SM runs on it. Then restart OpenSM.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmStartFailed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmStartFailed{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmStartFailed.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmStartFailed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmStartFailed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmDown
        expr: |
          fabric:infiniband_sm_up:avg < 0.5
          or
          fabric:infiniband_sm_up:min_of_subnets < 0.5
        for: 1m45s
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            No master SM answers on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]) unless fabric_guid:infiniband_sm_master:count) or on () topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]) unless fabric_guid:infiniband_sm_master:count) or on () topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSmDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Run sminfo. Restart the SM on the last master (OpenSM on a host, or in a managed switch from its console), or start a standby. Running jobs go on; new connections and rebooted hosts wait.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmDown{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmDown.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmSplitBrain
        expr: |
          fabric:infiniband_sm_masters_seen_by_a_port:max > 1
          and min_over_time(fabric:infiniband_sm_masters_seen_by_a_port:max[3m]) > 1
          and fabric:infiniband_sm_masters_seen_by_a_port:max offset 3m > 1
          or
          max by (fabric, guid, port) (ibvigil_finding{name="IBSmSplitBrain", device=""})
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            Two SMs are master on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmSplitBrain', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmSplitBrain', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmSplitBrain', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSmSplitBrain', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Stop one of the two masters; a managed switch may be running one. Then find why they do not see each other: a different SM_Key, or a broken path between them.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmSplitBrain', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmSplitBrain{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmSplitBrain.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmSplitBrain', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmSplitBrain', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBDuplicateGuid
        expr: |
          fabric:opensm_duplicate_guids:increase10m >= 1
          or
          max by (fabric, guid, port) (ibvigil_finding{name="IBDuplicateGuid", device=""})
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            Two nodes have one GUID on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBDuplicateGuid', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBDuplicateGuid', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBDuplicateGuid', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBDuplicateGuid', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Unplug one of the two devices, then give it a GUID of its own. If a cable was just moved, the next sweep clears this.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBDuplicateGuid', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBDuplicateGuid{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBDuplicateGuid.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBDuplicateGuid', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBDuplicateGuid', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSwitchDown
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBSwitchDown", device=""})
            or
            max by (fabric, guid, port) (ALERTS{alertname="IBSwitchDown", alertstate="firing", instance=""})
            and on (fabric) fabric:ibvigil_out_of_sight:info
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSwitchDown"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSwitchDown"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSwitchDown"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            A switch is down on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSwitchDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSwitchDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSwitchDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSwitchDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Drain the hosts that are cut off. Check the switch's power and management port, and power-cycle it if it is hung. If it is gone for good, run ibvigil forget with its GUID on each --fabric node.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSwitchDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSwitchDown{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSwitchDown.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSwitchDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSwitchDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSweepLoop
        expr: |
          (
            max by (fabric) (
              opensm_heavy_sweep_failures_in_a_row >= 3
              unless opensm_heavy_sweep_failures_in_a_row == opensm_heavy_sweep_failures_in_a_row offset 1m
            )
            and fabric:opensm_failed_sweeps:increase1m > 0
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSweepLoop", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSweepLoop"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSweepLoop"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSweepLoop"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown"}[1m]))
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            Heavy sweeps keep failing on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSweepLoop', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepLoop', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepLoop', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSweepLoop', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            OpenSM cannot finish configuring the fabric. If a switch is named, reboot it. If a routing engine is named, restore the topology it needs or allow a fallback.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSweepLoop', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSweepLoop{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSweepLoop.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSweepLoop', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSweepLoop', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSweepStalled
        expr: |
          (
            min_over_time(fabric:opensm_link_traps:increase1m[3m]) > 0
            and fabric:opensm_link_traps:increase1m offset 3m > 0
            and fabric:opensm_ended_sweeps:increase3m == 0
            and on (fabric) (opensm_routing_engine_info or opensm_heavy_sweeps_total > 0)
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSweepStalled", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSweepLoop", alertstate="firing"}[1m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSweepStalled"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSweepStalled"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSweepStalled"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            Link traps keep arriving and no sweep ends on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSweepStalled', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepStalled', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepStalled', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSweepStalled', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            {{ with printf "ibvigil_finding_advice_info{name='IBLinkFlapping', fabric=%q}"
              $labels.fabric | query | sortByLabel "advice" -}}
            {{ . | first | label "advice" }}{{ else -}}
            Do not restart the SM first. On the named switches find each flapping port (ibqueryerrors, LinkDownedCounter). Unless it is the only way to a switch or to the SM, disable it at the switch nearer to the SM (ibportstate LID PORT disable; undo with enable).{{ end }}{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSweepStalled', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSweepStalled{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSweepStalled.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSweepStalled', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSweepStalled', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSweepStorm
        expr: |
          (
            (
              fabric:opensm_storm_sweeps:increase5m >= 8
              or fabric:opensm_storm_sweeps:increase5m >= 3 and fabric:opensm_storm_sweep_seconds:increase5m >= 150
            )
            unless on (fabric) max_over_time(opensm_heavy_sweep_failures_in_a_row[10m]) >= 3
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSweepStorm", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmSplitBrain|IBSweepLoop|IBSweepStalled", alertstate="firing"}[6m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSweepStorm"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSweepStorm"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSweepStorm"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            A storm of heavy sweeps on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSweepStorm', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepStorm', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSweepStorm', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSweepStorm', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            {{ with printf "ibvigil_finding_advice_info{name='IBLinkFlapping', fabric=%q}"
              $labels.fabric | query | sortByLabel "advice" -}}
            {{ . | first | label "advice" }}{{ else -}}
            Find the flapping port on the named switch (ibqueryerrors, LinkDownedCounter), and have its cable reseated or replaced. Unless it is the only way to a switch or to the SM, disable it at the switch nearer to the SM (ibportstate LID PORT disable; undo with enable).{{ end }}{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSweepStorm', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSweepStorm{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSweepStorm.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSweepStorm', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSweepStorm', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSaFlood
        expr: |
          (
            min_over_time(fabric:opensm_sa_top_requester_requests_per_second:max[45s]) >= 1000
            and on (fabric) (
              opensm_sa_top_requester_requests_per_second offset 45s >= 1000
              and opensm_sa_top_requester_requests_per_second >= 1000
              and timestamp(opensm_sa_top_requester_requests_per_second)
                - timestamp(opensm_sa_top_requester_requests_per_second offset 45s) > 44
            )
            or
            fabric:opensm_sa_dropped:increase1m >= 5
            or
            min_over_time(fabric:opensm_sa_requests:rate1m[3m]) >= 5000
            and fabric:opensm_sa_requests:rate1m offset 3m >= 5000
            and (fabric:infiniband_sa_response_seconds:median > 1 or fabric:infiniband_sa_up:avg < 0.5)
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSaFlood", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSaFlood"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSaFlood"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSaFlood"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            The SA is flooded on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSaFlood', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaFlood', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, opensm_sa_top_requester_requests_per_second{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaFlood', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, opensm_sa_top_requester_requests_per_second{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSaFlood', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Stop the job or daemon on the named host. If the load is fabric-wide, hold job starts and cache path records on the clients (ibacm).{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSaFlood', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSaFlood{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSaFlood.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSaFlood', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSaFlood', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSaUnresponsive
        expr: |
          (
            (max_over_time(fabric:infiniband_sa_up:avg[2m]) < 0.5
            and fabric:infiniband_sa_up:avg offset 2m < 0.5
            or max_over_time(fabric:infiniband_sa_up:min_of_subnets[2m]) < 0.5
            and fabric:infiniband_sa_up:min_of_subnets offset 2m < 0.5)
            and on (fabric) max by (fabric, guid, port) (ibvigil_finding{name="IBSaUnresponsive", device=""})
            unless fabric:infiniband_sm_up:avg < 0.5
            unless fabric:infiniband_sm_up:min_of_subnets < 0.5
            unless (fabric:infiniband_sm_master_is_new:avg >= 0.5 unless fabric:infiniband_sm_master_is_new:avg offset 10m >= 0.5)
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSweepLoop|IBSweepStalled|IBSweepStorm|IBSaFlood", alertstate="firing"}[1m])
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            The SA does not answer on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSaUnresponsive', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaUnresponsive', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaUnresponsive', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSaUnresponsive', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Look for a long sweep or a flood in the master's log, on its host or switch. If there is neither, the SM is stuck: fail over to the standby or restart it.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSaUnresponsive', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSaUnresponsive{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSaUnresponsive.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSaUnresponsive', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSaUnresponsive', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSaSendFailures
        expr: |
          (
            fabric:opensm_sa_send_failures:increase1m >= 10
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSaSendFailures", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSaFlood", alertstate="firing"}[2m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSaSendFailures"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSaSendFailures"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSaSendFailures"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            OpenSM cannot send SA replies on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSaSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaSendFailures', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (attribute) (rate(opensm_send_failures_total{class=\"SA\"}[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaSendFailures', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (attribute) (rate(opensm_send_failures_total{class=\"SA\"}[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSaSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Likely the SA has a backlog and is answering clients' retries. Find the busiest requesters and stop them. If it goes on, fail over to the standby.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSaSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSaSendFailures{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSaSendFailures.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSaSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSaSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBLinkDown
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkDown", device=""})
            or
            max by (fabric, guid, port) (ALERTS{alertname="IBLinkDown", alertstate="firing", instance=""})
            and on (fabric) fabric:ibvigil_out_of_sight:info
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkDown"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkDown"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkDown"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown"}[1m]))
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link between switches is down on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Reseat the cable at both ends, and replace it if the link stays down. If it was removed for good, run ibvigil forget with either end on each --fabric node.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkDown{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkDown.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBNodesLost
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBNodesLost", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBNodesLost"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBNodesLost"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBNodesLost"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown|IBLinkDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown|IBLinkDown"}[11m]))
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            Nodes stopped answering on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBNodesLost', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBNodesLost', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBNodesLost', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBNodesLost', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Check the power and management port of the named switch, or the switch that the lost hosts share. If it runs, check its uplinks. Drain the jobs on those hosts.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBNodesLost', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBNodesLost{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBNodesLost.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBNodesLost', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBNodesLost', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBRouteBroken
        expr: |
          (
            fabric:opensm_dead_ends:increase1m >= 5
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBRouteBroken", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSweepLoop|IBSweepStalled", alertstate="firing"}[2m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBRouteBroken"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBRouteBroken"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBRouteBroken"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: critical}
        annotations:
          summary: |-
            Routes are broken on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBRouteBroken', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBRouteBroken', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBRouteBroken', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBRouteBroken', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Run ibvigil trace between the two ends. Force a heavy sweep (pkill -HUP opensm on the master's host, or from the console of its switch); if the route stays broken, check the named switch and the routing engine.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBRouteBroken', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBRouteBroken{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBRouteBroken.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBRouteBroken', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBRouteBroken', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBRoutingFallback
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBRoutingFallback", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSweepLoop", alertstate="firing"}[1m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSweepLoop"}[1m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBRoutingFallback"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBRoutingFallback"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBRoutingFallback"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            The routing engine failed and another took over on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBRoutingFallback', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBRoutingFallback', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBRoutingFallback', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBRoutingFallback', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            The configured routing engine gave up, so routes may be slow or may deadlock. Its errors in the log say why: often a missing switch or root GUID file, or a miscabled link.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBRoutingFallback', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBRoutingFallback{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBRoutingFallback.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBRoutingFallback', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBRoutingFallback', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBMadTimeouts
        expr: |
          (
            (fabric:opensm_mad_timeouts:increase5m - fabric:opensm_explained_timeouts:increase5m
              or fabric:opensm_mad_timeouts:increase5m) >= 10
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBMadTimeouts", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSweepLoop|IBSweepStalled|IBSweepStorm|IBNodesLost", alertstate="firing"}[6m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSweepLoop|IBSweepStalled|IBSweepStorm|IBNodesLost"}[6m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBMadTimeouts"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBMadTimeouts"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBMadTimeouts"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            OpenSM's MADs time out on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBMadTimeouts', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBMadTimeouts', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (attribute) (rate(opensm_mad_timeouts_total[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBMadTimeouts', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (attribute) (rate(opensm_mad_timeouts_total[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBMadTimeouts', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Follow the named route (smpquery -D nodeinfo ROUTE, one hop shorter each time). The first hop that is silent is a hung node or a bad cable. The M_Key is rarely the cause.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBMadTimeouts', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBMadTimeouts{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBMadTimeouts.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBMadTimeouts', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBMadTimeouts', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSaBusy
        expr: |
          (
            min_over_time(fabric:opensm_sa_requests:rate1m[3m]) >= 5000
            and fabric:opensm_sa_requests:rate1m offset 3m >= 5000
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSaBusy", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSaFlood", alertstate="firing"}[1m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSaFlood"}[1m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSaBusy"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSaBusy"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSaBusy"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            The SA is busy on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSaBusy', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaBusy', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, opensm_sa_top_requester_requests_per_second{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSaBusy', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, opensm_sa_top_requester_requests_per_second{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSaBusy', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            See who is asking. Stagger job starts, or cache path records on the clients (ibacm), before the SA falls behind.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSaBusy', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSaBusy{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSaBusy.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSaBusy', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSaBusy', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSendFailures
        expr: |
          (
            fabric:opensm_other_send_failures:increase1m >= 10
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBSendFailures", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSendFailures"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSendFailures"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSendFailures"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            OpenSM cannot send MADs on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSendFailures', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (class, attribute) (rate(opensm_send_failures_total{class!=\"SA\"}[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.class }} {{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSendFailures', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum by (class, attribute) (rate(opensm_send_failures_total{class!=\"SA\"}[5m]) and on (fabric) opensm_log_records_total{fabric=%[1]q}))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ .Labels.class }} {{ .Labels.attribute }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            OpenSM's host cannot send these MADs. Check its port (ibstat) and the kernel log (dmesg) for driver or firmware errors.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSendFailures{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSendFailures.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSendFailures', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBMulticastJoinRejected
        expr: |
          (
            fabric:opensm_join_rejects:increase5m >= 10
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBMulticastJoinRejected", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBMulticastJoinRejected"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBMulticastJoinRejected"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBMulticastJoinRejected"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            Multicast joins are rejected on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBMulticastJoinRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBMulticastJoinRejected', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBMulticastJoinRejected', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBMulticastJoinRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Compare the named ports' MTU, rate and partition with the group's (saquery -g). Fix the port, or lower the group's rate or MTU in partitions.conf.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBMulticastJoinRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBMulticastJoinRejected{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBMulticastJoinRejected.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBMulticastJoinRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBMulticastJoinRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmFailover
        expr: |
          (
            fabric:infiniband_sm_master_changed:avg >= 0.5
            or
            max by (fabric) (
              ibvigil_finding{name="IBSmFailover"} and on (fabric, job, instance) opensm_log_records_total
            )
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmSplitBrain", alertstate="firing"}[6m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSmFailover"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSmFailover"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSmFailover"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            The master SM changed on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmFailover', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmFailover', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]) unless fabric_guid:infiniband_sm_master:count) or on () topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmFailover', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            {{ range $n, $_ := printf "topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]) unless fabric_guid:infiniband_sm_master:count) or on () topk(1, sum_over_time(fabric_guid:infiniband_sm_master:count{fabric=%[1]q}[10m]))" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSmFailover', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Find why the old master left (its log, its host or switch, its link), and bring it back as a standby.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmFailover', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmFailover{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmFailover.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmFailover', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmFailover', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmConfigRejected
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBSmConfigRejected", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSmConfigRejected"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSmConfigRejected"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSmConfigRejected"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            OpenSM has rejected its configuration on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmConfigRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmConfigRejected', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmConfigRejected', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSmConfigRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Correct the file on every SM host, and send OpenSM SIGHUP.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmConfigRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmConfigRejected{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmConfigRejected.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmConfigRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmConfigRejected', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmError
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBSmError", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmStartFailed|IBSmSplitBrain|IBDuplicateGuid|IBSweepLoop|IBSweepStalled|IBSweepStorm|IBSaFlood|IBNodesLost|IBRoutingFallback|IBMadTimeouts|IBSmFailover", alertstate="firing"}[11m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSmStartFailed|IBDuplicateGuid|IBSweepLoop|IBSweepStalled|IBSweepStorm|IBSaFlood|IBNodesLost|IBRoutingFallback|IBMadTimeouts"}[11m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSmError"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSmError"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSmError"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            OpenSM has logged a serious error on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmError', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmError', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmError', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSmError', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Run ibvigil analyze on the SM's host, and ibvigil explain with the line.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmError', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmError{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmError.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmError', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmError', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmNoStandby
        expr: |
          (
            fabric:infiniband_sm_answering:now < fabric:infiniband_sm_answering:highest
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSmFailover", alertstate="firing"}[1m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSmNoStandby"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSmNoStandby"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSmNoStandby"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        for: 5m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            An SM is missing on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSmNoStandby', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmNoStandby', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            a standby; SMs that answer: {{ $value }}{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSmNoStandby', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            a standby; SMs that answer: {{ $value }}{{ end }}
          description: |-
            {{ $it := printf "name='IBSmNoStandby', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Start the missing SM (OpenSM on a host, or in a managed switch from its console). Until then, losing the master leaves the fabric unmanaged.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSmNoStandby', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmNoStandby{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmNoStandby.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSmNoStandby', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSmNoStandby', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBCablingChanged
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBCablingChanged", device=""})
            or
            max by (fabric, guid, port) (ALERTS{alertname="IBCablingChanged", alertstate="firing", instance=""})
            and on (fabric) fabric:ibvigil_out_of_sight:info
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBCablingChanged"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBCablingChanged"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBCablingChanged"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A port leads elsewhere than it did on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBCablingChanged', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCablingChanged', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCablingChanged', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBCablingChanged', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Plug the cables back as they should be. If the change was meant, run ibvigil forget with the named ports on each --fabric node.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBCablingChanged', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBCablingChanged{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBCablingChanged.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBCablingChanged', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBCablingChanged', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSwitchHardware
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBSwitchHardware", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBSwitchHardware"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBSwitchHardware"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBSwitchHardware"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A switch is too hot or has a bad fan on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBSwitchHardware', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSwitchHardware', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBSwitchHardware', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBSwitchHardware', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Check the switch's air flow and the aisle's temperature, and replace a fan whose light is not green. Fans can be replaced while the switch runs.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBSwitchHardware', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSwitchHardware{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSwitchHardware.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBSwitchHardware', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBSwitchHardware', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBFirmwareMixed
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBFirmwareMixed", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBFirmwareMixed"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBFirmwareMixed"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBFirmwareMixed"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
        keep_firing_for: 30s
        labels: {severity: info}
        annotations:
          summary: |-
            Devices of one model run different firmware on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBFirmwareMixed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBFirmwareMixed', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          culprit: |-
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBFirmwareMixed', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}
          description: |-
            {{ $it := printf "name='IBFirmwareMixed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Bring them to one version at the next maintenance. A device runs new firmware only after it has been reset.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBFirmwareMixed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBFirmwareMixed{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBFirmwareMixed.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBFirmwareMixed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBFirmwareMixed', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmMemoryGrowth
        expr: |
          max by (fabric) (instance:opensm_process_memory_growth:bytes)
        for: 1h15m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            OpenSM's memory keeps growing on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ range $n, $_ := printf "instance:opensm_process_memory_growth:bytes{fabric=%[1]q}" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}OpenSM on {{ .Labels.instance }}{{ else }}not known{{ end }}
          culprit: |-
            {{ range $n, $_ := printf "instance:opensm_process_memory_growth:bytes{fabric=%[1]q}" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}OpenSM on {{ .Labels.instance }}{{ else }}not known{{ end }}
          description: |-
            Plan a restart or a failover before OpenSM runs out of memory, and look for errors that repeat in its log.
          runbook_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmMemoryGrowth{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmMemoryGrowth.md" }}{{ end }}
          page_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}

      - alert: IBSmUnmonitored
        expr: |
          (
            fabric:infiniband_sm_up:avg > 0.5
            unless on (fabric) (
              opensm_log_records_total
              unless on (job, instance, log) (opensm_state{state="master"} == 0 or opensm_up == 0)
            )
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown", alertstate="firing"}[1m])
        for: 15m
        keep_firing_for: 30s
        labels: {severity: info}
        annotations:
          summary: |-
            No agent reads the master's log on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}
          culprit: |-
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}
          description: |-
            Run the agent on the master's host with read access to its log. An SM inside a switch has no log to read.
          runbook_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmUnmonitored{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmUnmonitored.md" }}{{ end }}
          page_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}

  - name: ibvigil-surveys
    interval: 3m
    rules:
      - record: site:ibvigil_web_info:one
        expr: |
          topk(1,
            2 * max by (url) (ibvigil_web_info and on (instance) opensm_log_records_total)
            or max by (url) (ibvigil_web_info)
          )

      - record: port:infiniband_guid_seen_timestamp_seconds:now
        expr: |
          time() * group by (instance, device, port, guid) (infiniband_port_info{guid!=""})

      - record: port:infiniband_guid_seen_timestamp_seconds:highest
        expr: |
          max without (span) (
            max_over_time(port:infiniband_guid_seen_timestamp_seconds:now[1h])
            or max_over_time(port:infiniband_guid_seen_timestamp_seconds:max2w[3h])
          )

      - record: port:infiniband_guid:info
        expr: |
          topk by (instance, device, port) (1, port:infiniband_guid_seen_timestamp_seconds:highest) > bool 0

      - record: instance:ibvigil_seen_timestamp_seconds:now
        expr: |
          time() * group by (fabric, job, instance) (
            infiniband_port_state_id or opensm_log_records_total
            or on (job, instance) label_replace(ibvigil_build_info, "fabric", "default", "", "")
          )

      - record: instance:ibvigil_seen_timestamp_seconds:highest
        expr: |
          max without (span) (
            max_over_time(instance:ibvigil_seen_timestamp_seconds:now[1h])
            or max_over_time(instance:ibvigil_seen_timestamp_seconds:max2w[3h])
          )

      - record: instance:ibvigil_agent:info
        expr: |
          topk by (job, instance) (1, instance:ibvigil_seen_timestamp_seconds:highest) > bool 0

      - record: source:ibvigil_source_failing:zero
        expr: |
          max by (fabric, instance, source, target) (
            (
              ibvigil_source_up == 0 and (ibvigil_source_last_success_timestamp_seconds or ibvigil_source_stalled)
              or ibvigil_source_up{source=~"log|console|alertmanager|discovery|fabric"} == 0
            )
            * on (job, instance) group_left (fabric) instance:ibvigil_agent:info
          )

      - record: port:infiniband_active_rate_bytes_per_second:highest
        expr: |
          max without (span) (
            max_over_time(port:infiniband_active_rate_bytes_per_second:now[1h])
            or max_over_time(port:infiniband_active_rate_bytes_per_second:max2w[3h])
          )

      - record: instance:infiniband_ports_up:highest
        expr: |
          max without (span) (
            max_over_time(instance:infiniband_ports_up:now[1h])
            or max_over_time(instance:infiniband_ports_up:max2w[3h])
          )

      - record: port:infiniband_physical_errors:increase10m
        expr: |
          infiniband_port_symbol_error_total
            - min_over_time(infiniband_port_symbol_error_total[10m]) > 0
        labels: {counter: symbol_error}

      - record: port:infiniband_physical_errors:increase10m
        expr: |
          infiniband_port_link_error_recovery_total
            - min_over_time(infiniband_port_link_error_recovery_total[10m]) > 0
        labels: {counter: link_error_recovery}

      - record: port:infiniband_physical_errors:increase10m
        expr: |
          infiniband_port_receive_errors_total
            - min_over_time(infiniband_port_receive_errors_total[10m]) > 0
        labels: {counter: receive_errors}

      - record: port:infiniband_physical_errors:increase10m
        expr: |
          infiniband_port_local_link_integrity_errors_total
            - min_over_time(infiniband_port_local_link_integrity_errors_total[10m]) > 0
        labels: {counter: local_link_integrity_errors}

      - record: port:infiniband_physical_errors:increase10m
        expr: |
          infiniband_port_excessive_buffer_overrun_errors_total
            - min_over_time(infiniband_port_excessive_buffer_overrun_errors_total[10m]) > 0
        labels: {counter: excessive_buffer_overrun_errors}

      - record: port:infiniband_saturated:one
        expr: |
          infiniband_port_saturated{counter=~"link_downed|symbol_error|link_error_recovery|receive_errors|local_link_integrity_errors|excessive_buffer_overrun_errors|transmit_discards"} == 1

      - record: port:infiniband_flapping:count
        expr: |
          max by (fabric, instance, device, port) (
            infiniband_port_link_downed_total
            - min_over_time(infiniband_port_link_downed_total[10m])
          ) >= 5

      - record: port:infiniband_stuck_during_linkflapping:bool
        expr: |
          port:infiniband_saturated:one{counter=~"link_downed"}
          and (
            last_over_time(port:infiniband_stuck_during_linkflapping:bool[10m])
            or (port:infiniband_saturated:one{counter=~"link_downed"} unless port:infiniband_saturated:one{counter=~"link_downed"} offset 5m)
              and on (fabric, instance, device, port) ALERTS{alertname="IBLinkFlapping"}
              and on (fabric, instance, device, port) infiniband_port_state_id offset 8m
          )

      - record: port:infiniband_erring:count
        expr: |
          (
            sum by (fabric, instance, device, port) (port:infiniband_physical_errors:increase10m) >= 100
            or sum by (fabric, instance, device, port) (port:infiniband_physical_errors:increase10m{counter="link_error_recovery"}) >= 5
            or sum by (fabric, instance, device, port) (port:infiniband_physical_errors:increase10m{counter="local_link_integrity_errors"}) >= 3
            or sum by (fabric, instance, device, port) (port:infiniband_physical_errors:increase10m{counter="excessive_buffer_overrun_errors"}) >= 3
          )
          unless on (instance, device, port) (
            min_over_time(infiniband_port_state_id[10m]) < 4
            or changes(infiniband_port_link_downed_total[10m]) > 0
            or resets(infiniband_port_transmit_packets_total[10m]) > 0
          )

      - record: port:infiniband_stuck_during_linkerrors:bool
        expr: |
          port:infiniband_saturated:one{counter=~"symbol_error|link_error_recovery|receive_errors|local_link_integrity_errors|excessive_buffer_overrun_errors"}
          and (
            last_over_time(port:infiniband_stuck_during_linkerrors:bool[10m])
            or (port:infiniband_saturated:one{counter=~"symbol_error|link_error_recovery|receive_errors|local_link_integrity_errors|excessive_buffer_overrun_errors"} unless port:infiniband_saturated:one{counter=~"symbol_error|link_error_recovery|receive_errors|local_link_integrity_errors|excessive_buffer_overrun_errors"} offset 5m)
              and on (fabric, instance, device, port) ALERTS{alertname="IBLinkErrors"}
              and on (fabric, instance, device, port) infiniband_port_state_id offset 8m
          )

      - record: port:infiniband_congested:count
        expr: |
          max by (fabric, instance, device, port) (
            infiniband_port_transmit_discards_total
            - min_over_time(infiniband_port_transmit_discards_total[5m]) >= 100
            or rate(infiniband_port_transmit_wait_total[5m]) >= 100000000
          )
          unless on (instance, device, port) (
            min_over_time(infiniband_port_state_id[5m]) < 4
            or changes(infiniband_port_link_downed_total[5m]) > 0
            or resets(infiniband_port_transmit_packets_total[5m]) > 0
          )

      - record: port:infiniband_stuck_during_congestion:bool
        expr: |
          port:infiniband_saturated:one{counter=~"transmit_discards"}
          and (
            last_over_time(port:infiniband_stuck_during_congestion:bool[10m])
            or (port:infiniband_saturated:one{counter=~"transmit_discards"} unless port:infiniband_saturated:one{counter=~"transmit_discards"} offset 5m)
              and on (fabric, instance, device, port) ALERTS{alertname="IBCongestion"}
              and on (fabric, instance, device, port) infiniband_port_state_id offset 8m
          )

      # For dashboards.
      - record: instance:infiniband_transmit_data_bytes:rate5m
        expr: |
          sum by (fabric, instance) (rate(infiniband_port_transmit_data_bytes_total[5m]))

      - record: fabric:infiniband_transmit_data_bytes:rate5m
        expr: |
          sum by (fabric) (instance:infiniband_transmit_data_bytes:rate5m)

      - record: instance:infiniband_receive_data_bytes:rate5m
        expr: |
          sum by (fabric, instance) (rate(infiniband_port_receive_data_bytes_total[5m]))

      - record: fabric:infiniband_receive_data_bytes:rate5m
        expr: |
          sum by (fabric) (instance:infiniband_receive_data_bytes:rate5m)

      - record: instance:infiniband_transmit_wait:rate5m
        expr: |
          sum by (fabric, instance) (rate(infiniband_port_transmit_wait_total[5m]))

      - record: fabric:infiniband_transmit_wait:rate5m
        expr: |
          sum by (fabric) (instance:infiniband_transmit_wait:rate5m)

      - record: instance:infiniband_transmit_discards:rate5m
        expr: |
          sum by (fabric, instance) (rate(infiniband_port_transmit_discards_total[5m]))

      - record: fabric:infiniband_transmit_discards:rate5m
        expr: |
          sum by (fabric) (instance:infiniband_transmit_discards:rate5m)

      - record: fabric:ibvigil_agents:count
        expr: |
          count by (fabric) (instance:ibvigil_seen_timestamp_seconds:now)

      - record: fabric:infiniband_ports:count
        expr: |
          count by (fabric) (infiniband_port_state_id)

      - record: fabric:infiniband_active_ports:count
        expr: |
          sum by (fabric) (infiniband_port_state_id == bool 4)

      - record: fabric:infiniband_active_rate_bytes_per_second:sum
        expr: |
          sum by (fabric) (port:infiniband_active_rate_bytes_per_second:now)

      - record: fabric:infiniband_sa_response_seconds:p99
        expr: |
          quantile by (fabric) (0.99, infiniband_sa_response_seconds)

      - record: fabric:infiniband_sm_response_seconds:p99
        expr: |
          quantile by (fabric) (0.99, infiniband_sm_response_seconds)

  - name: ibvigil-nodes
    interval: 1m
    rules:
      - record: fabric_guid:infiniband_sm_master:count
        expr: |
          count by (fabric, guid, lid, name) (infiniband_sm_info{state="master"})

      - record: fabric:infiniband_sm_masters_seen_by_a_port:max
        expr: |
          max by (fabric) (
            count by (fabric, job, instance, device, port) (infiniband_sm_info{state="master"})
          )
          or 0 * fabric:infiniband_sm_up:avg

      - record: fabric:infiniband_sa_up:min_of_subnets
        expr: |
          min by (fabric) (
            avg by (fabric, master) (
              infiniband_sa_up * on (fabric, job, instance, device, port) group_left (master) infiniband_sm_watch_info
            )
            and on (fabric, master) (
              infiniband_sm_watch_info{sm_host="true"}
              or count by (fabric, master) (infiniband_sm_watch_info{shared_name="true"}) > on (fabric) group_left ()
                count by (fabric) (count by (fabric, job, instance) (infiniband_sm_watch_info{shared_name="true"})) / 2
            )
          )

      - record: fabric:infiniband_sm_master_is_new:avg
        expr: |
          avg by (fabric) (infiniband_sm_master_is_new)

      - record: fabric:infiniband_sm_master_changed:avg
        expr: |
          avg by (fabric) (increase(infiniband_sm_master_changes_total[5m]) > bool 0)

      - record: fabric:infiniband_sa_response_seconds:median
        expr: |
          quantile by (fabric) (0.5, infiniband_sa_response_seconds)

      - record: port:infiniband_affected_guid:info
        expr: |
          port:infiniband_guid:info and on (guid)
          (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info[14m]))

      - record: instance:ibvigil_maintenance:info
        expr: |
          group by (instance) (
            port:infiniband_affected_guid:info and on (guid) location:ibvigil_maintenance:info{location!~".*]"}
          )

      - record: port:infiniband_active_rate_bytes_per_second:now
        expr: |
          max by (fabric, instance, device, port) (
            infiniband_port_rate_bytes_per_second and infiniband_port_state_id == 4
            unless on (instance, device, port) infiniband_port_info{link_layer="Ethernet"}
          )

      - record: instance:infiniband_ports_up:now
        expr: |
          count by (instance) (
            infiniband_port_state_id > 1
            unless on (instance, device, port) infiniband_port_info{link_layer="Ethernet"}
          )
          or 0 * count by (instance) (ibvigil_build_info)

      - record: port:infiniband_lost_rate_bytes_per_second:highest
        expr: |
          port:infiniband_active_rate_bytes_per_second:highest and on (fabric, instance, device, port) infiniband_port_state_id <= 1
          or port:infiniband_active_rate_bytes_per_second:highest unless on (instance, device, port) infiniband_port_state_id

      # For dashboards.
      - record: fabric_name:ibvigil_finding:count
        expr: |
          count by (fabric, name, severity) (ibvigil_finding)

      - alert: IBLinkFlapping
        expr: |
          (
            port:infiniband_flapping:count
            or
            max by (fabric, instance, device, port) (port:infiniband_stuck_during_linkflapping:bool)
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBLinkFlapping", device!=""})
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkFlapping", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkFlapping"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkFlapping"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkFlapping"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown|IBSweepStalled|IBSweepStorm|IBLinkDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown|IBSweepStalled|IBSweepStorm|IBLinkDown"}[14m]))
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkFlapping"}[14m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkFlapping"}[14m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown|IBSweepStalled|IBSweepStorm|IBLinkDown|IBLinkFlapping"}[14m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link keeps going down on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkFlapping', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkFlapping', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkFlapping', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkFlapping', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Have the cable reseated or replaced. Unless it is the only way to a switch or to the SM, disable it at the switch nearer to the SM (ibportstate LID PORT disable; undo with enable).{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkFlapping', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkFlapping{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkFlapping.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkFlapping', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkFlapping', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBAdapterFault
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBAdapterFault", device=""})
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBAdapterFault", device!=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBAdapterFault"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBAdapterFault"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBAdapterFault"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBAdapterFault"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBAdapterFault"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBAdapterFault"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            An adapter has failed on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBAdapterFault', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBAdapterFault', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBAdapterFault', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBAdapterFault', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Drain the node and power-cycle it. Keep the output of dmesg for the vendor. If it happens again, update the adapter's firmware, and then replace the adapter.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBAdapterFault', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBAdapterFault{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBAdapterFault.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBAdapterFault', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBAdapterFault', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBPcieDegraded
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBPcieDegraded", device=""})
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBPcieDegraded", device!=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBPcieDegraded"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBPcieDegraded"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBPcieDegraded"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBPcieDegraded"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBPcieDegraded"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBPcieDegraded"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            An adapter's PCIe link is slow or has errors on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBPcieDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBPcieDegraded', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBPcieDegraded', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBPcieDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Drain the node and power-cycle it. If the link stays slow or the errors return, reseat the adapter and its riser, and then replace them.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBPcieDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBPcieDegraded{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBPcieDegraded.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBPcieDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBPcieDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBPortDown
        expr: |
          (
            port:infiniband_lost_rate_bytes_per_second:highest
            and on (instance) instance:infiniband_ports_up:now < instance:infiniband_ports_up:highest
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBPortDown", device!=""})
            or
            max by (fabric, instance) (
              ibvigil_finding{name="IBPortDown", port=""}
            )
            unless on (instance) port:infiniband_lost_rate_bytes_per_second:highest
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBPortDown", guid!=""})
          )
          unless on (instance, device) (
            max_over_time(ibvigil_finding{name=~"IBAdapterFault", device!=""}[1m])
            or group by (instance) (max_over_time(ibvigil_finding{name=~"IBAdapterFault", device!=""}[1m]))
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBPortDown"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBPortDown"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBPortDown"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown"}[1m]))
              )
            )
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        for: 1m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A port is down on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBPortDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBPortDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBPortDown', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBPortDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Run ibstat. Check the cable and the switch port at its other end, and drain the node if jobs need this port.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBPortDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBPortDown{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBPortDown.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBPortDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBPortDown', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBLinkStuckInit
        expr: |
          (
            max by (fabric, instance, device, port) (
              infiniband_port_state_id > 1 < 4 and infiniband_port_physical_state_id == 5
            )
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkStuckInit", device=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSweepLoop|IBSweepStalled", alertstate="firing"}[1m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSweepLoop|IBSweepStalled"}[1m])
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkStuckInit"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkStuckInit"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkStuckInit"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSwitchDown"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown"}[1m]))
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkStuckInit"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkStuckInit"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSwitchDown|IBLinkStuckInit"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        for: 1m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link is up but not active on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkStuckInit', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkStuckInit', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkStuckInit', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkStuckInit', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            The link is up but no SM has configured it. Run sminfo; if a master answers, force a sweep (pkill -HUP opensm on its host, or from the console of its switch) and read its log for this port.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkStuckInit', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkStuckInit{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkStuckInit.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkStuckInit', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkStuckInit', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBLinkDegraded
        expr: |
          (
            port:infiniband_active_rate_bytes_per_second:now < port:infiniband_active_rate_bytes_per_second:highest
            unless on (instance, device, port) infiniband_phy_limited_by_cable
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkDegraded", device=""})
            or
            max by (fabric, guid, port) (ALERTS{alertname="IBLinkDegraded", alertstate="firing", instance=""})
            and on (fabric) fabric:ibvigil_out_of_sight:info
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkDegraded"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkDegraded"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkDegraded"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkDegraded"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkDegraded"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBLinkDegraded"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        for: 1m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link runs below its rate on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkDegraded', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkDegraded', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Reseat the cable, which drops the link for some seconds. If it trains low again, replace the cable.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkDegraded{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkDegraded.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkDegraded', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBModuleOutOfRange
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBModuleOutOfRange", device=""})
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBModuleOutOfRange", device!=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBModuleOutOfRange"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBModuleOutOfRange"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBModuleOutOfRange"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBModuleOutOfRange"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBModuleOutOfRange"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBModuleOutOfRange"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A transceiver is outside its own limits on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBModuleOutOfRange', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBModuleOutOfRange', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBModuleOutOfRange', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBModuleOutOfRange', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            For weak received light, clean the fibre at both ends. For heat, clear the air flow and check the fans. Otherwise replace the transceiver.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBModuleOutOfRange', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBModuleOutOfRange{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBModuleOutOfRange.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBModuleOutOfRange', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBModuleOutOfRange', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBLinkBitErrors
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkBitErrors", device=""})
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBLinkBitErrors", device!=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkBitErrors"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkBitErrors"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkBitErrors"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkBitErrors"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkBitErrors"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBLinkBitErrors"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link has too many bit errors on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkBitErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkBitErrors', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkBitErrors', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkBitErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Clean and reseat the cable at both ends; replace it if the errors go on.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkBitErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkBitErrors{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkBitErrors.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkBitErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkBitErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBLinkErrors
        expr: |
          (
            port:infiniband_erring:count
            or
            max by (fabric, instance, device, port) (port:infiniband_stuck_during_linkerrors:bool)
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBLinkErrors", device!=""})
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBLinkErrors", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBLinkErrors"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBLinkErrors"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBLinkErrors"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBLinkBitErrors"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBLinkBitErrors"}[4m]))
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkErrors"}[4m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBLinkErrors"}[4m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBLinkBitErrors|IBLinkErrors"}[4m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A link has errors on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBLinkErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkErrors', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBLinkErrors', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBLinkErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Clean and reseat the cable at both ends; replace it if the errors go on.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBLinkErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBLinkErrors{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBLinkErrors.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBLinkErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBLinkErrors', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBCongestion
        expr: |
          (
            port:infiniband_congested:count
            or
            max by (fabric, instance, device, port) (port:infiniband_stuck_during_congestion:bool)
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBCongestion", device!=""})
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBCongestion", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBCongestion"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBCongestion"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBCongestion"} and on (fabric, location)
                (location:ibvigil_maintenance:info or ibvigil_finding_cover_info{name=~"IBSweepStorm"} or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSweepStorm"}[4m]))
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBCongestion"}[4m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBCongestion"}[4m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBSweepStorm|IBCongestion"}[4m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            A port is congested on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBCongestion', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCongestion', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCongestion', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBCongestion', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Look downstream of this port for a slow or hung receiver, a degraded link, or many senders aimed at one host.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBCongestion', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBCongestion{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBCongestion.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBCongestion', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBCongestion', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBTransportRetries
        expr: |
          (
            max by (fabric, guid, port) (ibvigil_finding{name="IBTransportRetries", device=""})
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBTransportRetries", device!=""})
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSwitchDown", alertstate="firing"}[6m])
          unless on (fabric)
          max_over_time(ibvigil_finding{name=~"IBSwitchDown"}[6m])
          unless on (instance, device) (
            max_over_time(ibvigil_finding{name=~"IBAdapterFault|IBPortDown", device!=""}[6m])
            or group by (instance) (max_over_time(ibvigil_finding{name=~"IBAdapterFault|IBPortDown", device!=""}[6m]))
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBTransportRetries"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBTransportRetries"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBTransportRetries"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBTransportRetries"}[6m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBTransportRetries"}[6m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBTransportRetries"}[6m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            RDMA transfers get no answer on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBTransportRetries', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBTransportRetries', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBTransportRetries', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBTransportRetries', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            Do not drain this node for this alone: a peer that died causes retries too. See whether a node or a process of the same job died first. If none did, give the job's hosts to ibvigil job on a --fabric node.{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBTransportRetries', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBTransportRetries{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBTransportRetries.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBTransportRetries', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBTransportRetries', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBCounterSaturated
        expr: |
          (
            max by (fabric, instance, device, port) (port:infiniband_saturated:one)
            or
            max by (fabric, instance, device, port) (ibvigil_finding{name="IBCounterSaturated", device!=""})
            or
            max by (fabric, guid, port) (ibvigil_finding{name="IBCounterSaturated", device=""})
          )
          unless on (fabric, instance, guid, port) (
            group by (fabric, guid, port) (ibvigil_finding_party_info{name="IBCounterSaturated"})
            unless on (fabric, guid, port) (
              ibvigil_finding_party_info{name="IBCounterSaturated"}
              unless on (fabric, instance, guid, port, party) (
                ibvigil_finding_party_info{name="IBCounterSaturated"} and on (fabric, location)
                location:ibvigil_maintenance:info
              )
            )
          )
          unless on (fabric, instance, guid, port) (
            max_over_time(link:ibvigil_finding_far_end:info{name="IBCounterSaturated"}[1m])
            or group by (fabric, guid) (max_over_time(link:ibvigil_finding_far_end:info{name="IBCounterSaturated"}[1m]))
          )
          unless on (instance, device, port) (
            port:infiniband_affected_guid:info and on (guid)
            (location:ibvigil_maintenance:info or max_over_time(location:ibvigil_finding_cover:info{name=~"IBCounterSaturated"}[1m]))
          )
          unless on (instance) instance:ibvigil_maintenance:info
        keep_firing_for: 30s
        labels: {severity: info}
        annotations:
          summary: |-
            A counter is stuck at its maximum on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $it := printf "name='IBCounterSaturated', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "summary" }}{{ else -}}
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCounterSaturated', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}{{ end }}
          culprit: |-
            {{ if $labels.instance }}{{ $labels.instance }}{{ with $labels.device }} {{ . }}{{ with $labels.port }}[{{ . }}]{{ end }}{{ end }}{{ else -}}
            {{ with printf "topk(1, count by (culprit) (ibvigil_finding_culprit_info{name='IBCounterSaturated', fabric=%q, device='', guid=%q, port=%q}))"
              $labels.fabric $labels.guid $labels.port | query -}}
            {{ . | first | label "culprit" }}{{ else -}}
            not known{{ end }}{{ end }}
          description: |-
            {{ $it := printf "name='IBCounterSaturated', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_advice_info{%[1]s})" $it | query -}}
            {{ . | first | label "advice" }}{{ else -}}
            The counter hides new errors until it is reset. Note its value, then reset it (perfquery -R LID PORT).{{ end }}
          runbook_url: |-
            {{ $it := printf "name='IBCounterSaturated', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "runbook_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBCounterSaturated{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBCounterSaturated.md" }}{{ end }}{{ end }}
          page_url: |-
            {{ $it := printf "name='IBCounterSaturated', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "topk(1, ibvigil_finding_text_info{%[1]s} and on (instance) ibvigil_finding_advice_info{%[1]s}) or topk(1, ibvigil_finding_text_info{%[1]s})" $it | query -}}
            {{ . | first | label "page_url" }}{{ else -}}
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}{{ end }}
          since: |-
            {{ $it := printf "name='IBCounterSaturated', fabric=%q, device=%q, guid=%q, port=%q"
              $labels.fabric $labels.device $labels.guid $labels.port -}}
            {{ with $labels.instance }}{{ $it = printf "%s, instance=%q" $it . }}{{ end -}}
            {{ with printf "min(ibvigil_finding_start_time_seconds{%[1]s})" $it | query -}}
            {{ . | first | value | humanizeTimestamp }}{{ else -}}
            not known{{ end }}

      - alert: IBSmMastersDiffer
        expr: |
          (
            count by (fabric) (count by (fabric, guid) (fabric_guid:infiniband_sm_master:count)) > 1
          )
          unless on (fabric)
          max_over_time(ALERTS{alertname=~"IBSmDown|IBSmSplitBrain|IBSmFailover", alertstate="firing"}[1m])
        for: 10m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            Nodes see different masters on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}
          culprit: |-
            {{ range $n, $_ := printf "sort_desc(fabric_guid:infiniband_sm_master:count{fabric=%[1]q})" $labels.fabric | query -}}
            {{ if $n }}, {{ end }}{{ or .Labels.name .Labels.guid "a port" }}{{ with .Labels.lid }} (LID {{ . }}){{ end }}{{ else }}not known{{ end }}
          description: |-
            If these are separate fabrics, give each a name in the agents' configuration. If they are one, it has split: check the links between the parts.
          runbook_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSmMastersDiffer{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSmMastersDiffer.md" }}{{ end }}
          page_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}

      - alert: IBAgentDown
        expr: |
          (
            max by (fabric, instance) (instance:ibvigil_agent:info and on (job, instance) up == 0)
          )
          unless on (instance) instance:ibvigil_maintenance:info
        for: 5m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            An agent cannot be scraped on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $labels.instance }}
          culprit: |-
            {{ $labels.instance }}
          description: |-
            Check the host, then the agent (systemctl status ibvigil).
          runbook_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBAgentDown{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBAgentDown.md" }}{{ end }}
          page_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}

      - alert: IBSourceFailing
        expr: |
          (
            source:ibvigil_source_failing:zero
          )
          unless on (instance) instance:ibvigil_maintenance:info
        for: 10m
        keep_firing_for: 30s
        labels: {severity: warning}
        annotations:
          summary: |-
            An agent cannot read a source on fabric {{ $labels.fabric }}: {{ "" -}}
            {{ $labels.source }}{{ with $labels.target }} {{ . }}{{ end }} on {{ $labels.instance }}
          culprit: |-
            {{ $labels.source }}{{ with $labels.target }} {{ . }}{{ end }} on {{ $labels.instance }}
          description: |-
            Open the agent's status page: it gives the cause and the remedy.
          runbook_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/runbooks/IBSourceFailing{{ else -}}
            {{ "file:///usr/share/doc/ibvigil/runbooks/IBSourceFailing.md" }}{{ end }}
          page_url: |-
            {{ with query "site:ibvigil_web_info:one" }}{{ . | first | label "url" }}/{{ end }}

  - name: ibvigil-history
    interval: 1h
    rules:
      - record: fabric:infiniband_sm_answering:max1h
        expr: |
          max_over_time(fabric:infiniband_sm_answering:now[1h])

      - record: fabric:infiniband_sm_answering:max2w
        expr: |
          max_over_time(fabric:infiniband_sm_answering:max1h[2w])
        labels: {span: 2w}

      - record: port:infiniband_active_rate_bytes_per_second:max1h
        expr: |
          max_over_time(port:infiniband_active_rate_bytes_per_second:now[1h])

      - record: port:infiniband_active_rate_bytes_per_second:max2w
        expr: |
          max_over_time(port:infiniband_active_rate_bytes_per_second:max1h[2w])
        labels: {span: 2w}

      - record: instance:infiniband_ports_up:max1h
        expr: |
          max_over_time(instance:infiniband_ports_up:now[1h])

      - record: instance:infiniband_ports_up:max2w
        expr: |
          max_over_time(instance:infiniband_ports_up:max1h[2w])
        labels: {span: 2w}

      - record: instance:ibvigil_seen_timestamp_seconds:max1h
        expr: |
          max_over_time(instance:ibvigil_seen_timestamp_seconds:now[1h])

      - record: instance:ibvigil_seen_timestamp_seconds:max2w
        expr: |
          max_over_time(instance:ibvigil_seen_timestamp_seconds:max1h[2w])
        labels: {span: 2w}

      - record: port:infiniband_guid_seen_timestamp_seconds:max1h
        expr: |
          max_over_time(port:infiniband_guid_seen_timestamp_seconds:now[1h])

      - record: port:infiniband_guid_seen_timestamp_seconds:max2w
        expr: |
          max_over_time(port:infiniband_guid_seen_timestamp_seconds:max1h[2w])
        labels: {span: 2w}
