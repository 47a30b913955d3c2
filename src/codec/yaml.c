#include "codec/yaml.h"

#include "base/map.h"
#include "base/utf8.h"
#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

#include <math.h>
#include <yaml.h>

typedef struct {
    Value value;
    Str text;            // of a scalar, which is what counts for a key
    size_t size, height; // if written out in full
} Node;

typedef struct {
    Arena *arena;
    yaml_parser_t parser;
    yaml_event_t event;
    Map anchors; // of Node
    size_t aliased_bytes_left;
    Quota quota;
    Error *err;
} Reader;

static void reader_free(Reader *in)
{
    yaml_event_delete(&in->event);
    yaml_parser_delete(&in->parser);
    map_free(&in->anchors);
}

static bool refuse_at_mark(Reader *in, yaml_mark_t mark, const char *why)
{
    return fail(in->err, ERR_DATA, "bad YAML at line %zu, column %zu: %s", mark.line + 1, mark.column + 1, why);
}

static bool refuse(Reader *in, const char *why) { return refuse_at_mark(in, in->event.start_mark, why); }

static bool advance(Reader *in)
{
    yaml_event_delete(&in->event);
    return yaml_parser_parse(&in->parser, &in->event) ||
           refuse_at_mark(in, in->parser.problem_mark, in->parser.problem ? in->parser.problem : "out of memory");
}

// ---- Scalars

// In lower case, in upper case, or with a capital.
static bool is_spelling(Str text, const char *lower, const char *capital, const char *upper)
{
    return str_is(text, lower) || str_is(text, capital) || str_is(text, upper);
}

static bool parse_in_base(Str digits, int base, bool is_negative, Value *number)
{
    char terminated[72] = {0}, *end;
    if (digits.len == 0 || digits.len >= sizeof terminated || !is_word_char(digits.ptr[0]))
        return false;
    memcpy(terminated, digits.ptr, digits.len);
    unsigned long long magnitude = strtoull(terminated, &end, base);
    *number = value_int(is_negative ? -(int64_t)(magnitude & INT64_MAX) : (int64_t)magnitude);
    return end == terminated + digits.len && magnitude <= INT64_MAX;
}

static bool parse_number(Str text, Value *number)
{
    Str rest = text;
    bool is_negative = scan_char(&rest, '-');
    if (!is_negative)
        scan_char(&rest, '+');
    if (is_spelling(rest, ".inf", ".Inf", ".INF")) {
        *number = value_float(is_negative ? -INFINITY : INFINITY);
        return true;
    }
    if (rest.len > 1 && rest.ptr[0] == '0') {
        int base = rest.ptr[1] == 'x' ? 16 : rest.ptr[1] == 'o' ? 8 : rest.ptr[1] == 'b' ? 2 : 0;
        if (base)
            return parse_in_base(str_skip(rest, 2), base, is_negative, number);
        scan_while(&rest, is_digit);
        if (rest.len == 0) // "007" is octal to some and decimal to others, so it stays text
            return false;
    }
    *number = value_int(0);
    if (number_parse_int(text, &number->integer))
        return true;
    *number = value_float(0);
    return number_parse_float(text, &number->real) && isfinite(number->real);
}

Value yaml_plain_value(Str text)
{
    Value number;
    if (text.len == 0 || str_is(text, "~") || is_spelling(text, "null", "Null", "NULL"))
        return value_null();
    if (is_spelling(text, "true", "True", "TRUE") || is_spelling(text, "false", "False", "FALSE"))
        return value_bool(text.len == strlen("true"));
    return parse_number(text, &number) ? number : value_string(text);
}

static bool read_scalar(Reader *in, bool is_key, Node *node)
{
    static const char *const tags[] = {[VALUE_NULL] = YAML_NULL_TAG,
                                       [VALUE_BOOL] = YAML_BOOL_TAG,
                                       [VALUE_INT] = YAML_INT_TAG,
                                       [VALUE_FLOAT] = YAML_FLOAT_TAG};
    Str text = arena_copy(in->arena, (Str){(const char *)in->event.data.scalar.value, in->event.data.scalar.length});
    const char *tag = (const char *)in->event.data.scalar.tag;
    *node = (Node){value_string(text), text, .size = text.len + 1};
    if (is_key)
        return true;
    if (!tag && in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
        node->value = yaml_plain_value(text);
        return !is_spelling(text, ".nan", ".NaN", ".NAN") || refuse(in, "NaN is not a value");
    }
    for (size_t kind = 0; tag && kind < COUNT(tags); kind++) {
        if (strcmp(tag, tags[kind]) != 0)
            continue;
        node->value = yaml_plain_value(text);
        if (kind == VALUE_FLOAT && node->value.kind == VALUE_INT)
            node->value = value_float(as_double(node->value));
        return node->value.kind == kind || refuse(in, "the value does not fit its tag");
    }
    return true;
}

