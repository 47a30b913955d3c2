// sink.h: what the parts of the clickhouse sink share.
//
//     sink.c      options, start and stop
//     catalog.c   the schemas of its tables, kept fresh
//     encode.c    workers: events to blocks
//     rows.c      a row into an encoder; the two forms of a spooled block, and back to rows
//     deliver.c   senders: a parcel to an insert, and what follows a failure
//     memo.c      senders: what is kept of an unconfirmed insert, and when its token still counts
//     shards.c    senders: dealing rows out to a cluster's shards
//     tables.c    senders: creating a table and adding columns
//     rewrite.c   senders: blocks to rows and to blocks again, for a schema that is new or has changed
//     replace.c   deleting a range of time ahead of the rows that replace it
//     advice.h    what `validate`, `schema` and a dry run say before a row is sent
//     cube/       the mode that stores series as a wide table
#pragma once

#include "base/log.h"
#include "base/map.h"
#include "base/thread.h"
#include "clickhouse/cluster.h"
#include "clickhouse/embedded.h"
#include "clickhouse/encoder.h"
#include "clickhouse/schema.h"
#include "clickhouse/shard_key.h"
#include "pipeline/meter.h"
#include "pipeline/selection.h"
#include "pipeline/sink.h"
#include "pipeline/template.h"

typedef struct {
    pthread_mutex_t lock;
    Map schemas; // by destination; NULL for a table whose schema is not known
    Map used;    // the destinations that were asked for since the last sweep
    int64_t checked_ms, swept_ms;
    bool is_unreachable;
    Map mentioned; // what the log has been told once

    pthread_mutex_t checking; // held by the worker that is asking the server
} Catalog;

typedef struct {
    double up_to[16], count, sum;
} InsertHistogram;

typedef struct {
    pthread_mutex_t lock;
    InsertHistogram rows, seconds;
    Probe *probe;
} InsertMeters;

typedef struct {
    const char *enabled, *wait_for_processing, *wait_for_processing_timeout, *deduplicate, *max_data_size,
        *max_query_number;
} AsyncInsert;

typedef struct {
    AsyncInsert async_insert_settings;
} QuerySettings;

typedef struct {
    const char *time, *series;
} ReplaceOptions;

typedef struct {
    int64_t ttl_ms;
    const char *description;
    TextList metrics;
} CubeOptions;

typedef struct {
    ServerOptions server;
    const char *database_text, *table_text;
    bool unconfined, insert_random_shard;
    enum { FORMAT_EACH_ROW, FORMAT_AS_OBJECT, FORMAT_AS_STRING, FORMAT_ARROW } format;
    Switch skip_unknown_fields, create_table, add_columns;
    uint64_t create_table_ttl_days;
    const char *create_table_as, *create_table_on_cluster;
    bool create_table_replicated;
    const char *cluster, *sharding_key;
    Selection encoding;
    TextMap settings;
    QuerySettings query_settings;
    BatchOptions batch;
    RequestOptions request;
    const ReplaceOptions *replace_by;
    const CubeOptions *cube;

    const char *id, *address;
    const Globals *globals;
    const SinkOptions *shared;
    const struct Component *component;
    Template database, table;
    Str only_destination; // unless it is a template
    Endpoints endpoints;
    const Endpoint *endpoint; // the first, or the embedded engine's
    ShardKey shard_key;
    Servers *servers;
    Clusters *clusters;
    Embedded *embedded;
    const Cancel *cancel;
    Catalog catalog;
    InsertMeters meters;
    _Atomic uint64_t unknown_fields, expired_rows;
} ClickHouse;

// A destination is a table's name as sql_table() prints it.
TableName destination_name(Arena *arena, Str destination);

// catalog.c. Schemas that it returns are held, for the caller to release.
enum { MAX_TABLES = 10000, SWEEP_MS = 3600 * 1000, CHECK_TIMEOUT_MS = 2000 };
void catalog_open(ClickHouse *ch);
void catalog_close(ClickHouse *ch);
// Forgets the schemas that have changed, unless it looked a moment ago. Workers pass a NULL client.
void catalog_check(ClickHouse *ch, Client *client);
void catalog_expire(ClickHouse *ch); // makes the next check due
// False past MAX_TABLES. *is_current is false if the server could not be asked lately.
bool catalog_find(ClickHouse *ch, Str destination, Schema **schema, bool *is_current);
Schema *catalog_fetch(ClickHouse *ch, Client *client, Str destination, Failure *failure);
bool catalog_first_mention(ClickHouse *ch, Str destination, Str subject); // for what the log should hear once
void schema_advice(Buf *out, const Schema *schema);                       // nothing if it needs none

// meters.c
void insert_meters_observe(ClickHouse *ch, size_t rows, int64_t took_ms);
void insert_meters_read(void *self, Readings *out);

// rows.c
typedef struct {
    Event event;     // its body is the row
    bool is_offered; // it is a metric's, so the table may take any of its fields and leave the rest
} Row;

bool row_encode(ClickHouse *ch, Str destination, const Schema *schema, ChEncoder *encoder, const Row *row,
                bool refuse_unknown, Arena *arena, ChFault *fault);
Fault row_fault(Arena *arena, const Row *row, const ChFault *fault);
void row_pack(Buf *out, const Row *row); // the generic form
void report_unknown_fields(ClickHouse *ch, Str destination, ChEncoder *encoder);

