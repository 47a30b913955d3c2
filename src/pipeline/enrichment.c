#include "pipeline/enrichment.h"

#include "config/options.h"
#include "vrl/enrichment/table.h"

enum { TABLE_FILE, TABLE_GEOIP, TABLE_MMDB, TABLE_TYPES };
const char *const table_type_names[] = {"file", "geoip", "mmdb", NULL};

typedef struct {
    int type;
    const char *delimiter;
    bool include_headers;
} Encoding;

typedef struct {
    const char *path;
    Encoding encoding;
} File;

typedef struct {
    int type;
    File file;
    TextMap schema;
    const char *path, *locale;
} Settings;

static const Option encoding_options[] = {
    OPTION(Encoding, type, OPT_CHOICE, "csv", "The file's format.", CHOICES("csv")),
    OPTION(Encoding, delimiter, OPT_TEXT, ",", "The character between cells."),
    OPTION(Encoding, include_headers, OPT_BOOL, "true", "Whether the first row names the columns."),
    {0},
};

static const Option file_options[] = {
    OPTION(File, path, OPT_TEXT, NULL, "The file.", .required = true),
    OPTION(File, encoding, OPT_GROUP, NULL, "How it is written.", .group = encoding_options),
    {0},
};

static const Option type_option[] = {
    OPTION(Settings, type, OPT_CHOICE, NULL, "The kind of table.", .required = true, .choices = table_type_names),
    OPTION_IGNORED("graph", "`millrace graph` does not draw tables."),
    {0},
};

static const Option mmdb_options[] = {OPTION(Settings, path, OPT_TEXT, NULL, "The database.", .required = true), {0}};

const Option *const table_options[TABLE_TYPES] = {
    [TABLE_FILE] = (const Option[]){OPTION(Settings, file, OPT_GROUP, NULL, "The file.", .group = file_options),
                                    OPTION(Settings, schema, OPT_TEXT_MAP, NULL,
                                           "The type of each column that is not text, by its name."),
                                    {0}},
    [TABLE_GEOIP] = (const Option[]){{.name = "", .type = OPT_INLINE, .group = mmdb_options},
                                     OPTION(Settings, locale, OPT_TEXT, "en", "The language of names."),
                                     {0}},
    [TABLE_MMDB] = mmdb_options,
};

static Table *load_table(const Settings *s, const Zone *zone, Error *err)
{
    if (s->type != TABLE_FILE)
        return s->type == TABLE_GEOIP ? geoip_table_load(s->path, s->locale, err) : mmdb_table_load(s->path, err);
    const Encoding *encoding = &s->file.encoding;
    if (strlen(encoding->delimiter) != 1) {
        error_set(err, ERR_CONFIG, "file.encoding.delimiter must be one ASCII character; write a tab as \"\\t\"");
        return NULL;
    }
    return csv_table_load(
        &(CsvTableOptions){s->file.path, encoding->delimiter[0], encoding->include_headers, s->schema, zone}, err);
}

static Table *load_node(Config *config, const ConfigNode *node, Report *report)
{
    const char *owner = arena_format(&config->arena, "enrichment_tables.%s", node->key);
    const ConfigNode *type = node_get(node, "type");
    Settings settings = {0};
    Error err;
    if (!type || type->kind != NODE_SCALAR || !option_set(type_option, type->text, &settings.type, &err)) {
        report_error(report, type ? type->place : node->key_place, "%s: `type` must be file, geoip or mmdb%s", owner,
                     type && str_is(node_str(type), "memory") ? "; Vector's memory tables are not supported" : "");
        return NULL;
    }
    OptionTarget targets[] = {{table_options[settings.type], &settings}, {type_option, &settings}};
    if (!options_parse(&config->arena, node, owner, targets, COUNT(targets), report))
        return NULL;
    Table *table = load_table(&settings, config->globals.zone, &err);
    if (!table)
        report_error(report, node->key_place, "%s: %s", owner, err.text);
    return table;
}

Tables *enrichment_load(Config *config, Report *report)
{
    Tables *tables = ARENA_NEW(&config->arena, Tables);
    tables->items = ARENA_ARRAY(&config->arena, NamedTable, config->enrichment_tables->count);
    VEC_EACH (node, config->enrichment_tables)
        tables->items[tables->count++] = (NamedTable){(*node)->key, load_node(config, *node, report)};
    return tables;
}

void tables_free(Tables *tables)
{
    for (size_t i = 0; tables && i < tables->count; i++)
        if (tables->items[i].table)
            tables->items[i].table->release(tables->items[i].table);
}
