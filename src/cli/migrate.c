// `import whisper`, `import serve` and `migrate`. Each writes a config of one source and one sink, and runs it.
#include "base/log.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/store.h"
#include "series/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    const char *from_url, *to_url, *login;
    Shaping shaping;
    TextList templates;
    const char *separator, *vrl, *vrl_file, *tagged_names, *now;
    bool dry_run, verify, restart, json;
    const char *address, *path, *client_login, *tls_cert, *tls_key, *tls_client_ca;
    JobPlan job;

    const Invocation *call;
    Store from, to;
    Progress progress;
} Migration;

typedef enum { PASS_SURVEY, PASS_LIST, PASS_VERIFY, PASS_WRITE } Pass;

static Buf yaml_new(const Migration *m) { return (Buf){.arena = m->call->arena}; }

static void print_shaping(Buf *yaml, const Shaping *shaping)
{
    for (const Option *option = shaping_options; option->name; option++)
        yaml_add(yaml, option->name, *(const char *const *)((const char *)shaping + option->offset));
}

// Empty if no name is to be changed.
static Str print_naming(const Migration *m)
{
    Buf yaml = yaml_new(m);
    if (m->templates.count == 0 && !m->vrl && !m->vrl_file)
        return STR("");
    buf_add_text(&yaml, "transforms: {names: {type: series_names, inputs: [read], templates: [");
    VEC_EACH (template, &m->templates)
        buf_format(&yaml, "%s, ", job_quote(yaml.arena, *template));
    buf_add_text(&yaml, "], ");
    yaml_add(&yaml, "separator", m->separator);
    yaml_add(&yaml, "source", m->vrl);
    yaml_add(&yaml, "file", m->vrl_file);
    buf_add_text(&yaml, "}}\n");
    return buf_str(&yaml);
}

// The sink's name stands for the store, so that what an interrupted run left in the spool goes nowhere else.
// The spool is kept small, so that reading runs only a little ahead of writing.
static ConfigInput write_config(const Migration *m, const char *source, Pass pass)
{
    Str naming = print_naming(m);
    Buf yaml = yaml_new(m);
    buf_format(&yaml, "sources: {read: {%s}}\n%.*s", source, STR_ARG(naming));
    uint64_t store = pass >= PASS_VERIFY ? store_identity(&m->to) : 0;
    buf_format(&yaml, "sinks: {%s_%08" PRIx64 ": {inputs: [%s], ", pass == PASS_VERIFY ? "verify" : "write",
               store >> 32, naming.len ? "names" : "read");
    if (pass >= PASS_VERIFY)
        store_print(&yaml, &m->to);
    else
        buf_format(&yaml, "type: series_list, quiet: %s, ", pass == PASS_SURVEY || m->json ? "true" : "false");
    if (pass == PASS_VERIFY)
        buf_add_text(&yaml, "verify: true, ");
    // Prometheus refuses a series' samples unless they come in order.
    if (pass == PASS_WRITE && m->to.kind == STORE_PROMETHEUS)
        buf_add_text(&yaml, "request: {concurrency: none}, batch: {max_events: 10000}, ");
    buf_format(&yaml, "}}\n%s", m->address ? "" : "spool: {max_bytes: 1GiB}\n");
    return job_input(m->call, buf_text(&yaml));
}

// Of the reader's progress, the part that has also been stored.
static void show_progress(void *context, __attribute__((unused)) const Graph *graph)
{
    const SeriesTally *t = &series_tally;
    double stored = MIN((double)(t->settled + t->dropped) / (double)MAX(t->points, 1), 1);
    if (t->points > 0)
        progress_show(&((Migration *)context)->progress, t->share_resumed + (t->share_read - t->share_resumed) * stored,
                      t->settled);
}

// A position holds for one source, read in one way, into one store.
static bool run_pass(Migration *m, Pass pass, Error *err)
{
    Buf source = yaml_new(m);
    store_print(&source, &m->from);
    yaml_add(&source, "tagged_names", m->tagged_names);
    yaml_add(&source, "now", m->now);
    print_shaping(&source, &m->shaping);
    uint64_t position = str_hash(str_of(write_config(m, buf_text(&source), pass).text));
    const char *resume = pass != PASS_WRITE ? "never" : m->to.kind == STORE_PROMETHEUS ? "always" : "unfinished";
    buf_format(&source, "resume: %s, position_name: job_%016" PRIx64 ", restart: %s", resume, position,
               m->restart ? "true" : "false");

    JobPlan plan = m->job;
    plan.input = write_config(m, buf_text(&source), pass);
    plan.threads = pass == PASS_LIST ? 1 : plan.threads ? plan.threads : 2; // with one, the list is in order
    plan.must_finish = true;
    plan.context = m;
    plan.tick = show_progress;
    m->progress = (Progress){"points"};
    series_tally = (SeriesTally){0};
    bool ok = job_run(&plan, err);
    progress_erase();
    return ok;
}

