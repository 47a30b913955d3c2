#include "config/secret.h"

#include "base/child.h"
#include "base/file.h"
#include "base/map.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/scan.h"
#include "config/options.h"
#include "event/record.h"
#include "net/cancel.h"

#include <ctype.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ANSWER_BYTES (16 * MIB)

typedef struct {
    enum { BACKEND_EXEC, BACKEND_FILE, BACKEND_DIRECTORY, BACKEND_TEST } type;
    const char *path, *replacement;
    bool remove_trailing_whitespace;
    TextList command;
    int64_t timeout_ms;
    enum { PROTOCOL_1, PROTOCOL_1_1 } version;
    const char *backend_type;
    const ConfigNode *backend_config;
} Backend;

static const Option protocol_options[] = {
    OPTION(Backend, version, OPT_CHOICE, "v1", "With `v1_1`, the next two are passed on.", CHOICES("v1", "v1_1")),
    OPTION(Backend, backend_type, OPT_TEXT, "", "As `type`."),
    OPTION(Backend, backend_config, OPT_NODE, NULL, "As `config`."),
    {0},
};

const Option secret_options[] = {
    OPTION(Backend, type, OPT_CHOICE, NULL, "Where its secrets come from.",
           CHOICES("exec", "file", "directory", "test"), .required = true, .lacking = "aws_secrets_manager"),
    OPTION(Backend, path, OPT_TEXT, NULL,
           "For `file`, a JSON object of strings. For `directory`, a folder with a file for each key."),
    OPTION(Backend, remove_trailing_whitespace, OPT_BOOL, "false", "For `directory`."),
    OPTION(Backend, command, OPT_TEXTS, NULL, "For `exec`: the program and its arguments."),
    OPTION_NAMED("timeout", Backend, timeout_ms, OPT_SECONDS, "5", "For `exec`, in seconds.", .positive = true),
    OPTION_SUBTABLE("protocol", "For `exec`.", protocol_options),
    OPTION(Backend, replacement, OPT_SECRET, NULL, "For `test`: the value of every key."),
    {0},
};

typedef struct {
    Str reference, backend, key;
    Place place; // of its first use
    Str value;
} Secret;

typedef struct {
    Arena *arena;
    Report *report;
    Map by_reference, visited;
    VEC(Secret *) secrets;
    VEC(ConfigNode *) scalars;
} Resolver;

static bool is_in_backend(char c) { return is_word_char(c) || c == '-'; }
static bool is_in_key(char c) { return is_in_backend(c) || c == '.' || c == '/'; }

static bool read_reference(Str text, Secret *secret)
{
    Str rest = text;
    bool is_whole = str_consume(&rest, SECRET_OPENING) &&
                    (secret->backend = scan_while(&rest, is_in_backend)).len > 0 && str_consume(&rest, STR(".")) &&
                    (secret->key = scan_while(&rest, is_in_key)).len > 0 && str_consume(&rest, STR("]"));
    secret->reference = str_span(text.ptr, rest.ptr);
    return is_whole;
}

size_t secret_reference_len(Str text)
{
    Secret secret;
    return read_reference(text, &secret) ? secret.reference.len : 0;
}

// Passes the next reference in *rest.
static bool next_reference(Str *rest, Secret *secret)
{
    for (const char *at; (at = str_find(*rest, SECRET_OPENING));) {
        bool is_whole = read_reference(str_span(at, str_end(*rest)), secret);
        *rest = str_span(is_whole ? str_end(secret->reference) : at + 1, str_end(*rest));
        if (is_whole)
            return true;
    }
    return false;
}

