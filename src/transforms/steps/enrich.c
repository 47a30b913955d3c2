// Processors that add what a file knows.
#include "transforms/steps/build.h"

#include "base/unicode.h"
#include "codec/scan.h"
#include "vrl/enrichment/csv_file.h"
#include "vrl/stdlib/address.h"

// ---- lookup

typedef struct {
    const char *event_field, *lookup_field;
    const ConfigNode *default_value;
    size_t column;
} Mapping;

// A cell as it is compared.
typedef struct {
    Str text; // or a network's key
    const Regex *regex;
    size_t weight; // of the match: the bits of a network, or the length of a pattern
} Matcher;

typedef struct Row {
    const Object *cells;
    Matcher *matchers; // for each of lookup_fields
    size_t number, weight;
    struct Row *next; // under the same key
} Row;

typedef struct {
    const char *lookup_file;
    enum { MATCH_EXACT, MATCH_REGEX, MATCH_CIDR } match_mode;
    enum { TAKE_FIRST, TAKE_MOST_SPECIFIC, TAKE_ALL } match_type;
    const ConfigNode *lookup_fields, *output_fields;
    bool ignore_case;

    Mapping *inputs, *outputs;
    size_t input_count, output_count;
    CsvFile file;
    Map index; // of rows, by their first matcher's text; regexes are all under ""
    bool has_prefix[129];
} Lookup;

static Str network_key(Arena *arena, IpAddress ip, size_t bits)
{
    char *key = arena_zeroed(arena, ip.len + 1);
    for (size_t i = 0; i * 8 < bits && i < ip.len; i++)
        key[i] = (char)(ip.bytes[i] & (bits >= i * 8 + 8 ? 0xff : 0xff00 >> bits % 8));
    key[ip.len] = (char)bits;
    return (Str){key, ip.len + 1};
}

typedef struct {
    Str text;
    IpAddress ip;
} Wanted;

static RegexResult row_matches(Call *call, const Lookup *o, const Row *row, const Wanted *wanted)
{
    RegexResult result = REGEX_HIT;
    for (size_t i = 0; i < o->input_count && result == REGEX_HIT; i++) {
        const Matcher *matcher = &row->matchers[i];
        if (o->match_mode == MATCH_REGEX)
            result = regex_test(matcher->regex, wanted[i].text, call->err);
        else if (i > 0)
            result = str_eq(matcher->text, o->match_mode == MATCH_CIDR
                                               ? network_key(call->arena, wanted[i].ip, matcher->weight)
                                               : wanted[i].text)
                         ? REGEX_HIT
                         : REGEX_MISS;
    }
    return result;
}

typedef VEC(const Row *) Rows;

static bool add_matches(Call *call, const Lookup *o, Str key, const Wanted *wanted, Rows *rows)
{
    for (const Row *row = map_get(&o->index, key); row; row = row->next) {
        RegexResult result = row_matches(call, o, row, wanted);
        if (result == REGEX_HIT)
            VEC_PUSH_IN(call->arena, rows, row);
        if (result == REGEX_FAILED || (result == REGEX_HIT && o->match_type == TAKE_FIRST))
            return result == REGEX_HIT;
    }
    return true;
}

static int by_number(const void *a, const void *b)
{
    return (*(const Row *const *)a)->number < (*(const Row *const *)b)->number ? -1 : 1;
}

// The outputs' values, in an array.
static Value pick(Arena *arena, const Lookup *o, Rows rows)
{
    qsort(rows.items, rows.count, sizeof(Row *), by_number);
    const Row *best = rows.items[0];
    VEC_EACH (row, &rows)
        best = o->match_type == TAKE_MOST_SPECIFIC && (*row)->weight > best->weight ? *row : best;
    Value values = array_new(arena, o->output_count);
    for (const Mapping *output = o->outputs; output < o->outputs + o->output_count; output++) {
        Value value = o->match_type == TAKE_ALL ? array_new(arena, rows.count) : best->cells->values[output->column];
        for (size_t i = 0; o->match_type == TAKE_ALL && i < rows.count; i++)
            array_push(arena, &value, rows.items[i]->cells->values[output->column]);
        array_push(arena, &values, value);
    }
    return values;
}

