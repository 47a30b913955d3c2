#include "clickhouse/ddl.h"

#include "base/number.h"
#include "clickhouse/sql.h"

#include <ctype.h>

typedef struct {
    Str text; // as written
    uint32_t line;
} Token;

// A run of tokens, to be taken from the front.
typedef struct {
    const Token *items;
    size_t count;
} Tokens;

typedef struct {
    Arena *arena;
    Definitions *tables;
    Str database;
    Error *err;
} Reader;

// ---- Tokens

static bool is_word_byte(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }
static bool is_quote(char c) { return c == '\'' || c == '`' || c == '"'; }

// Of the token, comment or blank at the front; zero if it has no end.
static size_t token_length(Str text, bool *is_blank)
{
    char first = text.ptr[0];
    bool is_block = str_starts_with(text, STR("/*")), is_line = first == '#' || str_starts_with(text, STR("--"));
    *is_blank = is_block || is_line || isspace((unsigned char)first);
    if (is_block || is_line) {
        const char *end = str_find(str_skip(text, 1 + is_block), is_block ? STR("*/") : STR("\n"));
        return end ? (size_t)(end - text.ptr) + 1 + is_block : is_line ? text.len : 0;
    }
    size_t len = 1;
    while (is_word_byte(first) && len < text.len && is_word_byte(text.ptr[len]))
        len++;
    if (!is_quote(first))
        return len;
    for (; len < text.len; len++) {
        if (text.ptr[len] == '\\' || (text.ptr[len] == first && len + 1 < text.len && text.ptr[len + 1] == first))
            len++;
        else if (text.ptr[len] == first)
            return len + 1;
    }
    return 0;
}

static bool split(Reader *r, Str text, Tokens *tokens)
{
    VEC(Token) all = {0};
    for (uint32_t line = 1; text.len > 0;) {
        bool is_blank;
        Token token = {str_take(text, token_length(text, &is_blank)), line};
        if (token.text.len == 0)
            return fail(r->err, ERR_CONFIG, "line %u: this %s has no end", line, is_blank ? "comment" : "quotation");
        if (!is_blank)
            VEC_PUSH_IN(r->arena, &all, token);
        for (size_t i = 0; i < token.text.len; i++)
            line += token.text.ptr[i] == '\n';
        text = str_skip(text, token.text.len);
    }
    *tokens = (Tokens){all.items, all.count};
    return true;
}

static Str take(Tokens *tokens)
{
    if (tokens->count == 0)
        return STR("");
    tokens->count--;
    return tokens->items++->text;
}

// Whether the first token is one of the words, in any letter case.
static bool starts_with_any(Tokens tokens, const char *words)
{
    Str first = take(&tokens), rest = str_of(words);
    for (Str word; str_next_word(&rest, &word);)
        if (str_eq_nocase(first, word))
            return true;
    return false;
}

// Takes all the words, or none.
static bool accept(Tokens *tokens, const char *words)
{
    Tokens ahead = *tokens;
    Str rest = str_of(words);
    for (Str word; str_next_word(&rest, &word);)
        if (!str_eq_nocase(take(&ahead), word))
            return false;
    *tokens = ahead;
    return true;
}

// Takes those before the first of the words that stands outside all brackets.
static Tokens take_until(Tokens *tokens, const char *words)
{
    Tokens part = {tokens->items};
    for (ptrdiff_t depth = 0; tokens->count > 0 && (depth > 0 || !starts_with_any(*tokens, words)); part.count++) {
        depth += starts_with_any(*tokens, "( [") - starts_with_any(*tokens, ") ]");
        take(tokens);
    }
    return part;
}

static bool take_item(Tokens *list, const char *separator, Tokens *item)
{
    bool has_one = list->count > 0;
    *item = take_until(list, separator);
    take(list);
    return has_one;
}

static bool take_brackets(Tokens *tokens, Tokens *inside)
{
    if (!accept(tokens, "("))
        return false;
    *inside = take_until(tokens, ")");
    return accept(tokens, ")");
}

static Str text_of(Tokens tokens)
{
    return tokens.count ? str_span(tokens.items[0].text.ptr, str_end(tokens.items[tokens.count - 1].text)) : STR("");
}

static Str take_name(Reader *r, Tokens *tokens)
{
    Str word = take(tokens), name = word;
    ch_unquote(r->arena, &word, &name);
    return name;
}

static TableName take_table_name(Reader *r, Tokens *tokens)
{
    Str first = take_name(r, tokens);
    return accept(tokens, ".") ? (TableName){first, take_name(r, tokens)} : (TableName){r->database, first};
}

// ---- Types, spelt as a server prints them

