// samples.h: metrics in Prometheus's terms, which know only totals, and only one number to a series.
#pragma once

#include "base/log.h"
#include "codec/prometheus_text.h"
#include "pipeline/component.h"
#include "pipeline/series.h"

typedef struct {
    double *items;
    size_t count;
} Numbers;

typedef struct {
    const char *default_namespace;
    TextList bucket_texts, quantile_texts;

    Numbers buckets, quantiles;
    const char *id;
    size_t max_bytes;
    LogGate full_gate;
} SampleOptions;

extern const Option sample_options[];
bool sample_options_prepare(SampleOptions *options, Setup *setup);

// Turns a distribution into a histogram, unless it wants quantiles.
void samples_bucket(const SampleOptions *options, Arena *arena, Metric *metric);

// Takes a metric into its series: an incremental one is added, and an absolute one replaces what was there.
void samples_accumulate(Lru *table, Series *series, const Metric *metric);

// Forgets the series that have been quiet the longest, while there are too many.
void samples_trim(SampleOptions *options, Lru *table);

FamilyType family_type(const Metric *metric);
Str family_name(const SampleOptions *options, Arena *arena, const Metric *metric);

typedef struct {
    Str suffix;       // of the family's name
    Str label, bound; // `le` or `quantile`, and its value; or empty
    double value;
} Sample;

typedef VEC(Sample) Samples;
Samples samples_of(const SampleOptions *options, Arena *arena, const Metric *metric);

// The metric's tags and one or two more, which replace those of their names, in order. Empty ones are left out.
typedef struct {
    Str name, value;
} Label;
typedef VEC(Label) Labels;
Labels labels_of(Arena *arena, const Metric *metric, const Label *own, size_t own_count);
