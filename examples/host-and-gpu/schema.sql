CREATE DATABASE IF NOT EXISTS monitoring;

CREATE TABLE IF NOT EXISTS monitoring.metrics
(
    timestamp   DateTime64(3, 'UTC') CODEC(Delta, ZSTD),
    host        LowCardinality(String),
    source      LowCardinality(String),
    metric_name LowCardinality(String),
    value       Float64 CODEC(ZSTD),
    tags        Map(LowCardinality(String), String)
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(timestamp)
ORDER BY (metric_name, host, timestamp)
-- With these an insert that is retried is not stored twice, and one that was confirmed survives a power cut.
SETTINGS non_replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1;