// Blocks of one variant, in an arena.
typedef struct {
    Str variant;
    Blocks blocks;
} Load;

#define GENERIC_VARIANT STR("G")
Str native_variant(Arena *arena, const ChHeading *columns, size_t count);
Headings variant_columns(Arena *arena, Str variant);
Block block_compress(Buf *frames, Str plain, size_t rows); // the block lies in the buffer, which is emptied first
bool block_decompress(Arena *arena, Block block, Str *plain, Error *err);

// What `visit` takes from the arena dies when it returns.
typedef void RowVisitor(void *context, const Row *row, Arena *arena);
bool load_each_row(const Load *load, RowVisitor *visit, void *context, Error *err);
size_t load_rows(const Load *load);
bool load_merge_small(Load *load, size_t below_rows, Arena *arena, Error *err);

// encode.c
typedef struct CubeEncoder CubeEncoder;

typedef struct {
    CubeEncoder *cube;
    Map targets;
    VEC(struct Target *) in_use; // in this batch
    size_t rows;                 // in this batch
    bool is_scattered;           // the last batch was
    Buf frames;
} Encoder;

bool render_destination(const ClickHouse *ch, const Event *event, Arena *arena, Str *destination, Error *err);
void clickhouse_encode(void *self, void *state, Work *work, const Event *events, size_t count);
void clickhouse_finish(void *self, void *state, Work *work);
void clickhouse_encoder_release(void *state);

// deliver.c and rewrite.c
typedef struct {
    ClickHouse *ch;
    Parcel *parcel;
    Client *client;
    TableName name;
    Load load;
    Schema *schema;
    Failure failure;

    Servers *servers;   // of which the client is for one,
    const char *server; // which is this
    bool is_retry;
    Str shard_destination; // if the parcel is for a shard, its lane's destination; the parcel's own is then the table
} Delivery;

bool clickhouse_deliver(void *self, Parcel *parcel, Error *err);

// What the spool keeps of an insert from before it is first sent until it is confirmed.
typedef struct {
    Str token;
    int64_t sent_ms; // Unix time of the first attempt
    Str fingerprint; // of the table then
    Str server;      // its name in a Lease
    uint64_t rows;
    uint64_t shard; // that a Distributed table is told to use, or zero
    Str plan;       // of a cube
} Memo;

bool memo_read(Str bytes, Memo *memo);
bool memo_start(Delivery *delivery, Memo *memo); // under a new token, and with the plan that it has
bool may_have_crashed(Delivery *delivery, const Memo *memo, bool *crashed); // the server, since that was sent
// The memo to send under, and whether an earlier attempt under it may have written something.
bool memo_prepare(Delivery *delivery, Memo *memo, bool *is_unconfirmed);
Str memo_server(const Delivery *delivery); // where the parcel must go; empty if anywhere
void count_doubled(Delivery *delivery, const char *why);
bool send_insert(Delivery *delivery, const Memo *memo);

typedef VEC(Load) Loads;

// `definition` is what follows the table's name. The database is created too, if need be.
bool table_create(ClickHouse *ch, Client *client, Str destination, const char *definition, Failure *failure);

// Each leaves its error in the delivery's failure.
bool table_refetch(Delivery *delivery);
bool table_alter(Delivery *delivery, Str sql);             // and fetches the schema again
void draft_row(void *draft, const Row *row, Arena *arena); // a RowVisitor, for a Draft
bool fit_table(Delivery *delivery);                        // creates it or adds columns, or else says how
bool rewrite(Delivery *delivery, Loads *loads);            // rows that do not fit are rejected
bool reject_load(Delivery *delivery, const Load *load, const char *reason);
static inline bool reject_all(Delivery *delivery, const char *reason)
{
    return reject_load(delivery, &delivery->load, reason);
}

// shards.c
Str destination_table(Str destination);                          // without the shard, if it names one
Servers *shard_servers(const Cluster *cluster, Str destination); // NULL if the cluster has no such shard now
bool shards_check(const ClickHouse *ch, const Schema *schema, Error *err);
bool deal_to_shards(Delivery *delivery, const Load *load);

// replace.c
#define ERASE_VARIANT STR("E")
extern const Option replace_options[];
void clickhouse_replace(void *self, void *encoder, Work *work, const TimeRange *range);
bool deliver_erasure(Delivery *delivery);
bool erase_where(Delivery *delivery, Str condition); // returns once the rows are gone

// cube/
#define CUBE_VARIANT STR("C")
#define CUBE_TIME "Time"
extern const Option cube_options[];
bool cube_prepare(ClickHouse *ch, Setup *setup);
bool cube_check(const ClickHouse *ch, const Schema *schema, Error *err); // once the graph is joined; takes NULL
void cube_replace(Encoder *encoder, const TimeRange *range);
void cube_encode(ClickHouse *ch, Encoder *encoder, Work *work, const Event *events, size_t count);
void cube_finish(ClickHouse *ch, Encoder *encoder, Work *work);
void cube_encoder_free(CubeEncoder *cube);
bool cube_deliver(Delivery *delivery);

typedef enum { CUBE_OTHER, CUBE_LABEL, CUBE_METRIC } CubeRole;
CubeRole cube_column_role(const ChDescription *column, Str *name); // and the name of its label or metric
const struct Component *cube_source(const struct Component *sink); // NULL if it has several
