// Processors that read a format, each by the parser that VRL's function for it has.
#include "transforms/steps/build.h"

#include "codec/cef.h"
#include "codec/csv.h"
#include "codec/leef.h"
#include "codec/scan.h"
#include "codec/syslog.h"
#include "codec/xml.h"
#include "event/record.h"
#include "vrl/machine.h"
#include "vrl/stdlib/collection.h"

// ---- json and xml

typedef struct {
    InPlace io;
    bool add_to_root, allow_duplicate_keys;
    enum { CONFLICT_REPLACE, CONFLICT_MERGE } strategy;
} Document;

static Value merged(Arena *arena, Value to, Value from)
{
    if (to.kind != from.kind || !value_is_container(to))
        return value_shared(from);
    if (to.kind == VALUE_ARRAY)
        return list_append(arena, to, from, true);
    Object *changes = object_copy(arena, from.object, 0);
    for (size_t i = 0; i < changes->count; i++) {
        const Value *old = object_get(to.object, key_of(changes->keys[i]));
        if (old)
            changes->values[i] = merged(arena, *old, changes->values[i]);
    }
    return value_shared(objects_merge(arena, value_shared(to), changes));
}

static Value run_merge(Call *call, const Value *args)
{
    fields_measure(call, &args[0], args[1].object);
    return ((const Document *)call->prepared)->strategy == CONFLICT_MERGE
               ? merged(call->arena, args[0], args[1])
               : objects_merge(call->arena, args[0], args[1].object);
}

static const Function merge_function = {"merge", .run = run_merge, K_OBJECT,
                                        PARAMS({"event", K_OBJECT}, {"document", K_OBJECT}), CHANGES_EVENT};

static void place_document(Build *b, const Document *o, const char *document)
{
    if (o->add_to_root && o->io.target_field)
        build_error(b, "target_field", "this cannot go with `add_to_root`");
    else if (!o->add_to_root)
        code_set(b, target_of(&o->io), "%s", document);
    else
        code_line(b, ". = %s", code_call(b, &merge_function, o, "., object!(%s)", document));
}

static void lower_json(Build *b, void *self)
{
    const Document *o = self;
    place_document(b, o, code_format(b, "parse_json!(%s)", code_source(b, o->io.field)));
}

// Moves each element's attributes, which start with "@", into its `_attributes`.
static Value gather_attributes(Arena *arena, Value element)
{
    if (!value_is_container(element))
        return element;
    Subset children = subset_start(arena, element);
    FieldList attributes = {0};
    for (size_t i = 0; i < container_count(element); i++) {
        Value item = container_items(element)[i];
        if (element.kind == VALUE_OBJECT && next_is(element.object->keys[i], '@'))
            fields_add(arena, &attributes, str_skip(element.object->keys[i], 1), item);
        else
            subset_keep(arena, &children, i, gather_attributes(arena, item));
    }
    Value result = subset_finish(&children);
    if (attributes.count > 0)
        path_set(arena, &result, (Path){&(Segment){key_of(STR("_attributes"))}, 1},
                 value_object(object_of_fields(arena, attributes.items, attributes.count)));
    return result;
}

static Value run_xml(Call *call, const Value *args)
{
    static const XmlOptions options = {.trims = true, .keeps_attributes = true, STR_INIT("@"), STR_INIT("_text")};
    Value document;
    return xml_parse(call->arena, call_text(call, args[0]), &options, &document, call->err)
               ? gather_attributes(call->arena, document)
               : value_failed();
}

static const Function xml_function = {"xml", .run = run_xml, K_OBJECT, READS_TEXT};

static void lower_xml(Build *b, void *self)
{
    const Document *o = self;
    place_document(b, o, code_call(b, &xml_function, NULL, "%s", code_source(b, o->io.field)));
}

// ---- csv

typedef struct {
    const char *field, *separator, *quote;
    TextList target_fields;
    const ConfigNode *empty_value;
    bool trim;
} Csv;

static Value run_csv(Call *call, const Value *args)
{
    const Csv *o = call->prepared;
    Quota quota = quota_start(call->arena);
    Value row = csv_parse_cells(&quota, as_str(args[0]), (CsvSyntax){*o->separator, *o->quote, o->trim});
    if (!quota_settle(&quota, call->err))
        return value_failed();
    if (row.len < o->target_fields.count && !as_bool(args[1]))
        return call_fail(call, "%s has %u cells, not %zu", quoted(as_str(args[0])).text, row.len,
                         o->target_fields.count);
    return row;
}

static const Function csv_function = {"csv", .run = run_csv, K_ARRAY,
                                      PARAMS({"value", K_STRING}, {"may_be_short", K_BOOL}), .fallible = true};

