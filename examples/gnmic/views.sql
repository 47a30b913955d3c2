-- Each table that a view fills has a deduplication window, so that an insert which is retried doubles nothing in it.

-- A projection, with no storage.
CREATE VIEW IF NOT EXISTS v_latest_strings AS
SELECT timestamp, target, path, value_string, tags
FROM gnmic_telemetry
WHERE value_type = 'string' AND NOT is_delete;

-- The interface counters alone.
CREATE TABLE IF NOT EXISTS iface_counters (
    timestamp DateTime64(9, 'UTC'), ingest_ts DateTime64(9, 'UTC'), target LowCardinality(String), path String,
    value_uint Nullable(UInt64), tags Map(String, String)
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(timestamp) ORDER BY (target, path, timestamp)
SETTINGS non_replicated_deduplication_window = 10000;

CREATE MATERIALIZED VIEW IF NOT EXISTS mv_iface_counters TO iface_counters AS
SELECT timestamp, ingest_ts, target, path, value_uint, tags
FROM gnmic_telemetry
WHERE startsWith(path, '/interface/') AND NOT is_delete AND value_type = 'uint';

-- The newest string of each target and path. Read it with FINAL.
CREATE TABLE IF NOT EXISTS path_latest_string (
    target LowCardinality(String), path String, timestamp DateTime64(9, 'UTC'), value_string String,
    ingest_ts DateTime64(9, 'UTC')
) ENGINE = ReplacingMergeTree(ingest_ts) ORDER BY (target, path)
SETTINGS non_replicated_deduplication_window = 10000;

CREATE MATERIALIZED VIEW IF NOT EXISTS mv_path_latest_string TO path_latest_string AS
SELECT target, path, timestamp, value_string, ingest_ts
FROM gnmic_telemetry
WHERE value_type = 'string' AND NOT is_delete;

-- Every value as text, in one column.
CREATE TABLE IF NOT EXISTS gnmic_flat_values (
    timestamp DateTime64(9, 'UTC'), target LowCardinality(String), path String, value_text String,
    value_type LowCardinality(String), tags Map(String, String), ingest_ts DateTime64(9, 'UTC')
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(timestamp) ORDER BY (target, path, timestamp)
SETTINGS non_replicated_deduplication_window = 10000;

CREATE MATERIALIZED VIEW IF NOT EXISTS mv_gnmic_flat_values TO gnmic_flat_values AS
SELECT timestamp, target, path,
    multiIf(value_type = 'int', toString(value_int), value_type = 'uint', toString(value_uint),
            value_type = 'float', toString(value_float), value_type = 'bool', toString(value_bool),
            value_string) AS value_text,
    value_type, tags, ingest_ts
FROM gnmic_telemetry
WHERE NOT is_delete;

-- A rollup. A view on inserts would see one block at a time, so this one is computed afresh from the table.
CREATE MATERIALIZED VIEW IF NOT EXISTS iface_hourly REFRESH EVERY 10 MINUTE
ENGINE = MergeTree ORDER BY (target, interface, path, hour) AS
SELECT target, tags['interface_name'] AS interface, path, toStartOfHour(timestamp) AS hour,
    max(value_uint) - min(value_uint) AS growth, count() AS samples
FROM iface_counters
GROUP BY target, interface, path, hour;
