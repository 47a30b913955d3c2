// Whether a value fits is always the converter's word, on an example, so that this and a run cannot disagree.
#include "sinks/clickhouse/advice.h"

#include "clickhouse/convert.h"
#include "clickhouse/design.h"
#include "clickhouse/plan.h"
#include "clickhouse/sql.h"

// ---- Rows

static Type metric_row(Arena *arena)
{
    Member members[] = {
        MEMBER("timestamp", K_TIMESTAMP),
        MEMBER("metric_name", K_STRING),
        MEMBER("name", K_STRING),
        MEMBER("namespace", K_STRING | K_UNDEFINED),
        MEMBER("kind", K_STRING),
        MEMBER("value", K_FLOAT),
        MEMBER("host", K_STRING | K_UNDEFINED),
        MEMBER("source", K_STRING | K_UNDEFINED),
        {STR("tags"), type_object(arena, NULL, 0, type_of(K_STRING))},
    };
    return type_object(arena, members, COUNT(members), type_of(K_NEVER));
}

static Type select_fields(const Selection *selection, Type body, Arena *arena)
{
    VEC_EACH (field, &selection->except)
        body = type_remove(arena, body, field->path, false);
    if (!selection->only_fields.items)
        return body;
    Type kept = type_object(arena, NULL, 0, type_of(K_NEVER));
    VEC_EACH (field, &selection->only)
        kept = type_set(arena, kept, field->path, type_at(arena, body, field->path));
    return kept;
}

Outlines row_outlines(const ClickHouse *ch, Arena *arena)
{
    Outlines outlines = outlines_into(ch->component, arena);
    VEC_EACH (outline, &outlines)
        outline->body =
            outline->events == EVENT_METRIC ? metric_row(arena) : select_fields(&ch->encoding, outline->body, arena);
    return outlines;
}

// ---- One type against another

typedef struct {
    const ClickHouse *ch;
    const Schema *schema;
    Place place;
    Report *report;
    Arena arena;
    bool *is_filled; // for each of the table's planned columns: some event may have a value for it
    const Outline *outline;
} Fit;

static bool converts(const ChType *type, Value value, ChFault *fault)
{
    AUTO(ch_converter_free) ChConverter converter = {.fault = fault, .rules.unknown = CH_UNKNOWN_IGNORE};
    AUTO(ch_column_free) ChColumn column;
    ch_column_init(&column, type);
    return ch_convert(&converter, &column, value);
}

static Type present(Type type) { return type_only(type, K_ANY & ~(K_NULL | K_UNDEFINED)); }

static bool may_fit(Fit *f, Type type, const ChType *column);

// A member that is always there must fit. Of the others, some must, or only empty containers ever would.
static bool members_may_fit(Fit *f, const Contents *contents, const ChType *column)
{
    VEC_EACH (member, contents)
        if (!type_may_be(member->type, K_NULL | K_UNDEFINED) && !may_fit(f, member->type, column))
            return false;
    return may_fit(f, contents_any(&f->arena, contents), column);
}

static bool kind_may_fit(Fit *f, Type type, Kinds kind, const ChType *column)
{
    const ChType *bare = ch_type_bare(column);
    bool is_scalar = bare->kind <= CH_STRING;
    if (kind == K_TIMESTAMP && f->ch->encoding.timestamp_format != TIME_RFC3339 && f->outline->events != EVENT_METRIC)
        kind = K_INT;
    ChFault fault;
    switch (kind) {
    case K_STRING:
    case K_REGEX: return is_scalar || bare->kind == CH_JSON;
    case K_BOOL: return converts(column, value_bool(true), &fault);
    case K_INT: return bare->kind == CH_ENUM || converts(column, value_int(0), &fault);
    case K_FLOAT: return converts(column, value_float(0), &fault);
    case K_TIMESTAMP: return converts(column, value_timestamp((Timestamp){timestamp_now().seconds}), &fault);
    case K_ARRAY:
        if (bare->kind == CH_ARRAY || bare->kind == CH_MAP)
            return members_may_fit(f, type_contents(type, K_ARRAY), bare->members);
        return bare->kind == CH_TUPLE || converts(column, array_new(&f->arena, 0), &fault);
    default:
        if (bare->kind == CH_MAP)
            return members_may_fit(f, type_contents(type, K_OBJECT), &bare->members->members[1]);
        return converts(column, value_object(object_new(&f->arena, 0)), &fault);
    }
}

