# This host's metrics into the embedded ClickHouse. After a change: systemctl reload millrace
# The manual is in /usr/share/doc/millrace. To ask the database:
#     sudo -u millrace millrace query "SELECT count() FROM metrics"
data_dir: /var/lib/millrace

sources:
  host:
    type: host_metrics

sinks:
  clickhouse:
    type: clickhouse
    inputs: [host]
    endpoint: embedded
    table: metrics
    create_table_ttl_days: 30