// ---- Nodes

static bool read_node(Reader *in, size_t depth, bool is_key, Node *node);

static bool read_child(Reader *in, size_t depth, bool is_key, Node *parent, Value *value)
{
    Node child;
    if (!quota_lasts(&in->quota))
        return quota_fail(&in->quota, in->err);
    if (!read_node(in, depth + 1, is_key, &child))
        return false;
    parent->size += child.size;
    parent->height = MAX(parent->height, child.height + 1);
    *value = is_key && child.text.ptr ? value_string(child.text) : child.value;
    return advance(in);
}

static bool read_sequence(Reader *in, size_t depth, Node *node)
{
    node->value = array_new(in->arena, 4);
    for (Value item; in->event.type != YAML_SEQUENCE_END_EVENT; array_push(in->arena, &node->value, item))
        if (!read_child(in, depth, false, node, &item))
            return false;
    return true;
}

static bool read_mapping(Reader *in, size_t depth, Node *node)
{
    FIELD_LIST(fields);
    for (Value key, value; in->event.type != YAML_MAPPING_END_EVENT;) {
        yaml_mark_t mark = in->event.start_mark;
        if (!read_child(in, depth, true, node, &key) || !read_child(in, depth, false, node, &value))
            return false;
        if (key.kind != VALUE_STRING)
            return refuse_at_mark(in, mark, "a key must be text");
        fields_add(in->arena, &fields, as_str(key), value);
    }
    node->value = value_object(object_of_fields(in->arena, fields.items, fields.count));
    return true;
}

static bool read_alias(Reader *in, size_t depth, Node *node)
{
    const Node *anchored = map_get(&in->anchors, str_of((const char *)in->event.data.alias.anchor));
    if (!anchored)
        return refuse(in, "the alias names no anchor that is complete");
    if (anchored->size > in->aliased_bytes_left || depth + anchored->height > VALUE_MAX_DEPTH)
        return refuse(in, "aliases make the document too large");
    in->aliased_bytes_left -= anchored->size;
    *node = *anchored;
    return true;
}

static bool read_container(Reader *in, size_t depth, Node *node)
{
    bool is_mapping = in->event.type == YAML_MAPPING_START_EVENT;
    *node = (Node){.size = 1, .height = 1};
    if (depth == VALUE_MAX_DEPTH)
        return refuse(in, "the document is nested too deep");
    return advance(in) && (is_mapping ? read_mapping(in, depth, node) : read_sequence(in, depth, node));
}

// From the node's first event to its last.
static bool read_node(Reader *in, size_t depth, bool is_key, Node *node)
{
    if (in->event.type == YAML_ALIAS_EVENT)
        return read_alias(in, depth, node);
    // The three kinds of node start with the same two members.
    const char *anchor = (const char *)in->event.data.scalar.anchor, *tag = (const char *)in->event.data.scalar.tag;
    if (tag && tag[0] == '!')
        return refuse(in, "only the standard tags are known");
    Str name = anchor ? arena_copy(in->arena, str_of(anchor)) : STR("");
    if (!(in->event.type == YAML_SCALAR_EVENT ? read_scalar(in, is_key, node) : read_container(in, depth, node)))
        return false;
    if (name.len > 0)
        map_set(&in->anchors, name, memcpy(ARENA_NEW(in->arena, Node), node, sizeof *node));
    return true;
}

// Moves from the start of the stream to its first node, or from the last node to the end.
static bool pass_document_edge(Reader *in)
{
    for (int i = 0; i < 2; i++)
        if (!advance(in))
            return false;
    return true;
}

bool yaml_parse(Arena *arena, Str text, Value *value, Error *err)
{
    AUTO(reader_free)
    Reader in = {
        .arena = arena, .aliased_bytes_left = MAX(100 * text.len, 64 * KIB), .quota = quota_start(arena), .err = err};
    if (!yaml_parser_initialize(&in.parser))
        return fail(err, ERR_DATA, "out of memory");
    text = utf8_skip_bom(text);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)(text.len ? text.ptr : ""), text.len);
    if (!pass_document_edge(&in))
        return false;
    Node root = {0};
    if (in.event.type != YAML_STREAM_END_EVENT &&
        !(advance(&in) && read_node(&in, 0, false, &root) && pass_document_edge(&in)))
        return false;
    *value = root.value;
    return in.event.type == YAML_STREAM_END_EVENT || refuse(&in, "there is more than one document");
}
