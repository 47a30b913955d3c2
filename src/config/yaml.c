// YAML, from libyaml's events: anchors, aliases and `<<` merge keys are resolved here.
#include "base/map.h"
#include "base/number.h"
#include "config/document.h"

#include <yaml.h>

// An alias shares its anchor's nodes, so it is free to make. But whoever walks the tree pays for each, and ten lines of
// aliases can stand for a billion nodes.
#define MAX_ALIASED_BYTES (64 * MIB)

typedef struct {
    ConfigNode *node;
    size_t bytes, height; // with its aliases written out
} Tree;

typedef struct {
    Document *doc;
    yaml_parser_t parser;
    yaml_event_t event;
    Map anchors; // of Tree
    size_t aliased_bytes;
} Yaml;

static bool read_tree(Yaml *yaml, size_t depth, Tree *tree);

static Place place_of(const Yaml *yaml, yaml_mark_t mark)
{
    return document_place(yaml->doc, mark.line + 1, mark.column + 1);
}

// libyaml's reader, which refuses control characters, gives only an offset.
static yaml_mark_t mark_at(Str text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < MIN(offset, text.len); i++)
        mark =
            text.ptr[i] == '\n' ? (yaml_mark_t){.line = mark.line + 1} : (yaml_mark_t){0, mark.line, mark.column + 1};
    return mark;
}

// Text that is copied from a web page has them, and they cannot be seen.
static bool has_no_break_space(const Document *doc, size_t line)
{
    Str rest = document_from(doc, line, 1), text;
    return str_next(&rest, '\n', &text) && str_find(text, STR("\xc2\xa0"));
}

static bool advance(Yaml *yaml)
{
    yaml_parser_t *parser = &yaml->parser;
    yaml_event_delete(&yaml->event);
    if (yaml_parser_parse(parser, &yaml->event))
        return true;
    Document *doc = yaml->doc;
    yaml_mark_t mark =
        parser->error == YAML_READER_ERROR ? mark_at(doc->text, parser->problem_offset) : parser->problem_mark;
    const char *detail = "";
    if (str_starts_with(document_from(doc, mark.line + 1, mark.column + 1), STR("\t")))
        detail = "; YAML is indented with blanks, not tabs";
    else if (has_no_break_space(doc, mark.line) || has_no_break_space(doc, mark.line + 1))
        detail = "; there is a no-break space (U+00A0) on this line or the one before, and YAML needs a plain blank";
    else if (parser->context)
        detail = arena_format(&doc->scratch, " (%s from line %zu)", parser->context, parser->context_mark.line + 1);
    return refuse_at(doc->report, place_of(yaml, mark), "invalid YAML: %s%s", parser->problem, detail);
}

static Place block_text_place(const Yaml *yaml)
{
    size_t line = yaml->event.start_mark.line + 2, indent = 0;
    Str rest = document_from(yaml->doc, line, 1);
    for (size_t i = 0; i < rest.len && (rest.ptr[i] == ' ' || rest.ptr[i] == '\n'); i++)
        indent = rest.ptr[i] == ' ' ? indent + 1 : 0;
    return document_place(yaml->doc, line, indent + 1);
}

static ConfigNode *read_scalar(const Yaml *yaml, Place place)
{
    Str text = {(const char *)yaml->event.data.scalar.value, yaml->event.data.scalar.length};
    yaml_scalar_style_t style = yaml->event.data.scalar.style;
    const char *tag = (const char *)yaml->event.data.scalar.tag;
    bool is_string = style != YAML_PLAIN_SCALAR_STYLE || (tag && strcmp(tag, YAML_STR_TAG) == 0);
    ConfigNode *node = document_scalar(yaml->doc, text, is_string, place);
    if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE)
        node->text_place = block_text_place(yaml);
    if (!is_string && (str_is(text, "~") || str_is(text, "null") || str_is(text, "Null") || str_is(text, "NULL")))
        node->kind = NODE_NULL;
    return node;
}

static bool read_alias(Yaml *yaml, size_t depth, Place place, Tree *tree)
{
    Document *doc = yaml->doc;
    Suggestion suggestion = {.typed = str_of((const char *)yaml->event.data.alias.anchor)};
    const Tree *anchored = map_get(&yaml->anchors, suggestion.typed);
    if (!anchored) {
        MAP_EACH (anchor, &yaml->anchors)
            suggestion_offer(&suggestion, anchor->key);
        return refuse_at(doc->report, place, "no anchor named %s is complete before this alias%s",
                         quoted(suggestion.typed).text, report_hint(&suggestion).text);
    }
    if ((yaml->aliased_bytes += anchored->bytes) > MAX_ALIASED_BYTES)
        return refuse_at(doc->report, place, "aliases expand to more than the limit of %s",
                         number_as_bytes(MAX_ALIASED_BYTES).text);
    *tree = (Tree){ARENA_NEW(doc->arena, ConfigNode), anchored->bytes, anchored->height};
    *tree->node = *anchored->node;
    tree->node->key = NULL;
    return document_check_depth(doc, depth + tree->height, place);
}

static bool read_child(Yaml *yaml, size_t depth, Tree *parent, ConfigNode **node)
{
    Tree child;
    if (!read_tree(yaml, depth + 1, &child))
        return false;
    parent->bytes += child.bytes;
    parent->height = MAX(parent->height, child.height + 1);
    *node = child.node;
    return advance(yaml);
}

