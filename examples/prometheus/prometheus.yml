# Add these two entries to your own configuration.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: netmend
    scrape_interval: 1m # The step of netmend serve, or shorter.
    honor_labels: true # Each estimate keeps the job and instance of the series that it mends.
    static_configs:
      - targets: ["127.0.0.1:9877"]
