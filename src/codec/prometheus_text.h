// prometheus_text.h: a line of the text that Prometheus's exporters serve, or of OpenMetrics.
#pragma once

#include "base/error.h"
#include "event/metric.h"

// The numbers are those of the remote-write protocol, and are in users' spools.
typedef enum { FAMILY_COUNTER = 1, FAMILY_GAUGE = 2, FAMILY_HISTOGRAM = 3, FAMILY_SUMMARY = 5 } FamilyType;

typedef struct {
    enum { PROMETHEUS_COMMENT, PROMETHEUS_TYPE, PROMETHEUS_SAMPLE } kind;
    MetricHead head; // a type has only the name; a sample's timestamp may be null
    FamilyType type;
    double value;
} PrometheusLine;

// OpenMetrics counts time in seconds, and the other in milliseconds.
bool prometheus_parse_line(Arena *arena, Str text, bool is_open_metrics, PrometheusLine *line, Error *err);