static void lower_csv(Build *b, void *self)
{
    Csv *o = self;
    o->separator = strcmp(o->separator, "\\t") == 0 ? "\t" : o->separator;
    if (strlen(o->separator) != 1 || strlen(o->quote) != 1)
        build_error(b, strlen(o->quote) != 1 ? "quote" : "separator", "this must be one ASCII character");
    bool may_be_short = b->step->ignore_missing;
    code_line(b, "cells = %s",
              code_call(b, &csv_function, o, "%s, %s", code_source(b, o->field), may_be_short ? "true" : "false"));
    for (size_t i = 0; i < o->target_fields.count; i++) {
        if (may_be_short)
            code_line(b, "if exists(cells[%zu]) {", i);
        if (o->empty_value)
            code_set(b, o->target_fields.items[i], "if cells[%zu] == \"\" { %s } else { cells[%zu] }", i,
                     code_value(b, o->empty_value), i);
        else
            code_set(b, o->target_fields.items[i], "cells[%zu]", i);
        if (may_be_short)
            code_line(b, "}");
    }
}

// ---- syslog

enum { FACILITIES = 24, SEVERITIES = 8 };

typedef struct {
    const char *field, *target_field;
    Value facilities[FACILITIES], severities[SEVERITIES];
} Syslog;

static Value part_of(Value parsed, Key key)
{
    const Value *part = object_get(parsed.object, key);
    return part && part->kind != VALUE_OBJECT ? *part : value_null();
}

static Value run_syslog(Call *call, const Value *args)
{
    const Syslog *o = call->prepared;
    Str line = str_trim(call_text(call, args[0]));
    Value parsed;
    if (!syslog_parse(call->arena, line, call->zone, &parsed, call->err))
        return value_failed();
    FieldList elements = {0};
    for (size_t i = 0; i < parsed.object->count; i++)
        if (parsed.object->values[i].kind == VALUE_OBJECT)
            fields_add(call->arena, &elements, parsed.object->keys[i], parsed.object->values[i]);
    Value app = part_of(parsed, KEY("appname")), message = part_of(parsed, KEY("message"));
    // The start of such a message only looks like a tag.
    if (app.kind == VALUE_STRING && (str_is(as_str(app), "CEF") || str_is(as_str(app), "LEEF")) &&
        str_starts_with(str_span(str_end(as_str(app)), str_end(line)), STR(":"))) {
        message = value_string(str_span(app.bytes, str_end(line)));
        app = value_null();
    }
    int64_t code = 0;
    bool has_code = scan_char(&line, '<') && scan_number(&line, FACILITIES * SEVERITIES - 1, &code);
    return RECORD(call->arena, {"appname", app}, {"message", message}, {"timestamp", part_of(parsed, KEY("timestamp"))},
                  {"hostname", part_of(parsed, KEY("hostname"))}, {"pid", part_of(parsed, KEY("procid"))},
                  {"msgid", part_of(parsed, KEY("msgid"))}, {"version", part_of(parsed, KEY("version"))},
                  {"priority", has_code ? value_int(code) : value_null()},
                  {"facility", has_code ? o->facilities[code / SEVERITIES] : value_null()},
                  {"severity", has_code ? o->severities[code % SEVERITIES] : value_null()},
                  {"structured_data", elements.count
                                          ? value_object(object_of_fields(call->arena, elements.items, elements.count))
                                          : value_null()});
}

static void name_codes(Arena *arena, Str names, Value *values)
{
    const Shape *shape = shape_prepare((Str[]){STR("code"), STR("name")}, 2);
    Str name;
    for (int64_t code = 0; str_next(&names, ',', &name); code++) {
        values[code] = value_object(object_of_shape(arena, shape, 0));
        values[code].object->values[0] = value_int(code);
        values[code].object->values[1] = value_string(name);
    }
}

static const Function syslog_function = {"syslog", .run = run_syslog, K_OBJECT, READS_TEXT};

static void lower_syslog(Build *b, void *self)
{
    Syslog *o = self;
    name_codes(b->arena,
               STR("Kernel,User,Mail,System,Security,Syslog,Printer,News,UUCP,Clock,Authorization,FTP,NTP,Audit,"
                   "Alert,Clock 2,Local 0,Local 1,Local 2,Local 3,Local 4,Local 5,Local 6,Local 7"),
               o->facilities);
    name_codes(b->arena, STR("Emergency,Alert,Critical,Error,Warning,Notice,Informational,Debug"), o->severities);
    code_set(b, o->target_field, "%s", code_call(b, &syslog_function, o, "%s", code_source(b, o->field)));
}

// ---- cef and leef

static Value with_integers(Arena *arena, Value parsed)
{
    const Object *object = parsed.object;
    for (size_t i = 0; i < object->count; i++) {
        Value value =
            object->values[i].kind == VALUE_STRING ? value_if_exact(arena, as_str(object->values[i])) : value_null();
        if (value.kind == VALUE_INT && !str_is(object->keys[i], "deviceVersion") &&
            !str_is(object->keys[i], "leefVersion"))
            object->values[i] = value;
    }
    return parsed;
}

static Value run_cef(Call *call, const Value *args)
{
    Value parsed;
    return cef_parse(call->arena, call_text(call, args[0]), (CefOptions){0}, &parsed, call->err)
               ? with_integers(call->arena, parsed)
               : value_failed();
}

static Value run_leef(Call *call, const Value *args)
{
    Value parsed;
    return leef_parse(call->arena, call_text(call, args[0]), &parsed, call->err) ? with_integers(call->arena, parsed)
                                                                                 : value_failed();
}