static const struct {
    const char *name, *aliases;
} spellings[] = {
    {"Int8", "TINYINT INT1 BYTE"},
    {"Int16", "SMALLINT"},
    {"Int32", "INT INTEGER MEDIUMINT"},
    {"Int64", "BIGINT"},
    {"Float32", "FLOAT REAL SINGLE"},
    {"Float64", "DOUBLE"},
    {"Bool", "BOOL BOOLEAN"},
    {"String", "TEXT CHAR VARCHAR BLOB LONGTEXT MEDIUMTEXT TINYTEXT VARBINARY"},
    {"Decimal", "DECIMAL NUMERIC DEC"},
    {"Date", "DATE"},
    {"Date32", "DATE32"},
    {"DateTime", "DATETIME TIMESTAMP DATETIME32"},
    {"DateTime64", "DATETIME64"},
    {"Enum16", "ENUM"},
    {"JSON", "JSON"},
};

static void print_type(Buf *out, Tokens *tokens, size_t depth);

static void print_arguments(Buf *out, Str family, Tokens arguments, size_t depth)
{
    int64_t number = 0;
    const char *before = "(";
    for (Tokens each; take_item(&arguments, ",", &each); before = ", ") {
        buf_add_text(out, before);
        Tokens rest = each;
        Str first = take(&rest);
        if (first.len == 0 || !isalpha((unsigned char)first.ptr[0]) || str_is(family, "JSON")) {
            if (!str_starts_with(family, STR("Enum")) || rest.count > 0) {
                buf_add(out, text_of(each));
                if (accept(&rest, "="))
                    number_parse_int(text_of(rest), &number);
            } else {
                buf_format(out, "%.*s = %d", STR_ARG(first), (int)++number);
            }
            continue;
        }
        if (rest.count > 0 && !starts_with_any(rest, "(")) {
            buf_format(out, "%.*s ", STR_ARG(first));
            each = rest;
        }
        print_type(out, &each, depth + 1);
    }
    buf_add_char(out, ')');
}

static void print_type(Buf *out, Tokens *tokens, size_t depth)
{
    static const char *const decimals[][2] = {
        {"Decimal32", "9"}, {"Decimal64", "18"}, {"Decimal128", "38"}, {"Decimal256", "76"}};
    Tokens written = *tokens, arguments = {0};
    Str family = take(tokens);
    for (size_t i = 0; i < COUNT(spellings); i++)
        if (starts_with_any(written, spellings[i].aliases))
            family = str_of(spellings[i].name);
    accept(tokens, "PRECISION");
    if (accept(tokens, "UNSIGNED"))
        buf_add_char(out, 'U');
    take_brackets(tokens, &arguments);
    for (size_t i = 0; i < COUNT(decimals); i++) {
        if (starts_with_any(written, decimals[i][0])) {
            buf_format(out, "Decimal(%s, %.*s)", decimals[i][1], STR_ARG(text_of(arguments)));
            return;
        }
    }
    buf_add(out, family);
    if (str_is(family, "Decimal") && arguments.count < 2)
        buf_format(out, "(%.*s, 0)", STR_ARG(arguments.count ? text_of(arguments) : STR("10")));
    else if (str_is(family, "DateTime64") && arguments.count == 0)
        buf_add_text(out, "(3)");
    else if (arguments.count > 0 && !str_is(family, "String") && depth < CH_TYPE_MAX_DEPTH)
        print_arguments(out, family, arguments, depth);
}

// ---- Statements

#define DEFAULT_KINDS "DEFAULT MATERIALIZED ALIAS EPHEMERAL"

static bool read_column(Reader *r, Tokens tokens, Str prefix, Schema *schema)
{
    static const char *const kinds[] = {"DEFAULT", "MATERIALIZED", "ALIAS", "EPHEMERAL"};
    uint32_t line = tokens.items->line;
    Buf name = {.arena = r->arena}, type = {.arena = r->arena};
    buf_add(&name, prefix);
    buf_add(&name, take_name(r, &tokens));
    if (tokens.count == 0)
        return fail(r->err, ERR_CONFIG, "line %u: the column %s has no type", line, quoted(buf_str(&name)).text);

    Tokens members;
    if (prefix.len == 0 && accept(&tokens, "Nested") && take_brackets(&tokens, &members)) {
        buf_add_char(&name, '.');
        for (Tokens member; take_item(&members, ",", &member);)
            if (member.count > 0 && !read_column(r, member, buf_str(&name), schema))
                return false;
        return true;
    }
    if (!starts_with_any(tokens, DEFAULT_KINDS))
        print_type(&type, &tokens, 0);
    ChDescription column = {buf_str(&name), buf_str(&type), STR(""), STR(""), STR("")};
    const char *wrapper = prefix.len > 0 ? "Array" : accept(&tokens, "NULL") ? "Nullable" : NULL;
    if (wrapper)
        column.type = str_of(arena_format(r->arena, "%s(%s)", wrapper, buf_text(&type)));
    take_until(&tokens, DEFAULT_KINDS);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (accept(&tokens, kinds[i]))
            column.default_kind = str_of(kinds[i]);
    column.default_expression = text_of(take_until(&tokens, "CODEC COMMENT TTL STATISTICS SETTINGS PRIMARY"));
    VEC_PUSH_IN(&schema->arena, &schema->columns, column);
    return true;
}