static bool read_list(Yaml *yaml, size_t depth, Tree *list)
{
    for (ConfigNode *item; yaml->event.type != YAML_SEQUENCE_END_EVENT; node_add(yaml->doc->arena, list->node, item))
        if (!read_child(yaml, depth, list, &item))
            return false;
    return true;
}

// The map's own keys win, and then those of the earlier sources.
static void merge(Document *doc, ConfigNode *map, const ConfigNode *sources)
{
    AUTO(map_free) Map present = {0};
    VEC_EACH (member, map)
        map_set(&present, str_of((*member)->key), *member);
    VEC_EACH (source, sources) {
        if ((*source)->kind != NODE_MAP) {
            report_error(doc->report, (*source)->place, "\"<<\" takes a map or a list of maps");
            continue;
        }
        VEC_EACH (member, *source) {
            MapEntry *entry = map_claim(&present, str_of((*member)->key));
            if (!entry->value)
                node_add(doc->arena, map, entry->value = *member);
        }
    }
}

static bool read_map(Yaml *yaml, size_t depth, Tree *map)
{
    Document *doc = yaml->doc;
    ConfigNode sources = {.kind = NODE_LIST};
    while (yaml->event.type != YAML_MAPPING_END_EVENT) {
        ConfigNode *key, *value;
        if (!read_child(yaml, depth, map, &key))
            return false;
        doc->is_verbatim = doc->verbatim_keys && yaml->event.type == YAML_SCALAR_EVENT &&
                           str_has_word(str_of(doc->verbatim_keys), node_str(key));
        if (!read_child(yaml, depth, map, &value))
            return false;
        doc->is_verbatim = false;
        if (key->kind != NODE_SCALAR || key->is_string || key->written || strcmp(key->text, "<<") != 0)
            document_add_member(doc, map->node, key, value);
        else if (value->kind != NODE_LIST)
            node_add(&doc->scratch, &sources, value);
        else
            VEC_EACH (source, value)
                node_add(&doc->scratch, &sources, *source);
    }
    document_check_keys(doc, map->node);
    if (sources.count > 0)
        merge(doc, map->node, &sources);
    return true;
}

typedef struct {
    const yaml_char_t *anchor, *tag;
} Properties;

static Properties properties_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT: return (Properties){event->data.scalar.anchor, event->data.scalar.tag};
    case YAML_SEQUENCE_START_EVENT:
        return (Properties){event->data.sequence_start.anchor, event->data.sequence_start.tag};
    default: return (Properties){event->data.mapping_start.anchor, event->data.mapping_start.tag};
    }
}

// From the current event to the value's last.
static bool read_tree(Yaml *yaml, size_t depth, Tree *tree)
{
    Document *doc = yaml->doc;
    Place place = place_of(yaml, yaml->event.start_mark);
    yaml_event_type_t type = yaml->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(yaml, depth, place, tree);

    Properties properties = properties_of(&yaml->event);
    const char *anchor = (const char *)properties.anchor, *tag = (const char *)properties.tag;
    // A tag such as !include or !secret asks for something that would silently not happen.
    if (tag && tag[0] == '!' && tag[1])
        report_error(doc->report, place, "the YAML tag %s is not supported; if it is text, put it in quotes",
                     quoted(str_of(tag)).text);
    Str name = arena_copy(&doc->scratch, str_of(anchor ? anchor : ""));
    if (type == YAML_SCALAR_EVENT) {
        ConfigNode *scalar = read_scalar(yaml, place);
        *tree = (Tree){scalar, sizeof *scalar + scalar->text_len};
    } else {
        bool is_map = type == YAML_MAPPING_START_EVENT;
        *tree = (Tree){node_new(doc->arena, is_map ? NODE_MAP : NODE_LIST, place), sizeof(ConfigNode)};
        if (!document_check_depth(doc, depth + 1, place) || !advance(yaml) ||
            !(is_map ? read_map : read_list)(yaml, depth, tree))
            return false;
    }
    if (name.len > 0)
        map_set(&yaml->anchors, name, memcpy(ARENA_NEW(&doc->scratch, Tree), tree, sizeof *tree));
    return true;
}

// Empty documents, as a stray "---" makes, do not count.
static ConfigNode *read_stream(Yaml *yaml)
{
    Document *doc = yaml->doc;
    ConfigNode *root = node_new(doc->arena, NODE_NULL, (Place){doc->file, 1, 1});
    while (advance(yaml)) {
        if (yaml->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (yaml->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        Tree tree;
        if (!advance(yaml) || !read_tree(yaml, 0, &tree))
            break;
        if (root->kind == NODE_NULL) {
            root = tree.node;
        } else if (tree.node->kind != NODE_NULL) {
            report_error(doc->report, tree.node->place,
                         "a second YAML document starts here; give each a file of its own");
            break;
        }
    }
    return NULL;
}

ConfigNode *yaml_read(Document *doc)
{
    Yaml yaml = {.doc = doc};
    yaml_parser_initialize(&yaml.parser);
    yaml_parser_set_input_string(&yaml.parser, (const unsigned char *)doc->text.ptr, doc->text.len);
    ConfigNode *root = read_stream(&yaml);
    yaml_event_delete(&yaml.event);
    yaml_parser_delete(&yaml.parser);
    map_free(&yaml.anchors);
    return root;
}