static const char *time_text(Arena *arena, int64_t seconds)
{
    Buf text = {.arena = arena};
    timestamp_print(&text, (Timestamp){seconds});
    return buf_text(&text);
}

static bool examine(const Migration *m, int64_t time, StoreFacts *facts, Error *err)
{
    Config *settings = command_load_settings(m->call, err);
    if (!settings)
        return false;
    bool ok = store_examine(&m->to, &settings->globals, time, m->call->arena, facts, err);
    config_free(settings);
    return ok;
}

// Only if a TTL could reach the history is the source read once beforehand, for its oldest point.
static bool check_destination(Migration *m, Pass pass, Error *err)
{
    int64_t oldest = 0;
    StoreFacts facts;
    if ((m->shaping.import_from && !instant_parse(m->shaping.import_from, &oldest, err)) ||
        !examine(m, MAX(oldest, 2 * SECONDS_PER_DAY), &facts, err))
        return false;
    if (pass == PASS_VERIFY)
        return !facts.is_empty ||
               fail(err, ERR_FATAL, "%s holds nothing; --verify only compares, so run without it first", m->to.shown);
    m->restart |= facts.is_empty; // whatever an earlier run stored is gone
    if (!facts.rule)
        return true;
    log_info(NULL, "%s has a TTL, so millrace looks for the oldest point first", facts.expiring_table);
    if (!run_pass(m, PASS_SURVEY, err) || (series_tally.points > 0 && !examine(m, series_tally.oldest, &facts, err)))
        return false;
    return series_tally.points == 0 || !facts.rule ||
           fail(err, ERR_FATAL,
                "nothing was imported, because the TTL of %s, %s, would erase history, which starts at %s. Lengthen it "
                "with ALTER TABLE ... MODIFY TTL, or leave the oldest points out with --import-from",
                facts.expiring_table, facts.rule, time_text(m->call->arena, series_tally.oldest));
}

static void print_json(Arena *arena, Pass pass)
{
    const SeriesTally *t = &series_tally;
#define NUMBER(name, number) {STR(name), value_int((int64_t)(number))}
    Field fields[] = {NUMBER("series", t->series),
                      NUMBER("points", t->points - t->dropped),
                      NUMBER("damaged", t->damaged),
                      {STR("oldest"), t->points ? value_timestamp((Timestamp){t->oldest}) : value_null()},
                      {STR("newest"), t->points ? value_timestamp((Timestamp){t->newest}) : value_null()},
                      NUMBER("present", t->present),
                      NUMBER("different", t->different),
                      NUMBER("doubled", t->doubled),
                      NUMBER("rolled_up", t->rolled_up),
                      pass == PASS_VERIFY ? (Field)NUMBER("missing", t->missing)
                                          : (Field)NUMBER("replaced", t->replaced)};
    command_print_json(value_object(object_of_fields(arena, fields, pass == PASS_LIST ? 5 : COUNT(fields))));
}

static void print_count(const char *what, uint64_t count)
{
    if (count > 0)
        printf("  %" PRIu64 " %s\n", count, what);
}

static void print_summary(Arena *arena, Pass pass)
{
    const SeriesTally *t = &series_tally;
    printf("%s %" PRIu64 " points of %" PRIu64 " series",
           pass == PASS_LIST     ? "Would move"
           : pass == PASS_VERIFY ? "Compared"
                                 : "Moved",
           (uint64_t)t->points, (uint64_t)t->series);
    if (t->points > 0)
        printf(", from %s to %s", time_text(arena, t->oldest), time_text(arena, t->newest));
    printf("\n");
    print_count("were dropped by the VRL", t->dropped);
    if (pass == PASS_VERIFY) {
        print_count("are missing", t->missing);
        print_count("have another value", t->different);
        print_count("are stored twice", t->doubled);
        print_count("lie within coarser points of the store, and cannot be compared", t->rolled_up);
        if (t->missing + t->different + t->doubled == 0)
            printf("  none is missing, different or doubled\n");
    } else {
        print_count("were there already", t->present);
        print_count("replaced one with another value", t->replaced);
        print_count("differ from the store's points at another step, which were kept", t->different - t->replaced);
    }
    print_count("more lie in the future, and were left out", t->future_points);
    print_count("buckets were too empty for their xFilesFactor, and were left out", t->thin_buckets);
}

