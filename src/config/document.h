// document.h: one config file on its way to a tree. Private to this folder.
//
// Pasting a variable's value into the text would let it close a quote and add a sink, and parsing first would fail on
// `port = ${PORT}`. So each variable gives way to a mark, the format's parser runs, and the values go into the scalars
// that it found. A default is the author's own text, and is pasted.
#pragma once

#include "config/config.h"

enum { DOCUMENT_MAX_DEPTH = 64 };

// Noncharacters, which Unicode sets aside for such use. A mark is MARK_OPEN, a variable's index, and MARK_CLOSE.
#define MARK_OPEN "\xef\xb7\x90"
#define MARK_CLOSE "\xef\xb7\x91"
#define MARK_BARE "\xef\xb7\x92" // starts a string that the file did not quote

typedef struct {
    const char *name;    // NULL for a secret
    Str written;         // "${name:?message}"
    const char *value;   // NULL if it has none
    const char *problem; // why not
    Place place;
} Variable;

// From this column of the marked text on, the line is `by` characters longer than in the file.
typedef struct {
    uint32_t line, column;
    int32_t by;
} Shift;

typedef struct {
    Arena *arena; // for the tree
    Report *report;
    const char *file;
    Expansions *expansions; // gains each variable that is used
    const ConfigInput *input;
    VariableSyntax syntax;
    const char *verbatim_keys;
    bool is_verbatim; // the scalar being read is the value of one of them

    Arena scratch;
    Str text; // marked, valid UTF-8, with LF line ends
    VEC(size_t) line_starts;
    VEC(Variable) variables;
    VEC(Shift) shifts;
} Document;

// Takes a file's bytes. With `quote_marks`, a word that holds a mark outside TOML's strings is put in quotes.
bool document_open(Document *doc, Str bytes, bool quote_marks);

// Lines and columns here are those of the marked text.
Place document_place(const Document *doc, size_t line, size_t column);
Str document_from(const Document *doc, size_t line, size_t column);

// Both put the variables' values in.
ConfigNode *document_scalar(Document *doc, Str text, bool is_string, Place place);
void document_add_member(Document *doc, ConfigNode *map, const ConfigNode *key, ConfigNode *value);

void document_check_keys(Document *doc, const ConfigNode *map);      // reports repeated ones
bool document_check_depth(Document *doc, size_t depth, Place place); // reports too much

// Reads the variable that `text` starts with, and gives false if its "$" is only a character. Either `*pasted` is set,
// to the text that stands for it, or else it needs a mark.
bool variable_read(Document *doc, Str text, Variable *variable, Str *pasted);
void variable_put(Document *doc, const Variable *variable, Buf *text); // appends its value, or reports that it has none

// Each gives NULL after reporting a syntax error.
ConfigNode *yaml_read(Document *doc);
ConfigNode *toml_read(Document *doc);
ConfigNode *json_read(Document *doc);

// Follows TOML's text far enough to know a string or a comment from the rest. Start with a zeroed one.
typedef struct {
    Str closer; // of the string or comment that the text is in; empty outside them
} TomlScanner;
size_t toml_scan(TomlScanner *scanner, Str rest); // returns how many bytes it passed; at least one

const char *host_name(Arena *arena);
