# For `promtool test rules`.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a healthy pair of replicas raises nothing
    interval: 1m
    input_series:
      - {series: 'ursa_leader{job="global",instance="a"}', values: 1x20}
      - {series: 'ursa_leader{job="global",instance="b"}', values: 0x20}
      - {series: 'ursa_zones{job="global",instance="a",state="online"}', values: 2x20}
      - {series: 'ursa_zones{job="global",instance="a",state="offline"}', values: 0 1 0x18}
      - {series: 'ursa_server_certificate_expiry_seconds{job="global",instance="a"}', values: 0x20}
      - {series: 'ursa_authority_expiry_seconds{job="global",instance="a",mesh="m"}', values: 9000000x20}
      - {series: 'ursa_kds_unacknowledged_since_seconds{job="global",instance="a",zone="east"}', values: 0+60x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 15m, exp_samples: []}
  - name: each trouble fires once, however many replicas see it
    interval: 1m
    input_series:
      - {series: 'ursa_leader{job="global",instance="a"}', values: 0x20}
      - {series: 'ursa_leader{job="global",instance="b"}', values: 0x20}
      - {series: 'ursa_rejected_resources{job="global",instance="a",by="envoy"}', values: 1x20}
      - {series: 'ursa_rejected_resources{job="global",instance="b",by="envoy"}', values: 1x20}
      - {series: 'ursa_authority_expiry_seconds{job="global",instance="a",mesh="m"}', values: 90000x20}
      - {series: 'ursa_kds_unacknowledged_since_seconds{job="global",instance="a",zone="east"}', values: 60x20}
      - {series: 'ursa_store_write_seconds_bucket{job="global",instance="a",le="1.0"}', values: 0x20}
      - {series: 'ursa_store_write_seconds_bucket{job="global",instance="a",le="2.5"}', values: 0+9x20}
      - {series: 'ursa_store_write_seconds_bucket{job="global",instance="a",le="+Inf"}', values: 0+9x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="UrsaAuthorityExpiring"}', value: 1}
          - {labels: '{alertname="UrsaConfigurationRejected"}', value: 1}
          - {labels: '{alertname="UrsaHasNoLeader"}', value: 1}
          - {labels: '{alertname="UrsaStoreSlow"}', value: 1}
          - {labels: '{alertname="UrsaSyncBehind"}', value: 1}
