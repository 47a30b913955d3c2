# Host and GPU metrics in one ClickHouse table, a row for each value. The table is in schema.sql.
sources:
  host:
    type: host_metrics
    collectors: [cpu, memory, network, disk]
    scrape_interval_secs: 15

  nvidia_smi:
    type: exec
    scheduled:
      exec_interval_secs: 15
    command:
      - nvidia-smi
      - --query-gpu=index,name,utilization.gpu,utilization.memory,memory.used,memory.total,temperature.gpu,power.draw
      - --format=csv,noheader,nounits

transforms:
  host_logs:
    type: metric_to_log
    inputs: [host]

  host_rows:
    type: remap
    inputs: [host_logs]
    source: |
      # The metrics to keep, and their names in the table.
      names = {
        "cpu_seconds_total": "cpu_seconds",
        "memory_total_bytes": "mem_total",
        "memory_used_bytes": "mem_used",
        "memory_available_bytes": "mem_available",
        "network_receive_bytes_total": "net_bytes_recv",
        "network_transmit_bytes_total": "net_bytes_sent",
        "disk_reads_completed_total": "disk_reads",
        "disk_writes_completed_total": "disk_writes",
        "disk_read_bytes_total": "disk_read_bytes",
        "disk_written_bytes_total": "disk_write_bytes",
      }
      name = get!(names, [.name])
      if name == null {
        abort
      }

      tags = object!(.tags)
      del(tags.collector)
      . = {
        "timestamp": .timestamp,
        "host": .host,
        "source": "host",
        "metric_name": name,
        "value": float!(.gauge.value || .counter.value),
        "tags": tags,
      }

  gpu_rows:
    type: remap
    inputs: [nvidia_smi]
    source: |
      # The columns after the index and the name, in the order of --query-gpu.
      names = ["utilization_gpu", "utilization_memory", "memory_used", "memory_total", "temperature_gpu", "power_draw"]

      line = strip_whitespace(string!(.message))
      if line == "" {
        abort
      }
      columns = split(line, r'\s*,\s*')
      if !match(line, r'^\d+,') || length(columns) != length(names) + 2 {
        # Not a GPU's line, but a complaint such as "Failed to initialize NVML".
        log("nvidia-smi: " + line, level: "warn", rate_limit_secs: 60)
        abort
      }

      rows = []
      for_each(names) -> |at, name| {
        # "[N/A]" and "[Not Supported]" give no row, as a zero would be a reading that was never made.
        value, err = to_float(get!(columns, [at + 2]))
        if err == null {
          rows = push(rows, {
            "timestamp": .timestamp,
            "host": .host,
            "source": "gpu",
            "metric_name": name,
            "value": value,
            "tags": {"gpu_index": columns[0], "gpu_name": columns[1]},
          })
        }
      }
      . = rows

sinks:
  clickhouse:
    type: clickhouse
    inputs: [host_rows, gpu_rows]
    endpoint: ${CLICKHOUSE_URL:-http://localhost:8123}
    database: monitoring
    table: metrics