static const Function cef_function = {"cef", .run = run_cef, K_OBJECT, READS_TEXT};

static void lower_cef(Build *b, void *self)
{
    const InPlace *o = self;
    code_set(b, o->target_field, "%s", code_call(b, &cef_function, NULL, "%s", code_source(b, o->field)));
}

static const Function leef_function = {"leef", .run = run_leef, K_OBJECT, READS_TEXT};

static void lower_leef(Build *b, void *self)
{
    const InPlace *o = self;
    code_set(b, o->target_field, "%s", code_call(b, &leef_function, NULL, "%s", code_source(b, o->field)));
}

// ---- uri_parts

typedef struct {
    const char *field, *target_field;
    bool keep_original, remove_if_successful;
} UriParts;

// parse_url() would normalise the parts, and refuse the bare paths that access logs have.
static void lower_uri_parts(Build *b, void *self)
{
    static const char pattern[] =
        "^(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*):)?"
        "(?://(?:(?P<user_info>(?P<username>[^/?#:@\\s]*)(?::(?P<password>[^/?#\\s]*))?)@)?"
        "(?P<domain>\\[[0-9A-Fa-f:.]+\\]|[^/?#:@\\s]*)(?::(?P<port>[0-9]{0,5}))?(?P<path>/[^?#\\s]*)?"
        "|(?P<relative>/?(?:[^/?#\\s][^?#\\s]*)?))(?:\\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?$";
    const UriParts *o = self;
    code_line(b, "original = string!(%s)", code_source(b, o->field));
    code_line(b,
              "uri = parse_regex(original, %s) ?? { assert!(false, encode_json(original) + \" is not a URI\"); {} }\n"
              "uri.path = decode_percent!(uri.path || del(uri.relative) || \"\")\n"
              "uri |= parse_regex(uri.path, r'\\.(?P<extension>[^./]+)$') ?? {}\n"
              "uri.port = parse_int(uri.port, 10) ?? null",
              quote_regex(b->arena, str_of(pattern)));
    if (o->keep_original)
        code_line(b, "uri.original = original");
    if (o->remove_if_successful)
        code_delete(b, o->field);
    code_set(b, o->target_field, "compact(uri)");
}

#define ADD_TO_ROOT OPTION(Document, add_to_root, OPT_BOOL, "false", "Put its fields at the top of the event.")

// clang-format off
const Processor parse_processors[] = {
    PROCESSOR(json, Document, "Reads JSON.",
        OPTION_IN_PLACE(Document), ADD_TO_ROOT,
        OPTION_NAMED("add_to_root_conflict_strategy", Document, strategy, OPT_CHOICE, "replace", "With `merge`, objects and lists that the event has too are joined.", CHOICES("replace", "merge")),
        OPTION(Document, allow_duplicate_keys, OPT_BOOL, NULL, "Whatever this says, the last of equal keys wins.")),
    PROCESSOR(xml, Document, "Reads XML. An element's attributes go in its `_attributes`, and then its text in `_text`.",
        OPTION_IN_PLACE(Document), ADD_TO_ROOT),
    PROCESSOR(csv, Csv, "Reads a row of CSV. One with too few cells fails, unless `ignore_missing` is set.",
        OPTION_FIELD(Csv),
        OPTION(Csv, target_fields, OPT_TEXTS, NULL, "Fields for the cells, in order.", .required = true),
        OPTION(Csv, separator, OPT_TEXT, ",", "The character between cells."),
        OPTION(Csv, quote, OPT_TEXT, "\"", "The character around a cell."),
        OPTION(Csv, trim, OPT_BOOL, "false", "Remove blanks outside quotes."),
        OPTION(Csv, empty_value, OPT_NODE, NULL, "What an empty cell gives, instead of an empty text.")),
    PROCESSOR(syslog, Syslog, "Reads a syslog line into `priority`, `facility` and `severity` (each with `code` and `name`), `timestamp`, `hostname`, `appname`, `pid`, `msgid`, `version`, `structured_data` and `message`.",
        OPTION_FIELD(Syslog), OPTION_TARGET(Syslog, "log.syslog")),
    PROCESSOR(cef, InPlace, "Reads ArcSight's CEF. Integers become numbers.", OPTION_FIELD(InPlace), OPTION_TARGET(InPlace, "cef")),
    PROCESSOR(leef, InPlace, "Reads QRadar's LEEF. Integers become numbers.", OPTION_FIELD(InPlace), OPTION_TARGET(InPlace, "leef")),
    PROCESSOR(uri_parts, UriParts, "Splits a URI or a path into `scheme`, `user_info`, `username`, `password`, `domain`, `port`, `path`, `extension`, `query` and `fragment`.",
        OPTION_FIELD(UriParts), OPTION_TARGET(UriParts, "url"),
        OPTION(UriParts, keep_original, OPT_BOOL, "true", "Add the whole as `original`."),
        OPTION(UriParts, remove_if_successful, OPT_BOOL, "false", "Remove `field`.")),
    {0},
};
// clang-format on