static bool migrate(Migration *m, Error *err)
{
    Arena *arena = m->call->arena;
    Pass pass = m->dry_run ? PASS_LIST : m->verify ? PASS_VERIFY : PASS_WRITE;
    struct stat facts;
    if (store_is_remote(&m->from))
        return fail(err, ERR_CONFIG, "--from: %s can only be written to", m->from.shown);
    if (m->from.kind != STORE_CLICKHOUSE && stat(m->from.location, &facts) < 0)
        return fail_errno(err, "%s", m->from.shown);
    if (m->dry_run && m->verify)
        return fail(err, ERR_CONFIG, "give either --dry-run or --verify");
    if (!m->to_url && !m->dry_run)
        return fail(err, ERR_CONFIG, "--to is required");
    if (m->to_url && !store_parse(arena, m->to_url, m->login, &m->to, err))
        return fail_in(err, "--to");
    if (m->verify && store_is_remote(&m->to))
        return fail(err, ERR_CONFIG, "%s cannot be read, so --verify needs the URL of the store behind it",
                    m->to.shown);
    if (m->to_url && !m->verify && m->from.kind == m->to.kind && strcmp(m->from.shown, m->to.shown) == 0)
        return fail(err, ERR_CONFIG, "the source and the destination are the same");
    if ((m->to_url && !check_destination(m, pass, err)) || !run_pass(m, pass, err))
        return false;

    (m->json ? print_json : print_summary)(arena, pass);
    const SeriesTally *t = &series_tally;
    if (t->damaged > 0)
        return fail(err, ERR_FATAL, "%" PRIu64 " could not be read, and %s skipped; the log names them",
                    (uint64_t)t->damaged, t->damaged == 1 ? "was" : "were");
    return pass != PASS_VERIFY || t->missing + t->different + t->doubled == 0 ||
           fail(err, ERR_FATAL, "%s does not match the source", m->to.shown);
}

static bool migrate_run(void *self, const Invocation *call, Error *err)
{
    Migration *m = self;
    m->call = call;
    return (store_parse(call->arena, m->from_url, NULL, &m->from, err) || fail_in(err, "--from")) && migrate(m, err);
}

static bool import_run(void *self, const Invocation *call, Error *err)
{
    ((Migration *)self)->from_url = arena_format(call->arena, "whisper:%s", call->arguments.items[0]);
    return migrate_run(self, call, err);
}

static void announce(void *context, __attribute__((unused)) const Graph *graph)
{
    const Migration *m = context;
    log_info(NULL, "taking chunks at %s://%s%s, for %s", m->tls_cert ? "https" : "http", m->address, m->path,
             m->to.shown);
}

static bool serve_run(void *self, const Invocation *call, Error *err)
{
    Migration *m = self;
    m->call = call;
    AuthOptions auth = {0};
    if (!m->to_url)
        return fail(err, ERR_CONFIG, "--to is required");
    if (!store_parse(call->arena, m->to_url, m->login, &m->to, err))
        return fail_in(err, "--to");
    if (m->client_login && !store_parse_login(call->arena, m->client_login, &auth, err))
        return fail_in(err, "--auth");
    if (!m->tls_cert && (m->tls_key || m->tls_client_ca))
        return fail(err, ERR_CONFIG, "TLS needs --tls-cert");
    // What senders will bring is unknown, so a TTL can only be pointed out. A store that is down is waited for.
    StoreFacts facts = {0};
    if (!examine(m, 2LL * SECONDS_PER_DAY, &facts, err) && err->kind == ERR_CONFIG)
        return false;
    if (facts.rule)
        log_warn(NULL, "%s has the TTL %s, which will erase any history that is older", facts.expiring_table,
                 facts.rule);

    Buf source = yaml_new(m);
    yaml_add(&source, "type", "metrictank");
    yaml_add(&source, "address", m->address);
    yaml_add(&source, "path", m->path);
    print_shaping(&source, &m->shaping);
    if (auth.user)
        buf_format(&source, "auth: {username: %s, password: %s}, ", job_quote(call->arena, auth.user),
                   job_quote(call->arena, auth.password));
    if (m->tls_cert) {
        buf_format(&source, "tls: {enabled: true, verify_certificate: %s, ", m->tls_client_ca ? "true" : "false");
        yaml_add(&source, "crt_file", m->tls_cert);
        yaml_add(&source, "key_file", m->tls_key);
        yaml_add(&source, "ca_file", m->tls_client_ca);
        buf_add_text(&source, "}");
    }
    m->job.input = write_config(m, buf_text(&source), PASS_WRITE);
    m->job.context = m;
    m->job.started = announce;
    return job_run(&m->job, err);
}

