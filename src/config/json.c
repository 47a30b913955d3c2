// JSON. The codec reads strings and numbers; the structure is read here, as it needs places and may hold marks.
#include "codec/json.h"
#include "codec/scan.h"
#include "config/document.h"

#include <ctype.h>

typedef struct {
    Document *doc;
    Str rest;
    size_t line, column;
} Json;

static ConfigNode *read_value(Json *json, size_t depth);

static Place here(const Json *json) { return document_place(json->doc, json->line, json->column); }

static Str take(Json *json, size_t len)
{
    Str taken = str_take(json->rest, len);
    json->rest = str_skip(json->rest, len);
    for (size_t i = 0; i < taken.len; i++) {
        json->line += taken.ptr[i] == '\n';
        json->column = taken.ptr[i] == '\n' ? 1 : json->column + ((taken.ptr[i] & 0xc0) != 0x80);
    }
    return taken;
}

// The next character that is not white space, or NUL at the end.
static char peek(Json *json)
{
    while (json->rest.len > 0 && isspace((unsigned char)json->rest.ptr[0]))
        take(json, 1);
    return (char)(json->rest.len > 0 ? json->rest.ptr[0] : 0);
}

static bool accept(Json *json, char c) { return peek(json) == c && take(json, 1).len > 0; }

static ConfigNode *expected(Json *json, const char *what)
{
    char next = peek(json);
    const char *detail = !next ? ", but the file ends" : next == '/' || next == '#' ? "; JSON has no comments" : "";
    report_error(json->doc->report, here(json), "invalid JSON: expected %s%s", what, detail);
    return NULL;
}

static ConfigNode *read_string(Json *json)
{
    Place place = here(json);
    size_t len = 1;
    while (len < json->rest.len && json->rest.ptr[len] != '"' && json->rest.ptr[len] != '\n')
        len += json->rest.ptr[len] == '\\' ? 2 : 1;
    Value value;
    Error err;
    if (json_parse(&json->doc->scratch, take(json, len + 1), &value, &err))
        return document_scalar(json->doc, as_str(value), true, place);
    report_error(json->doc->report, place,
                 "invalid JSON: this string is not closed on its line, or has a bad escape or a control character");
    return NULL;
}

static ConfigNode *read_word(Json *json)
{
    Str word = scan_before_any(&(Str){json->rest.ptr, json->rest.len}, " \t\n,:[]{}\"");
    Value value = value_bool(true);
    Error err;
    if (!str_find(word, STR(MARK_OPEN)) && !json_parse(&json->doc->scratch, word, &value, &err))
        return expected(json, "a value");
    ConfigNode *node = document_scalar(json->doc, word, false, here(json));
    if (value.kind == VALUE_NULL)
        node->kind = NODE_NULL;
    take(json, word.len);
    return node;
}

static bool read_item(Json *json, size_t depth, ConfigNode *container)
{
    ConfigNode *key = NULL;
    if (container->kind == NODE_MAP) {
        if (!(key = peek(json) == '"' ? read_string(json) : expected(json, "a key in double quotes")))
            return false;
        if (!accept(json, ':'))
            return expected(json, "\":\"");
    }
    ConfigNode *item = read_value(json, depth);
    if (item && key)
        document_add_member(json->doc, container, key, item);
    else if (item)
        node_add(json->doc->arena, container, item);
    return item != NULL;
}

static ConfigNode *read_container(Json *json, size_t depth, NodeKind kind, char closer)
{
    ConfigNode *container = node_new(json->doc->arena, kind, here(json));
    take(json, 1);
    if (!document_check_depth(json->doc, depth + 1, container->place))
        return NULL;
    while (!accept(json, closer)) {
        if (container->count > 0 && !accept(json, ','))
            return expected(json, kind == NODE_MAP ? "\",\" or \"}\"" : "\",\" or \"]\"");
        if (peek(json) == closer)
            return expected(json, "something after the comma");
        if (!read_item(json, depth + 1, container))
            return NULL;
    }
    if (kind == NODE_MAP)
        document_check_keys(json->doc, container);
    return container;
}

static ConfigNode *read_value(Json *json, size_t depth)
{
    switch (peek(json)) {
    case '{': return read_container(json, depth, NODE_MAP, '}');
    case '[': return read_container(json, depth, NODE_LIST, ']');
    case '"': return read_string(json);
    default: return read_word(json);
    }
}

ConfigNode *json_read(Document *doc)
{
    Json json = {doc, doc->text, 1, 1};
    if (!peek(&json))
        return node_new(doc->arena, NODE_NULL, here(&json));
    ConfigNode *root = read_value(&json, 0);
    return root && peek(&json) ? expected(&json, "the end of the file") : root;
}
