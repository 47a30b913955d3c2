// The fluent source: Fluentd's Forward protocol. Each of its forms is turned into a run of entries, [time, record],
// and those are the frames.
#include "base/number.h"
#include "codec/compress.h"
#include "codec/msgpack.h"
#include "event/record.h"
#include "net/server/stream.h"
#include "sources/decoding/codecs.h"
#include "sources/decoding/sockets.h"
#include "sources/inlet.h"

#include <arpa/inet.h>
#include <math.h>

enum { FIELD_TAG = FIELD_OWN };
enum { READ_BYTES = 256 * 1024, QUIET_MS = 200, MESSAGE_MS = 60000 };

typedef struct {
    Decoder decoder;
    SocketOptions socket;
    Inlet *inlet;
    size_t held_bytes; // in unfinished messages
    char *scratch;
} Fluent;

typedef struct {
    Fluent *fluent;
    Stream *stream; // NULL once it has closed
    Buf unfinished;
    PackScan scan;
    size_t owed; // acknowledgements
    bool is_done, is_retired;
} Client;

typedef struct {
    Client *client;
    Buf answer;
} Receipt;

static bool read_time(Wire *in, Value *time)
{
    PackToken token = msgpack_token(in);
    Value given = token.value;
    if (token.kind == PACK_EXTENSION && token.type == 0 && given.len == 8) {
        Timestamp exact = {ntohl(load_u32(given.bytes)), ntohl(load_u32(given.bytes + 4))};
        *time = value_timestamp(exact);
        return exact.nanos < NANOS_PER_SECOND;
    }
    if (token.kind != PACK_SCALAR || !value_is_number(given) || !(fabs(as_double(given)) < 8e12))
        return false;
    *time = value_timestamp(
        timestamp_from_units(given.kind == VALUE_INT ? given.integer * 1000000 : llround(given.real * 1e6), 1000000));
    return true;
}

static bool decode_entry(const Decoder *self, const LogFields *fields, Str entry, Work *work, Error *err)
{
    Wire in = {entry};
    LogFields own = *fields;
    PackToken pair = msgpack_token(&in);
    // Fluent Bit may pair the time with metadata.
    bool has_metadata = str_consume(&in.rest, STR("\x92"));
    if (pair.kind != PACK_ARRAY || pair.count != 2 || !read_time(&in, &own.values[FIELD_TIMESTAMP]))
        return fail(err, ERR_DATA, "an entry must be [time, record]; only logs are taken");
    if (has_metadata)
        msgpack_skip(&in);
    Quota quota = quota_start(work_arena(work));
    Value record = msgpack_value(&quota, &in);
    if (!quota_settle(&quota, err))
        return false;
    if (in.failed || record.kind != VALUE_OBJECT)
        return fail(err, ERR_DATA, "an entry's record must be a map, nested at most %d deep", VALUE_MAX_DEPTH);
    // With these two times Fluent Bit marks where a group of logs starts and ends.
    if (own.values[FIELD_TIMESTAMP].integer + 1 < UINT32_MAX || own.values[FIELD_TIMESTAMP].integer > UINT32_MAX)
        emit_log(self, &own, record, FIELD_TIMESTAMP, work);
    return true;
}

static void client_free_if_over(Client *client)
{
    if (client->stream || client->owed > 0)
        return;
    buf_free(&client->unfinished);
    free(client);
}

static void hang_up(Client *client)
{
    client->is_done = true;
    stream_pause(client->stream);
    if (client->owed == 0)
        stream_close(client->stream);
}

static void acknowledge(void *context, bool is_durable)
{
    Receipt *receipt = context;
    Client *client = receipt->client;
    client->owed--;
    if (client->stream && is_durable)
        stream_write(client->stream, buf_str(&receipt->answer));
    if (client->stream && (client->is_done || !is_durable))
        hang_up(client);
    buf_free(&receipt->answer);
    free(receipt);
    client_free_if_over(client);
}

static void promise(Client *client, Str packed_chunk)
{
    Receipt *receipt = NEW(Receipt);
    receipt->client = client;
    buf_add(&receipt->answer, STR("\x81\xa3"
                                  "ack"));
    buf_add(&receipt->answer, packed_chunk);
    client->owed++;
    inlet_acknowledge(client->fluent->inlet, acknowledge, receipt);
}

