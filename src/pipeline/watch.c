// The names are Vector's, where it has one, so that dashboards carry over.
#include "pipeline/stage.h"

#include "base/file.h"
#include "pipeline/backlog.h"

#include <unistd.h>

static void add(Readings *out, Reading about, const char *name, MeterKind kind, uint64_t value)
{
    about.name = name;
    about.kind = kind;
    about.value = (double)value;
    readings_add(out, about);
}

static Tally read_tally(Stage *stage)
{
    LOCK(&stage->tally_lock);
    return stage->tally;
}

static void add_seconds(Readings *out, Reading about, const char *name, int64_t ns)
{
    about.name = name;
    about.value = (double)ns / NANOS_PER_SECOND;
    readings_add(out, about);
}

static void read_timing(Readings *out, Reading about, const Timing *own, const Timing *senders)
{
    add_seconds(out, about, "timed_cpu_seconds", own->cpu_ns + senders->cpu_ns);
    add_seconds(out, about, "timed_wait_seconds", own->waited_ns + senders->waited_ns);
    add(out, about, "timed_waits", METER_COUNTER, (uint64_t)(own->waits + senders->waits));
}

static void read_stage(void *context, Readings *out)
{
    Stage *stage = context;
    const ComponentType *type = stage->wired->type;
    Reading about = {stage->wired->id, .component_kind = component_kind_name(type->kind), .component_type = type->name};
    SinkStatus status = stage->sink ? sink_status(stage->sink) : (SinkStatus){0};
    Tally tally = read_tally(stage);
    if (out->is_timed)
        read_timing(out, about, &stage->timing, status.timing ? status.timing : &(Timing){0});
    if (stage->sink) {
        const Deliveries *earlier = &stage->deliveries, *now = &status.deliveries;
        add(out, about, "buffer_received_events_total", METER_COUNTER, tally.sent);
        add(out, about, "buffer_size_events", METER_GAUGE, status.waiting_rows);
        add(out, about, "buffer_size_bytes", METER_GAUGE, status.waiting_bytes);
        add(out, about, "buffer_oldest_event_age_seconds", METER_GAUGE,
            (uint64_t)MAX(timestamp_now().seconds - status.oldest, 0));
        add(out, about, "component_failing_destinations", METER_GAUGE, status.troubled);
        add(out, about, "component_possibly_doubled_events_total", METER_COUNTER,
            earlier->possibly_doubled + now->possibly_doubled);
        tally.sent = earlier->delivered + now->delivered;
        tally.rejected += earlier->rejected + now->rejected;
    }
    if (status.is_unbound || monotonic_ms() < stage->unbound_until_ms)
        add(out, about, "component_not_listening", METER_GAUGE, 1);
    add(out, about, "component_received_events_total", METER_COUNTER, tally.received);
    add(out, about, "component_sent_events_total", METER_COUNTER, tally.sent);
    add(out, about, "component_errors_total", METER_COUNTER, tally.rejected);
    about.tags = TAGS({"intentional", "true"});
    add(out, about, "component_discarded_events_total", METER_COUNTER, tally.dropped);
}

void stage_watch(Stage *stage)
{
    if (!stage->probe)
        stage->probe = probe_add(read_stage, stage);
}

void stage_unwatch(Stage *stage)
{
    probe_remove(stage->probe);
    stage->probe = NULL;
}

static void read_process(Readings *out)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    add_seconds(out, (Reading){0}, "process_cpu_seconds_total", cpu.tv_sec * NANOS_PER_SECOND + cpu.tv_nsec);
    Buf pages = {.arena = out->arena}; // all, then those resident
    const char *resident =
        file_read("/proc/self/statm", KIB, &pages, &(Error){0}) ? strchr(buf_text(&pages), ' ') : NULL;
    if (resident)
        add(out, (Reading){0}, "process_resident_memory_bytes", METER_GAUGE,
            strtoull(resident, NULL, 10) * (uint64_t)getpagesize());
}

static void read_commons(void *context, Readings *out)
{
    Commons *commons = context;
    read_process(out);
    add(out, (Reading){0}, "spool_size_bytes", METER_GAUGE, spool_disk_bytes(commons->spool));
    add(out, (Reading){0}, "rejects_waiting_events", METER_GAUGE, rejects_waiting(commons->spool).rows);
    add(out, (Reading){0}, "batches_in_memory_bytes", METER_GAUGE, commons->batch_bytes);
    add(out, (Reading){0}, "uptime_seconds", METER_GAUGE, (uint64_t)(monotonic_ms() - commons->started_ms) / 1000);
    add(out, (Reading){.tags = TAGS({"version", MILLRACE_VERSION})}, "build_info", METER_GAUGE, 1);
}

Probe *commons_watch(Commons *commons) { return probe_add(read_commons, commons); }