// Null is the column's default, so it neither fits nor fails to.
static bool may_fit(Fit *f, Type type, const ChType *column)
{
    type = present(type);
    for (Kinds kind = 1; kind & K_ANY; kind <<= 1)
        if (type_may_be(type, kind) && kind_may_fit(f, type, kind, column))
            return true;
    return type.kinds == K_NEVER;
}

// ---- Words

static const char *path_text(Fit *f, Str field)
{
    Buf text = {.arena = &f->arena};
    path_print(&text, (Path){&(Segment){key_of(field)}, 1});
    return buf_text(&text);
}

static const char *describe(Fit *f, Type type)
{
    type = present(type);
    KindsName name = kinds_name(type.kinds);
    const char *text = arena_format(&f->arena, "%s %s", strchr("aio", name.text[0]) ? "an" : "a", name.text);
    if (type.kinds != K_ARRAY && type.kinds != K_OBJECT)
        return text;
    Kinds inside = present(contents_any(&f->arena, type_contents(type, type.kinds))).kinds;
    bool says_something = inside != K_NEVER && (inside & (K_JSON & ~K_NULL)) != (K_JSON & ~K_NULL);
    return says_something ? arena_format(&f->arena, "%s of %s values", text, kinds_name(inside).text) : text;
}

static const char *alter(Fit *f, const char *verb, Str column, Type type)
{
    Buf sql = {.arena = &f->arena};
    buf_format(&sql, "ALTER TABLE %.*s %s COLUMN ", STR_ARG(f->ch->only_destination), verb);
    sql_identifier(&sql, column);
    buf_format(&sql, " %s", design_plain_type(present(type).kinds));
    return buf_text(&sql);
}

// What to write in VRL instead.
static const char *remedy(Fit *f, const char *path, Type type, const ChType *column)
{
    Arena *arena = &f->arena;
    Kinds kinds = present(type).kinds;
    ChKind wanted = ch_type_bare(column)->kind;
    if (kinds == K_TIMESTAMP && wanted <= CH_DECIMAL)
        return arena_format(arena, "write `%s = to_unix_timestamp(%s)`", path, path);
    if (kinds == K_OBJECT && wanted <= CH_STRING)
        return "pick one value out of it; a metric's is .gauge.value or .counter.value";
    if (kinds == K_ARRAY && wanted <= CH_STRING)
        return arena_format(arena, "pick one item out of it, as in `%s = %s[0]`", path, path);
    if (wanted == CH_ARRAY && kinds != K_ARRAY)
        return arena_format(arena, "write `%s = [%s]`", path, path);
    if (wanted == CH_MAP && kinds == K_STRING)
        return "give it an object, as from parse_json() or parse_key_value(), and do not encode it";
    return arena_format(arena, "give it a value that suits %.*s", STR_ARG(column->name));
}

// At the VRL that is to blame, if there is any.
static void say(Fit *f, bool is_error, const VrlWrite *write, const char *what, const char *fix)
{
    const VrlSource *where = write ? &write->where : NULL;
    Place place = where ? (Place){where->file, where->line, where->column} : f->place;
    Str code = where ? where->text : STR("");
    const char *from = where ? "" : arena_format(&f->arena, "from %s, ", f->outline->shaper->id);
    (is_error ? report_error : report_warning)(f->report, place, "sinks.%s: %s%s%s%.*s\n    fix: %s", f->ch->id, from,
                                               what, code.len ? "\n    | " : "", STR_ARG(code), fix);
}

// ---- Fields

static const char *change_either(Fit *f, const char *path, Type type, const ChPlanned *column)
{
    const char *sql = alter(f, "MODIFY", column->heading.name, type);
    if (f->outline->events != EVENT_METRIC && (column->bare->kind == CH_TIME || column->bare->kind == CH_DATE))
        return "give it a timestamp, as from parse_timestamp() or now(); that needs no formatting";
    return f->outline->events == EVENT_METRIC
               ? sql
               : arena_format(&f->arena, "%s; or run: %s", remedy(f, path, type, column->type), sql);
}