// A string's text; its `ptr` is NULL for anything else.
static Str text_of(Str packed)
{
    PackToken token = msgpack_token(&(Wire){packed});
    return token.kind == PACK_SCALAR && token.value.kind == VALUE_STRING ? as_str(token.value) : (Str){0};
}

static bool unpack_entries(Buf *out, Str entries, Str compression, Error *err)
{
    if (compression.len == 0 || str_is(compression, "text")) {
        buf_add(out, entries);
        return true;
    }
    if (!str_has_word(STR("gzip zstd"), compression))
        return fail(err, ERR_DATA, "the compression %s is neither gzip nor zstd", quoted(compression).text);
    return decompress_bytes(out, str_is(compression, "gzip") ? COMPRESSION_GZIP : COMPRESSION_ZSTD, entries,
                            FRAME_MAX_BYTES, err);
}

static void add_fragment(Fluent *fluent, Str bytes, const char *reason)
{
    Batch *batch = inlet_batch(fluent->inlet);
    size_t start = batch->bytes.len;
    buf_add(&batch->bytes, bytes);
    batch_add_part(batch, (Part){PART_FRAGMENT, str_skip(buf_str(&batch->bytes), start), 0, &fluent->decoder.fields,
                                 arena_text(&batch->arena, str_of(reason))});
}

// A sender that waits for an acknowledgement still has the message. Any other's is kept.
static bool refuse_message(Client *client, Str message, Str chunk, const Error *err)
{
    if (!chunk.ptr)
        add_fragment(client->fluent, message, err->text);
    return !chunk.ptr;
}

// [tag, time, record, options], [tag, [entries], options] or [tag, packed entries, options]; options may be left out.
static bool take_message(Client *client, Str message, Error *err)
{
    Wire in = {message};
    if (msgpack_token(&in).kind != PACK_ARRAY)
        return true; // a heartbeat
    Str tag = text_of(msgpack_skip(&in)), second = msgpack_skip(&in), packed = text_of(second);
    Wire list = {second};
    bool is_list = msgpack_token(&list).kind == PACK_ARRAY;
    Str record = is_list || packed.ptr ? STR("") : msgpack_skip(&in), chunk = {0}, compression = {0};
    bool is_sound = !in.failed && tag.ptr;
    PackToken options = msgpack_token(&in);
    for (uint32_t i = 0; options.kind == PACK_MAP && i < options.count; i++) {
        Str key = text_of(msgpack_skip(&in)), value = msgpack_skip(&in);
        if (str_is(key, "chunk"))
            chunk = value;
        else if (str_is(key, "compressed"))
            compression = text_of(value);
    }

    if (!is_sound) {
        error_set(err, ERR_DATA, "a message must be [tag, time, record] or [tag, entries]");
        return refuse_message(client, message, chunk, err);
    }
    Batch *batch = inlet_batch(client->fluent->inlet);
    size_t start = batch->bytes.len;
    if (!is_list && !packed.ptr) {
        buf_add(&batch->bytes, STR("\x92"));
        buf_add(&batch->bytes, str_span(second.ptr, str_end(record)));
    } else if (is_list) {
        buf_add(&batch->bytes, list.rest);
    } else if (!unpack_entries(&batch->bytes, packed, compression, err)) {
        batch->bytes.len = start;
        return refuse_message(client, message, chunk, err);
    }
    LogFields *fields = ARENA_NEW(&batch->arena, LogFields);
    *fields = client->fluent->decoder.fields;
    fields->values[FIELD_TAG] = value_string(arena_copy(&batch->arena, tag));
    fields->values[FIELD_HOST] = value_string(arena_copy(&batch->arena, str_of(stream_peer(client->stream)->host)));
    batch_add_part(batch, (Part){PART_FRAMES, str_skip(buf_str(&batch->bytes), start), 0, fields});
    if (chunk.ptr)
        promise(client, chunk);
    return true;
}

// Leaves the start of an unfinished message in *rest.
static bool take_messages(Client *client, Str *rest, Error *err)
{
    while (rest->len > 0) {
        uint8_t first = (uint8_t)rest->ptr[0];
        msgpack_scan(&client->scan, *rest);
        if (client->scan.is_invalid ||
            !(first == 0xc0 || (first >= 0x92 && first <= 0x94) || first == 0xdc || first == 0xdd))
            return fail(err, ERR_DATA, "this is not the Forward protocol in MessagePack");
        if (client->scan.missing > 0)
            break;
        Str message = str_take(*rest, client->scan.len);
        *rest = str_skip(*rest, message.len);
        client->scan = (PackScan){.missing = 1};
        if (!take_message(client, message, err))
            return false;
    }
    return true;
}