static Value run_lookup(Call *call, const Value *args)
{
    const Lookup *o = call->prepared;
    Wanted *wanted = arena_alloc(call->arena, o->input_count * sizeof(Wanted));
    for (size_t i = 0; i < o->input_count; i++) {
        wanted[i].text = call_text(call, array_items(args[0])[i]);
        if (o->match_mode == MATCH_EXACT && o->ignore_case)
            wanted[i].text = unicode_lower(call->arena, wanted[i].text);
        if (o->match_mode == MATCH_CIDR && !call_ip(call, array_items(args[0])[i], &wanted[i].ip))
            return value_failed();
        if (o->match_mode == MATCH_CIDR)
            wanted[i].ip = ip_unmapped(wanted[i].ip);
    }
    Rows rows = {0};
    if (o->match_mode != MATCH_CIDR &&
        !add_matches(call, o, o->match_mode == MATCH_EXACT ? wanted->text : STR(""), wanted, &rows))
        return value_failed();
    for (size_t bits = 0; o->match_mode == MATCH_CIDR && bits <= wanted->ip.len * 8; bits++)
        if (o->has_prefix[bits])
            add_matches(call, o, network_key(call->arena, wanted->ip, bits), wanted, &rows);
    return rows.count > 0 ? pick(call->arena, o, rows) : value_null();
}

static bool prepare_matcher(Build *b, const Lookup *o, Str cell, Matcher *matcher)
{
    *matcher = (Matcher){STR(""), .weight = cell.len};
    if (o->match_mode == MATCH_EXACT) {
        matcher->text = o->ignore_case ? unicode_lower(b->arena, cell) : cell;
        return true;
    }
    if (o->match_mode == MATCH_REGEX)
        return (matcher->regex = build_regex(b, "lookup_file",
                                             code_format(b, "%s%.*s", o->ignore_case ? "(?i)" : "", STR_ARG(cell))));
    Str rest = str_trim(cell), address = scan_before_any(&rest, "/");
    IpAddress ip;
    int64_t bits = -1;
    if (!ip_parse(address, &ip) || (scan_char(&rest, '/') && !scan_number(&rest, (uint32_t)ip.len * 8, &bits)) ||
        rest.len > 0) {
        build_error(b, "lookup_file", "%s is not a network such as 10.0.0.0/8", quoted(cell).text);
        return false;
    }
    matcher->weight = bits < 0 ? ip.len * 8 : (size_t)bits;
    matcher->text = network_key(b->arena, ip, matcher->weight);
    return true;
}

static void index_rows(Build *b, Lookup *o)
{
    for (size_t number = o->file.rows.count; number-- > 0;) {
        Row *row = ARENA_NEW(b->arena, Row);
        *row = (Row){o->file.rows.items[number], ARENA_ARRAY(b->arena, Matcher, o->input_count), number};
        for (size_t i = 0; i < o->input_count; i++) {
            if (!prepare_matcher(b, o, as_str(row->cells->values[o->inputs[i].column]), &row->matchers[i]))
                return;
            row->weight += row->matchers[i].weight;
        }
        if (o->match_mode == MATCH_CIDR)
            o->has_prefix[row->matchers->weight] = true;
        MapEntry *entry = map_claim(&o->index, row->matchers->text);
        row->next = entry->value;
        entry->value = row;
    }
}

static bool find_columns(Build *b, const Lookup *o, const char *option, Mapping *mappings, size_t count)
{
    for (Mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        mapping->event_field = mapping->event_field ? mapping->event_field : mapping->lookup_field;
        Suggestion suggestion = {.typed = str_of(mapping->lookup_field  ? mapping->lookup_field
                                                 : mapping->event_field ? mapping->event_field
                                                                        : "")};
        const Shape *shape = o->file.shape;
        while (mapping->column < shape->count && !str_eq(shape->keys[mapping->column], suggestion.typed))
            suggestion_offer(&suggestion, shape->keys[mapping->column++]);
        if (mapping->column == shape->count || !mapping->event_field) {
            build_error(b, option, "%s has no column %s%s", o->lookup_file, quoted(suggestion.typed).text,
                        report_hint(&suggestion).text);
            return false;
        }
    }
    if (count == 0)
        build_error(b, option, "this needs at least one `{event_field, lookup_field}`");
    return count > 0;
}

static void release_lookup(void *self)
{
    Lookup *o = self;
    map_free(&o->index);
    free(o->file.rows.items);
}

// Spreadsheets write semicolons in much of the world. The reader refuses a file that seems to have another separator.
static bool read_table(Build *b, Lookup *o)
{
    Error err, other;
    for (const char *separator = ",;\t"; *separator; separator++) {
        CsvTableOptions options = {build_path(b, o->lookup_file), *separator, .has_header = true};
        free(o->file.rows.items);
        o->file = (CsvFile){0};
        if (csv_file_read(b->arena, &options, &o->file, *separator == ',' ? &err : &other))
            return true;
    }
    build_error(b, "lookup_file", "%s", err.text);
    return false;
}

static const Option mapping_options[] = {
    OPTION(Mapping, event_field, OPT_TEXT, NULL, "The event's field."),
    OPTION(Mapping, lookup_field, OPT_TEXT, NULL, "The file's column."),
    OPTION(Mapping, default_value, OPT_NODE, NULL, "The value if no row matches."),
    {0},
};

