#include "clickhouse/client.h"

#include "base/log.h"
#include "clickhouse/sql.h"
#include "clickhouse/transport.h"

struct Client {
    const Endpoint *endpoint;
    int64_t timeout_ms;
    const Cancel *cancel;
    const Protocol *protocol;
    void *connection;
};

Client *client_new(const Endpoint *endpoint, int64_t timeout_ms, const Cancel *cancel)
{
    assert(endpoint->host);
    Client *client = NEW(Client);
    *client = (Client){endpoint, timeout_ms, cancel,
                       endpoint->transport == TRANSPORT_HTTP ? &http_protocol : &native_protocol};
    return client;
}

void client_set_timeout(Client *client, int64_t timeout_ms) { client->timeout_ms = timeout_ms; }

static void disconnect(Client *client)
{
    if (client->connection)
        client->protocol->close(client->connection);
    client->connection = NULL;
}

void client_free(Client *client)
{
    if (client)
        disconnect(client);
    free(client);
}

bool call_keep_block(Call *call, const ChBlock *block)
{
    Rows *rows = call->rows;
    if (!rows || block->column_count == 0)
        return true;
    if (!rows->names) {
        rows->width = block->column_count;
        rows->names = ARENA_ARRAY(call->rows_arena, Str, rows->width);
        for (size_t i = 0; i < rows->width; i++)
            rows->names[i] = arena_copy(call->rows_arena, block->columns[i].name);
    }
    if (block->column_count != rows->width)
        return fail(&call->failure->error, ERR_RETRY, "the result's blocks differ in their columns");
    for (size_t row = 0; row < block->rows; row++)
        for (size_t column = 0; column < rows->width; column++)
            VEC_PUSH_IN(call->rows_arena, &call->cells,
                        value_clone(call->rows_arena, ch_block_value(&call->arena, block, column, row)));
    rows->cells = call->cells.items;
    rows->count += block->rows;
    return true;
}

// The message may quote a row, so it can hold anything and be of any length.
bool call_refused(Call *call, int code, Str message)
{
    const char *start = str_find(message, STR("Exception: "));
    if (start)
        message = str_span(start + strlen("Exception: "), str_end(message));
    Failure *failure = call->failure;
    failure->code = code;
    failure->reach = REACH_REFUSED;
    failure->in_view = str_find(message, STR("while pushing to view"));
    error_set(&failure->error, ERR_RETRY, "code %d: %.*s", code, STR_ARG(str_trim(message)));
    text_disarm(failure->error.text, strlen(failure->error.text));
    return false;
}

static void add_settings(Call *call, TextMap more)
{
    TextMap *settings = &call->settings;
    VEC_EACH (setting, &more) {
        size_t at = 0;
        while (at < settings->count && strcmp(settings->items[at].name, setting->name) != 0)
            at++;
        settings->items[at] = *setting;
        settings->count += at == settings->count;
    }
}

static bool perform(Client *client, Call *call, TextMap settings)
{
    call->endpoint = client->endpoint;
    call->timeout_ms = client->timeout_ms;
    call->cancel = client->cancel;
    call->settings.items = ARENA_ARRAY(&call->arena, TextPair, client->endpoint->settings.count + settings.count);
    add_settings(call, client->endpoint->settings);
    add_settings(call, settings);

    *call->failure = (Failure){0};
    bool done = client->protocol->perform(&client->connection, call);
    if (!done) {
        call->failure->error.kind = ERR_RETRY;
        disconnect(client);
    }
    arena_free(&call->arena);
    return done;
}

bool client_execute(Client *client, Str sql, TextMap settings, Failure *failure)
{
    return perform(client, &(Call){.sql = sql, .failure = failure}, settings);
}

bool client_select(Client *client, Str sql, TextMap settings, Arena *arena, Rows *rows, Failure *failure)
{
    *rows = (Rows){0};
    return perform(client, &(Call){.sql = sql, .failure = failure, .rows = rows, .rows_arena = arena}, settings);
}

bool client_print(Client *client, Str sql, TextMap settings, const char *format, int fd, Failure *failure)
{
    assert(client->endpoint->transport == TRANSPORT_HTTP);
    return perform(client, &(Call){.sql = sql, .failure = failure, .format = format, .fd = fd}, settings);
}

bool client_insert(Client *client, const Insert *insert, Failure *failure)
{
    AUTO(buf_free) Buf sql = {0};
    buf_add_text(&sql, "INSERT INTO ");
    sql_table(&sql, insert->database, insert->table);
    for (size_t i = 0; i < insert->column_count; i++) {
        buf_add_text(&sql, i == 0 ? " (" : ", ");
        sql_identifier(&sql, insert->columns[i]);
    }
    buf_add_text(&sql, insert->column_count ? ") FORMAT Native\n" : " FORMAT Native\n");
    return perform(client, &(Call){.sql = buf_str(&sql), .insert = insert, .failure = failure}, insert->settings);
}
