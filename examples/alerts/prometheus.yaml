rule_files: [millrace.rules.yaml]
scrape_configs:
  - job_name: millrace
    static_configs:
      - targets: ["127.0.0.1:8686"]
