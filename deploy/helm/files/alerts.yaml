# Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: fermata
    rules:
      - alert: FermataAbsent
        expr: absent(up{job=~".*fermata.*"})
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "there is no node to scrape" }
      - alert: FermataNodeDown
        expr: up{job=~".*fermata.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: FermataNodePaused
        expr: fermata_node_state{state=~"paused|restarting"} == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has no quorum, and does no work" }
      - alert: FermataRestoreUnfinished
        expr: fermata_node_state{state="restoring"} == 1
        for: 1h
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has only part of a backup, and does no work" }
      - alert: FermataPartitionLeaderless
        expr: min by (namespace, job) (fermata_partitions_leaderless) > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $value }} partitions have no leader" }
      - alert: FermataMemberUnwell
        expr: max by (namespace, job, state) (fermata_members{state=~"unreachable|catching_up"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} members are {{ $labels.state }}" }
      - alert: FermataDiskLow
        expr: fermata_disk_low == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} is low on disk" }
      - alert: FermataBackupFailing
        expr: max by (namespace, job) (fermata_backup_failing) == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "a scheduled backup has failed, or is overdue" }
      - alert: FermataBackupOld
        expr: min by (namespace, job) (fermata_backup_age_seconds) > 2 * 86400
        labels: { severity: warning }
        annotations: { summary: "the last good backup is {{ $value | humanizeDuration }} old" }
      - alert: FermataBackupMissing
        expr: count by (namespace, job) (fermata_backup_failing) unless count by (namespace, job) (fermata_backup_age_seconds)
        for: 1d
        labels: { severity: warning }
        annotations: { summary: no backup has been taken }
      - alert: FermataCommitsSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, instance, le) (rate(fermata_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "commits on {{ $labels.instance }} take {{ $value | humanizeDuration }}" }
      - alert: FermataTrackingDropped
        expr: max by (namespace, job) (fermata_tracking_dropped) == 1
        labels: { severity: warning }
        annotations: { summary: "trails are dropped before their time, for want of disk" }
      - alert: FermataOverloaded
        expr: sum by (namespace, job) (rate(fermata_requests_refused_total{code="Overloaded"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "callers are being refused with 429" }
      - alert: FermataWorkSuspended
        expr: sum by (namespace, job, application) (fermata_instances{state="suspended"}) + sum by (namespace, job, application) (fermata_messages{state="suspended"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.application }} has {{ $value }} suspended instances and messages" }
      - alert: FermataPortFailing
        expr: max by (namespace, job, application, port) (fermata_port_failing == 1 unless fermata_port_workers == 0)
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.application }}/{{ $labels.port }} is failing" }
      - alert: FermataVersionUnreadable
        expr: max by (namespace, job, application, version) (fermata_version_unreadable) == 1
        labels: { severity: critical }
        annotations: { summary: "version {{ $labels.version }} of {{ $labels.application }} no longer compiles" }
      - alert: FermataPortBacklog
        expr: sum by (namespace, job, application, port) (fermata_port_queued) > 1000
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.application }}/{{ $labels.port }} has {{ $value }} messages to send" }
      - alert: FermataNoWorkers
        expr: max by (namespace, job, application, port) (fermata_port_workers == 0 and fermata_port_queued > 0) >= 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.application }}/{{ $labels.port }} has work and no worker" }
