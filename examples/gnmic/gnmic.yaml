username: ${GNMI_USERNAME}
password: ${GNMI_PASSWORD}
tls-ca: ${GNMI_CA_FILE}
encoding: proto

targets:
  leaf1:
    address: ${GNMI_ADDRESS}
    event-tags:
      site: oslo

subscriptions:
  counters:
    paths:
      - /interface[name=*]/statistics
    stream-mode: sample
    sample-interval: 10s
  state:
    paths:
      - /interface[name=*]/oper-state
    stream-mode: on-change

outputs:
  telemetry:
    type: clickhouse
    address: ${CLICKHOUSE_ADDRESS}
    database: ${CLICKHOUSE_DATABASE}