static const Function lookup_function = {
    "lookup", .run = run_lookup, K_ARRAY | K_NULL, PARAMS({"values", K_ARRAY}), .fallible = true, .is_shallow = true};

static void lower_lookup(Build *b, void *self)
{
    Lookup *o = self;
    o->inputs = BUILD_ITEMS(b, o->lookup_fields, mapping_options, Mapping, &o->input_count);
    o->outputs = BUILD_ITEMS(b, o->output_fields, mapping_options, Mapping, &o->output_count);
    build_hold(b, release_lookup, o);
    if (!read_table(b, o) || !find_columns(b, o, "lookup_fields", o->inputs, o->input_count) ||
        !find_columns(b, o, "output_fields", o->outputs, o->output_count))
        return;
    index_rows(b, o);
    Buf values = {.arena = b->arena}, presence = {.arena = b->arena};
    for (const Mapping *input = o->inputs; input < o->inputs + o->input_count; input++) {
        buf_format(&values, "%s, ", code_as_text(b, code_source(b, input->event_field)));
        buf_format(&presence, "%s%s", presence.len ? " && " : "", b->presence);
        if (!b->step->ignore_missing)
            code_require(b, b->presence, input->event_field, "is missing");
    }
    b->presence = buf_text(&presence);
    code_line(b, "row = %s\nif row != null {", code_call(b, &lookup_function, o, "[%s]", buf_text(&values)));
    for (size_t i = 0; i < o->output_count; i++)
        code_set(b, o->outputs[i].event_field, "row[%zu]", i);
    code_line(b, "} else {");
    for (const Mapping *output = o->outputs; output < o->outputs + o->output_count; output++)
        if (output->default_value)
            code_set(b, output->event_field, "%s", code_value(b, output->default_value));
    code_line(b, "null }");
}

// ---- geoip and user_agent

// The object of those properties that were asked for, less the empty ones. Each row: a name, and its field with its
// VRL.
static const char *code_properties(Build *b, TextList wanted, const char *const (*known)[2], size_t count)
{
    Buf fields = {.arena = b->arena};
    for (size_t i = 0; i < count && wanted.count == 0; i++)
        buf_format(&fields, "%s, ", known[i][1]);
    VEC_EACH (name, &wanted) {
        Suggestion suggestion = {.typed = str_of(*name)};
        size_t i = 0;
        while (i < count && !str_eq_nocase(suggestion.typed, str_of(known[i][0])))
            suggestion_offer(&suggestion, str_of(known[i++][0]));
        if (i < count)
            buf_format(&fields, "%s, ", known[i][1]);
        else
            build_error(b, "properties", "there is no property %s%s", quoted(suggestion.typed).text,
                        report_hint(&suggestion).text);
    }
    return code_format(b, "compact({%s})", buf_text(&fields));
}

typedef struct {
    const char *field, *target_field, *database_file;
    TextList properties;
    bool first_only;
    Table *table;
    const void *plan;
} Geoip;

static Value run_geoip(Call *call, const Value *args)
{
    const Geoip *o = call->prepared;
    Value rows = array_new(call->arena, 1);
    if (!o->table->find(o->plan, &(TableSearch){args, .most_rows = 1}, call->arena, &rows, call->err))
        return value_failed();
    return rows.len > 0 ? array_items(rows)[0] : value_null();
}

static void release_table(void *table) { ((Table *)table)->release(table); }

static const Function geoip_function = {"geoip", .run = run_geoip, K_OBJECT | K_NULL, PARAMS({"value", K_STRING}),
                                        .fallible = true};

static void lower_geoip(Build *b, void *self)
{
    static const char *const properties[][2] = {
        {"continent_name",
         "\"continent_name\": get!({\"AF\": \"Africa\", \"AN\": \"Antarctica\", \"AS\": \"Asia\", \"EU\": \"Europe\", "
         "\"NA\": \"North America\", \"OC\": \"Oceania\", \"SA\": \"South America\"}, [row.continent_code || \"\"])"},
        {"country_name", "\"country_name\": row.country_name"},
        {"country_iso_code", "\"country_iso_code\": row.country_code"},
        {"region_name", "\"region_name\": row.region_name"},
        {"region_iso_code", "\"region_iso_code\": row.region_code"},
        {"city_name", "\"city_name\": row.city_name"},
        {"location", "\"location\": {\"lat\": row.latitude, \"lon\": row.longitude}"},
        {"asn", "\"number\": row.autonomous_system_number"},
        {"organization_name", "\"organization\": {\"name\": row.autonomous_system_organization}"},
        // Only if asked for:
        {"timezone", "\"timezone\": row.timezone"},
        {"postal_code", "\"postal_code\": row.postal_code"},
        {"network", "\"network\": row.network"},
    };
    Geoip *o = self;
    Error err;
    if (!(o->table = geoip_table_load(build_path(b, o->database_file), "en", &err))) {
        build_error(b, "database_file", "%s", err.text);
        return;
    }
    build_hold(b, release_table, o->table);
    o->plan = o->table->plan(o->table, &(TableQuery){&STR("ip"), &(bool){false}, 1}, &err);
    code_line(b, "found = map_values(flatten([%s])) -> |ip| { row = %s; %s }", code_source(b, o->field),
              code_call(b, &geoip_function, o, "ip"),
              code_properties(b, o->properties, properties, COUNT(properties) - (o->properties.count ? 0 : 3)));
    code_line(b, "first = compact(found, recursive: false)[0]\nif first != null {");
    code_set(b,
             o->target_field                       ? o->target_field
             : strcasestr(o->database_file, "ASN") ? "asn"
                                                   : "geo",
             "if %s && is_array(%s) { found } else { first }", o->first_only ? "false" : "true", code_get(b, o->field));
    code_line(b, "}");
}