static void collect(Resolver *resolver, ConfigNode *node)
{
    VEC_EACH (item, node)
        collect(resolver, *item);
    if (node->kind != NODE_SCALAR || !str_find(node_str(node), SECRET_OPENING))
        return;
    // YAML's aliases share nodes, and a secret's value must not be searched for more.
    MapEntry *visit = map_claim(&resolver->visited, (Str){(const char *)&node, sizeof(void *)});
    if (visit->value)
        return;
    visit->value = node;
    VEC_PUSH_IN(resolver->arena, &resolver->scalars, node);
    Secret found = {.place = node->place};
    for (Str rest = node_str(node); next_reference(&rest, &found);) {
        MapEntry *entry = map_claim(&resolver->by_reference, found.reference);
        if (entry->value)
            continue;
        entry->value = memcpy(ARENA_NEW(resolver->arena, Secret), &found, sizeof found);
        VEC_PUSH_IN(resolver->arena, &resolver->secrets, entry->value);
    }
}

static bool read_answer(Child *child, Patience patience, Buf *answer, Error *err)
{
    for (ssize_t got = 1; got > 0; answer->len += (size_t)MAX(got, 0)) {
        if (answer->len > MAX_ANSWER_BYTES)
            return fail(err, ERR_CONFIG, "its answer is too long");
        if (!patience_wait(patience, child->outputs[0], POLLIN, err))
            return false;
        got = read(child->outputs[0], buf_reserve(answer, 4 * KIB), 4 * KIB);
    }
    return true;
}

static bool run_command(Arena *arena, const Backend *backend, Value keys, Buf *answer, Error *err)
{
    bool says_more = backend->version == PROTOCOL_1_1;
    Buf question = {.arena = arena};
    json_print(&question,
               RECORD(arena, {"version", value_string(says_more ? STR("1.1") : STR("1.0"))}, {"secrets", keys},
                      {"type", says_more ? value_string(str_of(backend->backend_type)) : value_null()},
                      {"config", says_more && backend->backend_config ? node_value(arena, backend->backend_config)
                                                                      : value_null()}));
    Child child;
    if (!child_start(&child, &(Program){backend->command, .input = buf_str(&question)}, err))
        return false;
    bool has_answered = read_answer(&child, patience_of(backend->timeout_ms, NULL), answer, err);
    if (!has_answered)
        child_signal(&child, SIGKILL);
    int status = child_reap(&child);
    if (has_answered && answer->len == 0 && WIFEXITED(status) && WEXITSTATUS(status) != 0)
        return fail(err, ERR_CONFIG, "%s exited with status %d", backend->command.items[0], WEXITSTATUS(status));
    return has_answered || fail_in(err, "%s", backend->command.items[0]);
}

// What a backend of type `exec` or `file` gives for all of its keys at once.
static bool fetch_object(const Resolver *resolver, const Backend *backend, Str name, Value *object, Error *err)
{
    Arena *arena = resolver->arena;
    Value keys = array_new(arena, 4);
    VEC_EACH (secret, &resolver->secrets)
        if (str_eq((*secret)->backend, name))
            array_push(arena, &keys, value_string((*secret)->key));
    Buf text = {.arena = arena};
    if (!(backend->type == BACKEND_EXEC ? run_command(arena, backend, keys, &text, err)
                                        : file_read(backend->path, MAX_ANSWER_BYTES, &text, err)))
        return false;
    // The parser's message would quote the text.
    return (json_parse(arena, utf8_skip_bom(buf_str(&text)), object, err) && object->kind == VALUE_OBJECT) ||
           fail(err, ERR_CONFIG, "%s is not a JSON object",
                backend->type == BACKEND_EXEC ? "the command's answer" : backend->path);
}

static Str text_at(Value object, Str key)
{
    const Value *value = segment_find(object, (Segment){key_of(key)});
    return value && value->kind == VALUE_STRING ? as_str(*value) : STR("");
}