static void check_column(Fit *f, const char *path, Type type, const FieldSource *source, const ChPlanned *column)
{
    Arena *arena = &f->arena;
    const VrlWrite *last = source->writes.items;
    const char *named = arena_format(arena, "the column %s (%.*s) of %.*s", quoted(column->heading.name).text,
                                     STR_ARG(column->heading.type), STR_ARG(f->ch->only_destination));
    bool arrives = !f->outline->may_not_arrive;
    if (!may_fit(f, type, column->type)) {
        say(f, arrives, last, arena_format(arena, "%s is %s, which can never fit %s", path, describe(f, type), named),
            change_either(f, path, type, column));
        return;
    }
    VEC_EACH (write, &source->writes) {
        ChFault fault;
        const Value *example = write->example;
        if (example && example->kind != VALUE_TIMESTAMP && !converts(column->type, *example, &fault))
            say(f, arrives && !source->is_sifted, write,
                arena_format(arena, "%s can never fit %s: %s", path, named, fault.error.text),
                change_either(f, path, type_of_value(arena, *example), column));
    }
    if (present(type).kinds == K_FLOAT && column->bare->kind == CH_INT && !(last && last->example))
        say(f, false, last, arena_format(arena, "%s is a float, and %s rejects one that has a fraction", path, named),
            arena_format(arena, "cut it with to_int(); or run: %s", alter(f, "MODIFY", column->heading.name, type)));
}

static bool is_named(const Fit *f, Str column)
{
    const Contents *fields = type_contents(f->outline->body, K_OBJECT);
    const Member *field = bsearch(&column, fields->items, fields->count, sizeof(Member), str_compare_at);
    return field && present(field->type).kinds != K_NEVER;
}

// Among the columns that no field is named for; empty if none is near.
static Str near_miss(Fit *f, Str field)
{
    Suggestion suggestion = {.typed = field};
    Str ending = str_of(arena_format(&f->arena, "_%.*s", STR_ARG(field)));
    VEC_EACH (column, &f->schema->table->columns) {
        Str name = column->heading.name;
        if (is_named(f, name))
            continue;
        if (str_ends_with(name, ending)) // "name" for "metric_name"
            return name;
        suggestion_offer(&suggestion, name);
    }
    return suggestion_is_close(&suggestion) && field.len > 2 ? suggestion.nearest : STR("");
}

static void check_homeless(Fit *f, Str name, const char *path, Type type, const FieldSource *source)
{
    Arena *arena = &f->arena;
    const ClickHouse *ch = f->ch;
    const ChDescription *computed = schema_column(f->schema, name);
    Str meant = near_miss(f, name);
    bool is_near = meant.len > 0;
    bool is_added = ch->add_columns == SWITCH_ON && !computed, is_certain = !type_may_be(type, K_UNDEFINED);
    if ((is_added && !is_near) || (!is_certain && source->writes.count == 0))
        return;
    bool is_refused = ch->skip_unknown_fields == SWITCH_OFF && !is_added;
    const char *what = arena_format(arena, "%s has %s in %.*s, so %s", path,
                                    computed ? "only a computed column" : "no column", STR_ARG(ch->only_destination),
                                    is_added     ? "one will be added"
                                    : is_refused ? "its events are rejected"
                                                 : "it is left out");
    const char *fix =
        computed  ? arena_format(arena, "remove it with `del(%s)`", path)
        : is_near ? arena_format(arena, "did you mean %s?", path_text(f, meant))
                  : arena_format(arena, "remove it with `del(%s)`; or run: %s", path, alter(f, "ADD", name, type));
    say(f, is_refused && is_certain && !f->outline->may_not_arrive, source->writes.items, what, fix);
}

static void fill_all_within(Fit *f, Str prefix)
{
    const ChTable *table = f->schema->table;
    for (size_t i = 0; i < table->columns.count; i++)
        f->is_filled[i] |= str_starts_with(table->columns.items[i].heading.name, prefix);
}