static bool is_column(Tokens item)
{
    Tokens rest = item;
    take(&rest);
    take(&rest);
    // These words may be columns' names too.
    return !accept(&item, "PRIMARY KEY") &&
           !(starts_with_any(item, "CONSTRAINT") && starts_with_any(rest, "CHECK ASSUME")) &&
           !(starts_with_any(item, "PROJECTION") && accept(&rest, "( SELECT")) &&
           !(starts_with_any(item, "INDEX") && take_until(&rest, "TYPE").count > 0 && rest.count > 0);
}

static void read_engine(Reader *r, Tokens tokens, const Definition *table)
{
    take_until(&tokens, "ENGINE");
    take(&tokens);
    accept(&tokens, "=");
    Str engine = take(&tokens);
    take_until(&tokens, "non_replicated_deduplication_window");
    bool has_window = accept(&tokens, "non_replicated_deduplication_window =") && !accept(&tokens, "0");
    if (has_window || !(engine.len == 0 || str_ends_with(engine, STR("MergeTree"))) ||
        str_starts_with(engine, STR("Replicated")) || str_starts_with(engine, STR("Shared")))
        return;
    Buf printed = {.arena = r->arena};
    sql_table(&printed, table->name.database, table->name.table);
    VEC_PUSH_IN(&table->schema->arena, &table->schema->forgetful, buf_str(&printed));
}

static bool read_table(Reader *r, Tokens tokens, uint32_t line)
{
    accept(&tokens, "IF NOT EXISTS");
    Definition table = {take_table_name(r, &tokens), NEW(Schema)};
    Schema *schema = table.schema;
    schema->holders = 1;
    take_until(&tokens, "( AS ENGINE");
    const Schema *model = accept(&tokens, "AS") ? definitions_find(r->tables, take_table_name(r, &tokens)) : NULL;
    VEC_PUSH_IN(r->arena, r->tables, table);

    Tokens items = {0};
    if (starts_with_any(tokens, "(") && !take_brackets(&tokens, &items))
        return fail(r->err, ERR_CONFIG, "line %u: the columns of %s lack their closing bracket", line,
                    quoted(table.name.table).text);
    for (size_t i = 0; model && i < model->columns.count; i++)
        VEC_PUSH_IN(&schema->arena, &schema->columns, model->columns.items[i]);
    for (Tokens item; take_item(&items, ",", &item);)
        if (item.count > 0 && is_column(item) && !read_column(r, item, STR(""), schema))
            return false;
    schema->table = ch_table_new(schema->columns.items, schema->columns.count, STR("UTC"));
    read_engine(r, tokens, &table);
    return true;
}

bool ddl_read(Arena *arena, Str script, Definitions *tables, Error *err)
{
    Reader r = {arena, tables, STR(""), err};
    Tokens tokens;
    if (!split(&r, script, &tokens))
        return false;
    for (Tokens statement; take_item(&tokens, ";", &statement);) {
        uint32_t line = statement.items->line;
        if (accept(&statement, "USE"))
            r.database = take_name(&r, &statement);
        else if ((accept(&statement, "CREATE TABLE") || accept(&statement, "CREATE OR REPLACE TABLE") ||
                  accept(&statement, "ATTACH TABLE")) &&
                 !read_table(&r, statement, line))
            return false;
    }
    return true;
}

void definitions_release(Definitions *tables)
{
    VEC_EACH (table, tables)
        schema_release(&table->schema);
}

// One whose columns come from a query, or from a table that is not known, is as good as absent.
Schema *definitions_find(const Definitions *tables, TableName name)
{
    for (size_t i = tables->count; i-- > 0;) {
        const Definition *table = &tables->items[i];
        if (str_eq(table->name.table, name.table) && table->schema->columns.count > 0 &&
            (table->name.database.len == 0 || name.database.len == 0 || str_eq(table->name.database, name.database)))
            return table->schema;
    }
    return NULL;
}
