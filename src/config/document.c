#include "config/document.h"

#include "base/map.h"
#include "base/number.h"
#include "base/utf8.h"
#include "config/secret.h"

#include <ctype.h>

static bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

static uint32_t count_characters(Str text)
{
    uint32_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += starts_character(text.ptr[i]);
    return count;
}

// Drops the BOM and makes every line end in LF.
static bool normalise(Document *doc, Str bytes)
{
    Place place = {doc->file, 1, 1};
    if (str_starts_with(bytes, STR("\xff\xfe")) || str_starts_with(bytes, STR("\xfe\xff")))
        return refuse_at(doc->report, place, "the file is in UTF-16 or UTF-32; save it as UTF-8");
    if (str_starts_with(str_trim(utf8_skip_bom(bytes)), STR("```")))
        return refuse_at(doc->report, place, "the file is in a Markdown fence; remove the lines that start with ```");
    Buf text = {.arena = &doc->scratch};
    for (Str rest = utf8_skip_bom(bytes); rest.len > 0;) {
        uint32_t code;
        Str character = str_take(rest, utf8_decode(rest, &code));
        rest = str_skip(rest, character.len);
        if (code == UTF8_INVALID)
            return refuse_at(doc->report, place, "the byte 0x%02X is not UTF-8; save the file as UTF-8",
                             (unsigned char)character.ptr[0]);
        if (code == 0)
            return refuse_at(doc->report, place, "a NUL byte: the file is binary, or UTF-16 and not UTF-8");
        if (code >= 0xfdd0 && code <= 0xfdd2)
            return refuse_at(doc->report, place, "U+%X is not a character", code);
        if (code == '\r')
            str_consume(&rest, STR("\n"));
        bool ends_line = code == '\r' || code == '\n';
        buf_add(&text, ends_line ? STR("\n") : character);
        place = ends_line ? (Place){doc->file, place.line + 1, 1} : (Place){doc->file, place.line, place.column + 1};
    }
    doc->text = buf_str(&text);
    return true;
}

typedef struct {
    Document *doc;
    Str rest;
    Buf out;
    Place place; // of `rest`, in the file
    int32_t shift;
} Marker;

// Passes `len` bytes of the file, all on one line, and writes `text` for them.
static void replace(Marker *marker, size_t len, Str text)
{
    uint32_t width = count_characters(str_take(marker->rest, len));
    marker->rest = str_skip(marker->rest, len);
    marker->place.column += width;
    marker->shift += (int32_t)(count_characters(text) - width);
    buf_add(&marker->out, text);
    VEC_PUSH_IN(&marker->doc->scratch, &marker->doc->shifts,
                (Shift){marker->place.line, marker->place.column + (uint32_t)marker->shift, marker->shift});
}

static void copy(Marker *marker, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        marker->place.column += starts_character(marker->rest.ptr[i]);
        if (marker->rest.ptr[i] == '\n') {
            marker->place = (Place){marker->place.file, marker->place.line + 1, 1};
            marker->shift = 0;
        }
    }
    buf_add(&marker->out, str_take(marker->rest, len));
    marker->rest = str_skip(marker->rest, len);
}

static bool replace_variable(Marker *marker)
{
    Document *doc = marker->doc;
    // A secret's brackets would end a plain scalar inside YAML's braces, so it is marked too, and stands for itself.
    Variable variable = {.written = str_take(marker->rest, secret_reference_len(marker->rest))};
    Str text = {0};
    if (variable.written.len == 0 &&
        (marker->rest.ptr[0] != '$' || !variable_read(doc, marker->rest, &variable, &text)))
        return false;
    if (!text.ptr) {
        text = str_of(arena_format(&doc->scratch, MARK_OPEN "%zu" MARK_CLOSE, doc->variables.count));
        variable.place = marker->place;
        VEC_PUSH_IN(&doc->scratch, &doc->variables, variable);
    }
    replace(marker, variable.written.len, text);
    return true;
}

// The length of the bare TOML key or value that `text` starts with, variables included.
static size_t measure_word(Document *doc, Str text, bool *needs_mark)
{
    size_t len = 0;
    for (bool is_number = true; len < text.len;) {
        Variable variable;
        Str pasted;
        char c = text.ptr[len];
        size_t secret_len = secret_reference_len(str_skip(text, len));
        if (secret_len > 0) {
            *needs_mark = true;
            len += secret_len;
        } else if (c == '$' && variable_read(doc, str_skip(text, len), &variable, &pasted)) {
            *needs_mark |= !pasted.ptr;
            len += variable.written.len;
        } else if (isalnum((unsigned char)c) || c == '_' || c == '-' || c == '+' || (c == '.' && is_number && len)) {
            // A dot continues "0.${X}" and "${X}.5", but parts the keys of "${ID}.type".
            if (c == '.' && len + 1 < text.len && isalpha((unsigned char)text.ptr[len + 1]))
                break;
            is_number &= !isalpha((unsigned char)c);
            len++;
        } else {
            break;
        }
    }
    return len;
}

