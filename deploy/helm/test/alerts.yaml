# promtool test rules deploy/helm/test/alerts.yaml
rule_files: [../files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'fermata_instances{application="shop", partition="0", state="suspended"}', values: 2x10 }
      - { series: 'fermata_messages{application="shop", partition="0", state="suspended"}', values: 1x10 }
      - { series: 'fermata_port_queued{application="shop", partition="0", port="pack"}', values: 0 0 0 4x7 }
      - { series: 'fermata_port_workers{application="shop", partition="0", port="pack"}', values: 0+0x10 }
      - { series: 'fermata_port_failing{application="shop", partition="0", port="pack"}', values: 0 0 0 1x12 }
      - { series: 'fermata_port_failing{application="shop", partition="0", port="inbox"}', values: 1x15 }
      - { series: 'fermata_backup_age_seconds{instance="fermata-0"}', values: 172500+60x15 }
    alert_rule_test:
      - { alertname: FermataBackupOld, eval_time: 4m, exp_alerts: [] }
      - alertname: FermataBackupOld
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: the last good backup is 2d 0h 5m 0s old }
      - alertname: FermataPortFailing
        eval_time: 14m
        exp_alerts:
          - exp_labels: { application: shop, port: inbox, severity: warning }
            exp_annotations: { summary: shop/inbox is failing }
      - alertname: FermataWorkSuspended
        eval_time: 6m
        exp_alerts:
          - exp_labels: { application: shop, severity: warning }
            exp_annotations: { summary: shop has 3 suspended instances and messages }
      - { alertname: FermataNoWorkers, eval_time: 6m, exp_alerts: [] }
      - alertname: FermataNoWorkers
        eval_time: 9m
        exp_alerts:
          - exp_labels: { application: shop, port: pack, severity: warning }
            exp_annotations: { summary: shop/pack has work and no worker }
  - interval: 1m
    input_series:
      - { series: 'fermata_backup_failing{job="without"}', values: 0x1500 }
      - { series: 'fermata_backup_failing{job="with"}', values: 0x1500 }
      - { series: 'fermata_backup_age_seconds{job="with"}', values: 0+60x1500 }
    alert_rule_test:
      - { alertname: FermataBackupMissing, eval_time: 23h, exp_alerts: [] }
      - alertname: FermataBackupMissing
        eval_time: 25h
        exp_alerts:
          - exp_labels: { job: without, severity: warning }
            exp_annotations: { summary: no backup has been taken }
