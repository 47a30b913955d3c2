-- Fills iface_counters with what was stored before its view was made. Running it again adds nothing.
INSERT INTO iface_counters
SELECT timestamp, ingest_ts, target, path, value_uint, tags
FROM gnmic_telemetry
WHERE startsWith(path, '/interface/') AND NOT is_delete AND value_type = 'uint'
    AND (target, path, timestamp, toString(tags))
        NOT IN (SELECT target, path, timestamp, toString(tags) FROM iface_counters);