static void await_more(Client *client)
{
    stream_expire_in(client->stream, client->is_retired           ? QUIET_MS
                                     : client->unfinished.len > 0 ? MESSAGE_MS
                                                                  : client->fluent->socket.idle_timeout_ms);
}

static void *client_opened(void *fluent, Stream *stream)
{
    Client *client = NEW(Client);
    *client = (Client){fluent, stream, .scan.missing = 1};
    await_more(client);
    return client;
}

static void client_readable(void *state)
{
    Client *client = state;
    Fluent *fluent = client->fluent;
    Buf *held = &client->unfinished;
    size_t before = held->len;
    char *into = before ? buf_reserve(held, READ_BYTES) : fluent->scratch;
    ssize_t got = stream_read(client->stream, into, READ_BYTES);
    if (got < 0)
        hang_up(client);
    if (got <= 0)
        return;
    Str rest = {into - before, before + (size_t)got};
    Error err;
    bool ok = take_messages(client, &rest, &err);
    if (!ok)
        rest.len = 0;
    else if (fluent->held_bytes - before + rest.len > FRAME_MAX_BYTES && rest.len > 16 * KIB)
        ok = fail(&err, ERR_DATA, "all clients' unfinished messages take over %s",
                  number_as_bytes(FRAME_MAX_BYTES).text);
    if (rest.len == 0 || rest.ptr != held->ptr) {
        Buf old = *held;
        *held = (Buf){0};
        if (rest.len > 0)
            buf_add(held, rest);
        buf_free(&old);
    }
    held->len = rest.len;
    fluent->held_bytes += held->len - before;
    await_more(client);
    if (!ok) {
        stream_complain(client->stream, "dropped: %s", err.text);
        hang_up(client);
    }
}

static void client_expired(void *state) { hang_up(state); }

static void client_retire(void *state)
{
    ((Client *)state)->is_retired = true;
    await_more(state);
}

// What is unfinished is kept too, as not every sender waits for an acknowledgement.
static void client_closed(void *state)
{
    Client *client = state;
    if (client->unfinished.len > 0)
        add_fragment(client->fluent, buf_str(&client->unfinished), "the connection ended in the middle of a message");
    client->fluent->held_bytes -= client->unfinished.len;
    client->stream = NULL;
    client_free_if_over(client);
}

static bool fluent_run(void *self, Source *source, Error *err)
{
    static const Protocol protocol = {client_opened, client_readable, client_expired, client_retire, client_closed};
    Fluent *f = self;
    AUTO(mem_free) char *scratch = mem_resize(NULL, READ_BYTES);
    f->scratch = scratch;
    AUTO(inlet_close) Inlet *inlet = f->inlet = inlet_open(source);
    return sockets_serve(&f->socket, inlet, source_id(source), &protocol, f, err);
}

static bool fluent_prepare(void *self, Setup *setup)
{
    Fluent *f = self;
    if (mode_is_datagram(f->socket.mode))
        return setup_fail(setup, "mode", "must be tcp or unix");
    f->decoder.codec = decode_entry;
    return sockets_prepare(&f->socket, setup) && layout_name(&f->decoder.layout, FIELD_TAG, "tag", "type", setup) &&
           decoder_prepare(&f->decoder, setup, "fluent", (Framing){FRAMING_MSGPACK, FRAME_MAX_BYTES});
}

static const Option options[] = {
    OPTION_NAMED("mode", Fluent, socket.mode, OPT_CHOICE, "tcp", "`tcp` or `unix`.", SOCKET_MODES),
    OPTION_NAMED("address", Fluent, socket.listen.address, OPT_TEXT, NULL, ADDRESS_HELP),
    OPTION_INLINE(Fluent, socket, socket_options),
    LOG_NAMESPACE_OPTION(Fluent),
    {0},
};

const SourceType fluent_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "fluent",
            .help = "Receive logs that Fluent Bit, Fluentd or Docker forward.",
            .size = sizeof(Fluent),
            .options = options,
            .gives = EVENT_LOG,
            .prepare = fluent_prepare,
        },
    .run = fluent_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
