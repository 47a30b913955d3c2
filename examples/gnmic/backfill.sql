-- Fills iface_counters with what was stored before its view was made. Running it again adds nothing.
INSERT INTO iface_counters
SELECT timestamp, ingest_ts, target, path, value_uint, tags
FROM gnmic_telemetry
WHERE startsWith(path, '/interface/') AND NOT is_delete AND value_type = 'uint'
    AND ingest_ts < (SELECT coalesce(minOrNull(ingest_ts), now64(9, 'UTC')) FROM iface_counters);
