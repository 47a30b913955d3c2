# Syslog over TCP. Everything goes to ClickHouse without its e-mail addresses, and errors go to the console too.
devices:
  - id: 1
    name: edge
    type: tcp
    pipelines: [parse]
    properties: {address: 127.0.0.1, port: 5140}

pipelines:
  - name: parse
    processors:
      - syslog: {field: message, target_field: syslog, tag: header}
      - rename:
          ignore_missing: true
          fields:
            - {from: syslog.timestamp, to: timestamp}
            - {from: syslog.hostname, to: host}
            - {from: syslog.appname, to: app}
            - {from: syslog.severity.code, to: severity}
      - set: {field: message, copy_from: syslog.message}
      - remove: {field: syslog}
  - name: scrub
    processors:
      - redact: {field: message, patterns: ["%{EMAILADDRESS:email}"]}

routes:
  - name: everything
    devices: [edge]
    pipelines: [scrub]
    targets: [store]
  - name: errors
    if: severity <= 3
    devices: [edge]
    targets: [screen]

targets:
  - name: store
    type: clickhouse
    properties: {address: embedded, table: logs}
  - name: screen
    type: console
