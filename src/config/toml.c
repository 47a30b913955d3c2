#include "config/document.h"
#include "config/toml_glue.h"

// Finding a column takes a walk along its line, which must not be repeated for each string of a huge one.
enum { MAX_INSPECTED_COLUMN = 1000 };

typedef struct {
    Document *doc;
    ConfigNode *root, *key, *open[DOCUMENT_MAX_DEPTH];
    size_t depth;
} Toml;

size_t toml_scan(TomlScanner *scanner, Str rest)
{
    static const Str quotes[] = {STR_INIT("\"\"\""), STR_INIT("'''"), STR_INIT("\""), STR_INIT("'")};
    Str closer = scanner->closer;
    if (closer.len == 0) {
        for (size_t i = 0; i < COUNT(quotes); i++)
            if (str_starts_with(rest, quotes[i]))
                return (scanner->closer = quotes[i]).len;
        if (rest.ptr[0] == '#')
            scanner->closer = STR("\n");
        return 1;
    }
    if (closer.ptr[0] == '"' && (str_starts_with(rest, STR("\\\"")) || str_starts_with(rest, STR("\\\\"))))
        return 2;
    // In four quotes in a row, the first belongs to the string.
    if (!str_starts_with(rest, closer) || (closer.len == 3 && str_starts_with(str_skip(rest, 1), closer)))
        return 1;
    scanner->closer = (Str){0};
    return closer.len;
}

// toml++ bounds the nesting of values but not that of dotted keys, and recurses over both.
static bool check_key_depth(Document *doc)
{
    TomlScanner scanner = {0};
    size_t line = 1, dots = 0;
    for (Str rest = doc->text; rest.len > 0; rest = str_skip(rest, toml_scan(&scanner, rest))) {
        line += rest.ptr[0] == '\n';
        if (scanner.closer.len > 0 && scanner.closer.ptr[0] != '\n')
            continue;
        if (strchr(",=\n", rest.ptr[0]))
            dots = 0;
        else if (rest.ptr[0] == '.' && !scanner.closer.len &&
                 !document_check_depth(doc, ++dots, document_place(doc, line, 1)))
            return false;
    }
    return true;
}

static ConfigNode *read_string(Document *doc, TomlEvent event, Place place)
{
    ConfigNode *node = document_scalar(doc, (Str){event.text, event.len}, true, place);
    Str written = event.column < MAX_INSPECTED_COLUMN ? document_from(doc, event.line, event.column) : STR("");
    if (str_consume(&written, STR("'''")) || str_consume(&written, STR("\"\"\"")))
        node->text_place = str_starts_with(written, STR("\n")) ? (Place){place.file, place.line + 1, 1}
                                                               : (Place){place.file, place.line, place.column + 3};
    return node;
}

static bool add(Toml *toml, ConfigNode *node)
{
    ConfigNode *parent = toml->depth > 0 ? toml->open[toml->depth - 1] : NULL;
    if (!parent)
        toml->root = node;
    else if (parent->kind == NODE_MAP)
        document_add_member(toml->doc, parent, toml->key, node);
    else
        node_add(toml->doc->arena, parent, node);
    if (node->kind != NODE_MAP && node->kind != NODE_LIST)
        return true;
    if (!document_check_depth(toml->doc, toml->depth + 1, node->place))
        return false;
    toml->open[toml->depth++] = node;
    return true;
}

static bool visit(void *context, TomlEvent event)
{
    Toml *toml = context;
    Document *doc = toml->doc;
    Str text = {event.text, event.len};
    Place place = document_place(doc, event.line, event.column);
    switch (event.type) {
    case TOML_ERROR:
        str_consume(&text, STR("Error "));
        return refuse_at(doc->report, place, "invalid TOML: %.*s", STR_ARG(text));
    case TOML_KEY: toml->key = document_scalar(doc, text, true, place); return true;
    case TOML_STRING: return add(toml, read_string(doc, event, place));
    case TOML_LITERAL: return add(toml, document_scalar(doc, text, false, place));
    case TOML_TABLE: return add(toml, node_new(doc->arena, NODE_MAP, place));
    case TOML_ARRAY: return add(toml, node_new(doc->arena, NODE_LIST, place));
    case TOML_END: break;
    }
    // toml++ has refused repeated keys, but variables can make more.
    if (toml->open[--toml->depth]->kind == NODE_MAP)
        document_check_keys(doc, toml->open[toml->depth]);
    return true;
}

ConfigNode *toml_read(Document *doc)
{
    Toml toml = {.doc = doc};
    return check_key_depth(doc) && glue_toml_parse(doc->text.ptr, doc->text.len, visit, &toml) ? toml.root : NULL;
}