typedef struct {
    const char *field, *target_field;
    TextList properties;
    bool extract_device_type;
} UserAgent;

static void lower_user_agent(Build *b, void *self)
{
    const UserAgent *o = self;
    const char *const properties[][2] = {
        {"original", "\"original\": original"},
        {"name", "\"name\": agent.browser.family"},
        {"version", "\"version\": agent.browser.version || join!(compact([agent.browser.major, agent.browser.minor, "
                    "agent.browser.patch]), \".\")"},
        {"os", "\"os\": {\"name\": agent.os.family, \"version\": version, \"full\": join!(compact([agent.os.family, "
               "version]), \" \")}"},
        {"device", code_format(b, "\"device\": {\"name\": agent.device.family, \"type\": %s}",
                               o->extract_device_type ? "agent.device.category" : "null")},
    };
    code_line(b,
              "original = string!(%s)\nagent = parse_user_agent(original, \"enriched\")\n"
              "version = join!(compact([agent.os.major, agent.os.minor, agent.os.patch]), \".\")",
              code_source(b, o->field));
    code_set(b, o->target_field, "%s", code_properties(b, o->properties, properties, COUNT(properties)));
}

// clang-format off
const Processor enrich_processors[] = {
    PROCESSOR(lookup, Lookup, "Adds fields from the row of a CSV file that matches the event.",
        OPTION(Lookup, lookup_file, OPT_TEXT, NULL, "The file, with a header. It is read when the config is.", .required = true),
        OPTION(Lookup, match_mode, OPT_CHOICE, "exact", "Whether its cells are values, regexes or networks.", CHOICES("exact", "regex", "cidr")),
        OPTION(Lookup, match_type, OPT_CHOICE, "first", "Which of several rows counts. The most specific has the longest prefix or pattern; `all` gives lists.", CHOICES("first", "most_specific", "all")),
        OPTION(Lookup, lookup_fields, OPT_NODE, NULL, "What must match: a list of `{event_field, lookup_field}`. Either defaults to the other.", .required = true),
        OPTION(Lookup, output_fields, OPT_NODE, NULL, "What to add: the same, and perhaps a `default_value` for when no row matches.", .required = true),
        OPTION(Lookup, ignore_case, OPT_BOOL, "false", "Match in either case.")),
    PROCESSOR(geoip, Geoip, "Adds the place or the network of an IP address. An unknown address adds nothing.",
        OPTION_FIELD(Geoip),
        OPTION(Geoip, target_field, OPT_TEXT, NULL, "The field for the result: `geo`, or `asn` if the file's name has ASN."),
        OPTION(Geoip, database_file, OPT_TEXT, "GeoLite2-City.mmdb", "A City, Country or ASN database of MaxMind's."),
        OPTION(Geoip, properties, OPT_TEXTS, NULL, "Some of `continent_name`, `country_name`, `country_iso_code`, `region_name`, `region_iso_code`, `city_name`, `location`, `asn` and `organization_name`, which are the default; or `timezone`, `postal_code` and `network`."),
        OPTION(Geoip, first_only, OPT_BOOL, "true", "Of a list of addresses, take the first that is known.")),
    PROCESSOR(user_agent, UserAgent, "Tells the browser, the system and the device from a user agent.",
        OPTION_FIELD(UserAgent), OPTION_TARGET(UserAgent, "user_agent"),
        OPTION(UserAgent, properties, OPT_TEXTS, NULL, "Only some of `original`, `name`, `version`, `os` and `device`."),
        OPTION(UserAgent, extract_device_type, OPT_BOOL, "false", "Add `device.type`, such as `pc` or `smartphone`.")),
    {0},
};
// clang-format on