static bool fetch(Arena *arena, const Backend *backend, Value object, Secret *secret, Error *err)
{
    if (backend->type == BACKEND_TEST) {
        secret->value = str_of(backend->replacement);
        return true;
    }
    if (backend->type == BACKEND_DIRECTORY) {
        Buf text = {.arena = arena};
        if (!file_read(arena_format(arena, "%s/%.*s", backend->path, STR_ARG(secret->key)), MAX_ANSWER_BYTES, &text,
                       err))
            return false;
        while (backend->remove_trailing_whitespace && text.len > 0 && isspace((unsigned char)text.ptr[text.len - 1]))
            text.len--;
        secret->value = utf8_skip_bom(buf_str(&text));
    } else {
        const Value *entry = object_get(object.object, key_of(secret->key));
        if (!entry)
            return fail(err, ERR_CONFIG, "the backend has no such key");
        if (backend->type == BACKEND_EXEC && text_at(*entry, STR("error")).len > 0)
            return fail(err, ERR_CONFIG, "the backend says %s", quoted(text_at(*entry, STR("error"))).text);
        secret->value = backend->type == BACKEND_EXEC ? text_at(*entry, STR("value")) : text_at(object, secret->key);
    }
    return secret->value.len > 0 || fail(err, ERR_CONFIG, "its value is empty, or not a string");
}

static void ask_backend(const Resolver *resolver, const ConfigNode *node)
{
    Backend backend = {0};
    const char *owner = arena_format(resolver->arena, "secret.%s", node->key);
    if (!options_parse(resolver->arena, node, owner, &(OptionTarget){secret_options, &backend}, 1, resolver->report))
        return;
    const char *lack = backend.type == BACKEND_EXEC   ? (backend.command.count ? NULL : "command")
                       : backend.type == BACKEND_TEST ? (backend.replacement ? NULL : "replacement")
                                                      : (backend.path ? NULL : "path");
    if (lack) {
        report_error(resolver->report, node->key_place, "%s.%s is required", owner, lack);
        return;
    }
    Value object = value_null();
    VEC_EACH (item, &resolver->secrets) {
        Secret *secret = *item;
        Error err;
        if (!str_is(secret->backend, node->key))
            continue;
        if (backend.type <= BACKEND_FILE && object.kind == VALUE_NULL &&
            !fetch_object(resolver, &backend, secret->backend, &object, &err)) {
            report_error(resolver->report, node->key_place, "%s: %s", owner, err.text);
            return;
        }
        if (!fetch(resolver->arena, &backend, object, secret, &err))
            report_error(resolver->report, secret->place, "%.*s: %s", STR_ARG(secret->reference), err.text);
    }
}

static void put_values(const Resolver *resolver, ConfigNode *scalar)
{
    Buf text = {.arena = resolver->arena};
    Str rest = node_str(scalar);
    Secret found;
    const char *copied = rest.ptr;
    for (; next_reference(&rest, &found); copied = rest.ptr) {
        buf_add(&text, str_span(copied, found.reference.ptr));
        buf_add(&text, ((const Secret *)map_get(&resolver->by_reference, found.reference))->value);
    }
    buf_add(&text, str_span(copied, str_end(rest)));
    scalar->written = scalar->written ? scalar->written : scalar->text;
    scalar->text = buf_text(&text);
    scalar->text_len = text.len;
}

void secrets_resolve(Config *config, ConfigNode *root, Report *report)
{
    Arena *arena = &config->arena;
    Resolver resolver = {arena, report};
    const ConfigNode *backends = node_get(root, "secret");
    VEC_EACH (member, root)
        if (*member != backends)
            collect(&resolver, *member);
    if (backends && backends->kind == NODE_MAP)
        VEC_EACH (backend, backends)
            ask_backend(&resolver, *backend);
    else if (backends && backends->kind != NODE_NULL)
        report_error(report, backends->key_place, "secret: expected a map from names to backends");

    VEC_EACH (item, &resolver.secrets) {
        const Secret *secret = *item;
        if (!node_get(backends, arena_text(arena, secret->backend)))
            report_error(report, secret->place, "%.*s: there is no backend of this name under `secret`",
                         STR_ARG(secret->reference));
        VEC_PUSH_IN(arena, &config->variables,
                    (TextPair){arena_text(arena, secret->reference), arena_text(arena, secret->value)});
    }
    VEC_EACH (scalar, &resolver.scalars)
        put_values(&resolver, *scalar);
    map_free(&resolver.by_reference);
    map_free(&resolver.visited);
}