#define FLAG(name, field, type, placeholder_, ...) \
    OPTION_NAMED(name, Migration, field, type, NULL, __VA_ARGS__, .placeholder = placeholder_)
#define INCLUDE(table)                                               \
    {                                                                \
        .name = "", .type = OPT_INLINE, .help = "", .group = (table) \
    }

static const Option writing_flags[] = {
    FLAG("to", to_url, OPT_SECRET, "URL",
         "A ClickHouse URL, with ?layout=metrics for the table of metrics; whisper:DIR; chunks:FILE; a writer's URL, "
         "which ends in /metrics/import; or a remote-write URL, which ends in /api/v1/write."),
    FLAG("to_auth", login, OPT_SECRET, "USER:PASSWORD", "The login for that URL.", .variable = "MILLRACE_TO_AUTH"),
    OPTION_INLINE(Migration, shaping, shaping_options),
    FLAG("template", templates, OPT_TEXTS, "TEMPLATE",
         "Turns a path into a name and tags: 'servers.* .host.measurement*'. May be repeated."),
    FLAG("separator", separator, OPT_TEXT, "TEXT", "Joins the parts of such a name. By default `_`."),
    FLAG("vrl", vrl, OPT_TEXT, "PROGRAM", "VRL that changes `.name` and `.tags`, after any template."),
    FLAG("vrl_file", vrl_file, OPT_TEXT, "FILE", "The same, in a file."),
    {0},
};

static const Option reading_flags[] = {
    INCLUDE(writing_flags),
    FLAG("tagged_names", tagged_names, OPT_TEXT, "FILE",
         "Names of tagged series, one a line, for files that are named by a hash."),
    FLAG("now", now, OPT_TEXT, "TIME", "Read Whisper files as of this time, and leave later points out."),
    OPTION(Migration, dry_run, OPT_BOOL, NULL, "Write nothing, and list what would be moved."),
    OPTION(Migration, verify, OPT_BOOL, NULL, "Write nothing, and compare the destination with the source."),
    OPTION(Migration, restart, OPT_BOOL, NULL, "Start from the beginning, and not where an earlier run stopped."),
    OPTION(Migration, json, OPT_BOOL, NULL, "Print the totals as one JSON object."),
    OPTION_INLINE(Migration, job, job_flags),
    {0},
};

static const Option migrate_flags[] = {
    FLAG("from", from_url, OPT_SECRET, "URL", "A ClickHouse URL, whisper:DIR or chunks:FILE.", .required = true),
    INCLUDE(reading_flags),
    {0},
};

static const Option serve_flags[] = {
    OPTION_NAMED("listen", Migration, address, OPT_TEXT, "127.0.0.1:8080", "Where to listen.",
                 .placeholder = "HOST:PORT"),
    OPTION(Migration, path, OPT_TEXT, "/metrics/import", "Where requests are taken.", .placeholder = "PATH"),
    FLAG("auth", client_login, OPT_SECRET, "USER:PASSWORD", "The login that senders must give.",
         .variable = "MILLRACE_AUTH"),
    FLAG("tls_cert", tls_cert, OPT_TEXT, "FILE", "Require TLS, with this certificate."),
    FLAG("tls_key", tls_key, OPT_TEXT, "FILE", "Its key."),
    FLAG("tls_client_ca", tls_client_ca, OPT_TEXT, "FILE", "Require of each sender a certificate from this authority."),
    INCLUDE(writing_flags),
    OPTION_INLINE(Migration, job, job_flags),
    {0},
};

const Command import_whisper_command = {
    .name = "import whisper",
    .help = "Move a tree of Graphite's Whisper files to a store. It resumes, and doubles nothing.",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .size = sizeof(Migration),
    .options = reading_flags,
    .run = import_run,
};

const Command import_serve_command = {
    .name = "import serve",
    .help = "Take series over HTTP, from `import whisper` or Metrictank's importer, and write them to a store.",
    .size = sizeof(Migration),
    .options = serve_flags,
    .run = serve_run,
};

const Command migrate_command = {
    .name = "migrate",
    .help = "Move series from one store to another.",
    .size = sizeof(Migration),
    .options = migrate_flags,
    .run = migrate_run,
};
