# Prometheus alert rules for Ursa's control planes. docs/monitoring.md says how to load them.
groups:
  - name: ursa
    rules:
      - alert: UrsaNotReady
        expr: ursa_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: Its /ready page says what it waits for.
      - alert: UrsaHasNoLeader
        expr: max without (instance, pod) (ursa_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} leads"
          description: Controllers and the sync with global have stopped. Check the store.
      - alert: UrsaStoreUnavailable
        expr: ursa_store_available == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          description: Proxies keep their configuration, but writes fail and new proxies cannot join.
      - alert: UrsaStoreSlow
        expr: histogram_quantile(0.99, rate(ursa_store_write_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes on {{ $labels.instance }} take {{ $value | humanizeDuration }}"
          description: Check the database's disk and locks.
      - alert: UrsaZoneOffline
        expr: max without (instance, pod) (ursa_zones{state="offline"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Zones that are offline: {{ $value }}"
          description: They get no changes. `ursactl inspect zones` names them.
      - alert: UrsaZoneHeldBack
        expr: max without (instance, pod) (ursa_zones{state="held_back"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Zones that refuse this global's database: {{ $value }}"
          description: It is new or restored. Check it, then run `ursactl accept-global` against each zone.
      - alert: UrsaSyncBehind
        expr: time() - ursa_kds_unacknowledged_since_seconds > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The sync with zone {{ $labels.zone }} is {{ $value | humanizeDuration }} behind"
          description: Check the link, and the store on its other side.
      - alert: UrsaPropagationSlow
        expr: histogram_quantile(0.99, rate(ursa_propagation_seconds_bucket[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Proxies of {{ $labels.instance }} take {{ $value | humanizeDuration }} to accept a change"
          description: "`ursactl status` names those that are behind."
      - alert: UrsaConfigurationRejected
        expr: max without (instance, pod) (ursa_rejected_resources) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Resources rejected by {{ $labels.by }}: {{ $value }}"
          description: Later changes may not take effect. `ursactl status` names them, and `ursactl rollback` undoes one.
      - alert: UrsaProxyCertificateOverdue
        expr: max without (instance, pod) (ursa_proxy_certificates_overdue) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Proxies whose certificates have not been renewed: {{ $value }}"
          description: Their calls will fail at expiry. `ursactl analyze -A` names them.
      - alert: UrsaAuthorityExpiring
        expr: min without (instance, pod) (ursa_authority_expiry_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A CA of mesh {{ $labels.mesh }} expires in {{ $value | humanizeDuration }}"
          description: Replace it with `ursactl rotate ca`.
      - alert: UrsaServerCertificateExpiring
        expr: ursa_server_certificate_expiry_seconds > 0 and ursa_server_certificate_expiry_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days"
          description: Replace its files. The control plane reloads them.