static bool replace_word(Marker *marker)
{
    bool needs_mark = false;
    Str word = str_take(marker->rest, measure_word(marker->doc, marker->rest, &needs_mark));
    if (needs_mark) {
        // The quote stands for the word's first character, so the shift starts after it.
        buf_add(&marker->out, STR("\"" MARK_BARE));
        marker->shift += 2;
    }
    while (marker->rest.ptr < str_end(word))
        if (!replace_variable(marker))
            copy(marker, 1);
    if (needs_mark)
        replace(marker, 0, STR("\""));
    return word.len > 0;
}

static void mark_variables(Document *doc, bool quote_marks)
{
    Marker marker = {doc, doc->text, {.arena = &doc->scratch}, {doc->file, 1, 1}};
    TomlScanner scanner = {0};
    while (marker.rest.len > 0) {
        if (quote_marks && scanner.closer.len == 0 ? replace_word(&marker) : replace_variable(&marker))
            continue;
        copy(&marker, quote_marks ? toml_scan(&scanner, marker.rest) : 1);
    }
    doc->text = buf_str(&marker.out);
}

bool document_open(Document *doc, Str bytes, bool quote_marks)
{
    if (!normalise(doc, bytes))
        return false;
    if (!doc->input->no_expansion && doc->syntax != VARIABLES_BY_CALL)
        mark_variables(doc, quote_marks);
    Str rest = doc->text;
    for (Str line; str_next(&rest, '\n', &line);)
        VEC_PUSH_IN(&doc->scratch, &doc->line_starts, (size_t)(line.ptr - doc->text.ptr));
    return true;
}

Place document_place(const Document *doc, size_t line, size_t column)
{
    size_t low = 0, high = doc->shifts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Shift shift = doc->shifts.items[middle];
        if (shift.line < line || (shift.line == line && shift.column <= column))
            low = middle + 1;
        else
            high = middle;
    }
    int64_t by = low > 0 && doc->shifts.items[low - 1].line == line ? doc->shifts.items[low - 1].by : 0;
    return (Place){doc->file, (uint32_t)line, (uint32_t)MAX((int64_t)column - by, 1)};
}

Str document_from(const Document *doc, size_t line, size_t column)
{
    if (line == 0 || line > doc->line_starts.count)
        return STR("");
    Str rest = str_skip(doc->text, doc->line_starts.items[line - 1]);
    for (uint32_t code; column > 1 && rest.len > 0; column--)
        rest = str_skip(rest, utf8_decode(rest, &code));
    return rest;
}

// Takes the mark that *rest starts with.
static const Variable *take_mark(const Document *doc, Str *rest)
{
    Str digits = *rest;
    const char *close = str_consume(&digits, STR(MARK_OPEN)) ? str_find(str_take(digits, 16), STR(MARK_CLOSE)) : NULL;
    uint64_t index;
    if (!close || !number_parse_uint(str_span(digits.ptr, close), &index) || index >= doc->variables.count)
        return NULL;
    *rest = str_span(close + strlen(MARK_CLOSE), str_end(*rest));
    return &doc->variables.items[index];
}

ConfigNode *document_scalar(Document *doc, Str text, bool is_string, Place place)
{
    ConfigNode *node = node_new(doc->arena, NODE_SCALAR, place);
    node->is_string = is_string && !str_consume(&text, STR(MARK_BARE));
    node->text_place.column += node->is_string;
    AUTO(buf_free) Buf expanded = {0};
    if (str_find(text, STR(MARK_OPEN))) {
        Buf written = {.arena = doc->arena};
        while (text.len > 0) {
            const Variable *variable = take_mark(doc, &text);
            if (variable && !variable->name) {
                buf_add(&expanded, variable->written);
                buf_add(&written, variable->written);
            } else if (variable && doc->is_verbatim) {
                buf_add(&expanded, variable->written);
                buf_format(&written, "$%.*s", STR_ARG(variable->written));
            } else if (variable) {
                variable_put(doc, variable, &expanded);
                buf_format(&written, "${%s}", variable->name);
            } else {
                buf_add_char(&expanded, text.ptr[0]);
                buf_add_char(&written, text.ptr[0]);
                text = str_skip(text, 1);
            }
        }
        text = buf_str(&expanded);
        node->written = buf_text(&written);
    }
    node->text = arena_text(doc->arena, text);
    node->text_len = text.len;
    if (!node->is_string && text.len == 0)
        node->kind = NODE_NULL;
    return node;
}

void document_add_member(Document *doc, ConfigNode *map, const ConfigNode *key, ConfigNode *value)
{
    if (!key->text || strlen(key->text) < key->text_len) {
        report_error(doc->report, key->place, "%s cannot be a key", node_describe(key).text);
        return;
    }
    value->key = key->text;
    value->key_place = key->place;
    node_add(doc->arena, map, value);
}

void document_check_keys(Document *doc, const ConfigNode *map)
{
    AUTO(map_free) Map seen = {0};
    VEC_EACH (member, map) {
        MapEntry *entry = map_claim(&seen, str_of((*member)->key));
        const ConfigNode *first = entry->value;
        if (first)
            report_error(doc->report, (*member)->key_place, "the key %s is given twice; the first is on line %u",
                         quoted(entry->key).text, first->key_place.line);
        else
            entry->value = *member;
    }
}

bool document_check_depth(Document *doc, size_t depth, Place place)
{
    return depth <= DOCUMENT_MAX_DEPTH ||
           refuse_at(doc->report, place, "nesting goes beyond the limit of %d levels", DOCUMENT_MAX_DEPTH);
}
