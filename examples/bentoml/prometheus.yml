global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: digits
    static_configs:
      - targets: [digits:9911] # /metrics needs no token
        labels:
          instance: localhost:9911 # as a browser reaches it, for the links to the page