// As the matcher does it: an object's fields continue a dotted name.
static void check_object(Fit *f, Str prefix, const char *parent, const Contents *fields, const FieldSource *outer)
{
    Arena *arena = &f->arena;
    const ChTable *table = f->schema->table;
    bool is_metric = f->outline->events == EVENT_METRIC;
    if (contents_is_open(fields))
        fill_all_within(f, prefix);
    VEC_EACH (field, fields) {
        if (present(field->type).kinds == K_NEVER)
            continue;
        Str name = str_of(arena_format(arena, "%.*s%.*s", STR_ARG(prefix), STR_ARG(field->name)));
        const char *path = arena_format(arena, "%s%s", parent, path_text(f, field->name));
        FieldSource source = outer ? *outer : is_metric ? (FieldSource){0} : outline_field(f->outline, field->name);
        const ChTarget *target = map_get(&table->targets, name);
        if (target && target->kind == CH_TARGET_COLUMN) {
            f->is_filled[target->column] = true;
            check_column(f, is_metric ? arena_format(arena, "a metric's %.*s", STR_ARG(name)) : path, field->type,
                         &source, &table->columns.items[target->column]);
        } else if (target && target->kind == CH_TARGET_UNSUPPORTED && target->type->name.len > 0) {
            say(f, f->schema->fingerprint.len > 0 && !f->outline->may_not_arrive, source.writes.items,
                arena_format(arena, "%s has a column of the type %.*s, which millrace does not write", path,
                             STR_ARG(target->type->name)),
                "store it in a plain column, and have the server compute this one from that");
        } else if (target && type_may_be(field->type, K_CONTAINER)) {
            Str inner = str_of(arena_format(arena, "%.*s.", STR_ARG(name)));
            FieldSource within = {.writes = {source.writes.items, MIN(source.writes.count, 1)}};
            if (type_may_be(field->type, K_ARRAY))
                fill_all_within(f, inner);
            else
                check_object(f, inner, path, type_contents(field->type, K_OBJECT), &within);
        } else if (!is_metric && (!target || target->kind == CH_TARGET_PREFIX)) {
            check_homeless(f, name, path, field->type, &source);
        }
    }
}

static void check_metric_writes(Fit *f)
{
    VEC_EACH (field, &f->outline->fields)
        if (field->writes.count > 0 &&
            !str_has_word(STR("name namespace kind tags timestamp interval_ms"), field->name))
            say(f, false, field->writes.items,
                arena_format(&f->arena, "the event is a metric, so writing %s does nothing", path_text(f, field->name)),
                "put a metric_to_log transform before this remap");
}

static void report_unfilled(Fit *f)
{
    const ChTable *table = f->schema->table;
    Buf names = {.arena = &f->arena};
    for (size_t i = 0; i < table->columns.count; i++)
        if (!f->is_filled[i] && table->columns.items[i].fallback == CH_DEFAULT_NONE)
            buf_format(&names, "%s%s", names.len ? ", " : "", quoted(table->columns.items[i].heading.name).text);
    if (names.len > 0)
        report_warning(f->report, f->place,
                       "sinks.%s: nothing from %s fills these columns of %.*s, which stay zero or empty: %s\n"
                       "    fix: set them in a remap, or give them a DEFAULT",
                       f->ch->id, f->outline->shaper->id, STR_ARG(f->ch->only_destination), buf_text(&names));
}

void check_fit(const ClickHouse *ch, const Schema *schema, Place place, Report *report)
{
    if (ch->format == FORMAT_AS_OBJECT || ch->format == FORMAT_AS_STRING)
        return;
    Fit f = {ch, schema, place, report};
    Outlines outlines = row_outlines(ch, &f.arena);
    VEC_EACH (outline, &outlines) {
        f.outline = outline;
        f.is_filled = ARENA_ARRAY(&f.arena, bool, schema->table->columns.count);
        check_object(&f, STR(""), "", type_contents(outline->body, K_OBJECT), NULL);
        if (outline->events == EVENT_METRIC)
            check_metric_writes(&f);
        report_unfilled(&f);
    }
    arena_free(&f.arena);
}
