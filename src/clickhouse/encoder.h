// encoder.h: row objects to Native blocks, for one table. One thread uses an encoder at a time.
//
// A Native block cannot say "the default" for one row, and over TCP the server puts a zero in a listed column that the
// block lacks. So defaults that are plain literals are filled in here, and rows are grouped by which of the other
// defaults they need: each group is a block, to be inserted under its own column list.
#pragma once

#include "clickhouse/block.h"
#include "clickhouse/table.h"

typedef struct ChEncoder ChEncoder;

ChEncoder *ch_encoder_new(const ChTable *table);
void ch_encoder_free(ChEncoder *encoder);

typedef struct {
    // Lacking a column that has no default is a fault, where it would otherwise give a zero.
    bool strict;
    // What becomes of a field that has no column. CH_UNKNOWN_IGNORE is for rows that only offer their fields.
    enum { CH_UNKNOWN_COUNT, CH_UNKNOWN_REFUSE, CH_UNKNOWN_IGNORE } unknown;
} ChRules;

// Why a row was refused. It borrows from the row, and from the encoder until its next call.
typedef struct {
    Str column;  // or the field without one; empty if the row as a whole is at fault
    Value value; // the innermost one that does not fit; null if one is lacking
    Error error; // all of it in words: column "port": 70000 is out of range for UInt16
} ChFault;

// Appends a copy of the whole row, or else nothing.
bool ch_encoder_add(ChEncoder *encoder, Value row, ChRules rules, ChFault *fault);

// About how large its blocks would be now.
size_t ch_encoder_bytes(const ChEncoder *encoder);

typedef struct {
    size_t rows;
    const ChHeading *columns; // in the table's order
    size_t column_count;
    Str bytes; // a bare Native block
} ChGroup;

// Gives the next group, which lasts until the next call. Once it has returned false, the encoder is empty and takes
// rows again: for (ChGroup group; ch_encoder_finish(encoder, &group);)
bool ch_encoder_finish(ChEncoder *encoder, ChGroup *group);

// Fields that had no column, in the rows added since the last call. An encoder gives each name once, and
// CH_MAX_UNKNOWN_NAMES in all; they last as long as it does.
typedef struct {
    uint64_t fields;
    const Str *new_names;
    size_t new_name_count;
} ChUnknown;

enum { CH_MAX_UNKNOWN_NAMES = 64 };

ChUnknown ch_encoder_take_unknown(ChEncoder *encoder);
