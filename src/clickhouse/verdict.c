#include "clickhouse/verdict.h"

enum { BAD_ARGUMENTS = 36, MEMORY_LIMIT_EXCEEDED = 241, TOO_MANY_PARTS = 252 };

// Raised while the statement is checked, or while its blocks are read. An insert is one part for each partition, and
// none is written before the last block has been read.
static const int refusals[] = {
    8,   // THERE_IS_NO_COLUMN
    10,  // NOT_FOUND_COLUMN_IN_BLOCK
    16,  // NO_SUCH_COLUMN_IN_TABLE
    44,  // ILLEGAL_COLUMN
    53,  // TYPE_MISMATCH
    60,  // UNKNOWN_TABLE
    62,  // SYNTAX_ERROR
    81,  // UNKNOWN_DATABASE
    115, // UNKNOWN_SETTING
    164, // READONLY
    192, // UNKNOWN_USER
    193, // WRONG_PASSWORD
    194, // REQUIRED_PASSWORD
    201, // QUOTA_EXCEEDED
    202, // TOO_MANY_SIMULTANEOUS_QUERIES
    452, // SETTING_CONSTRAINT_VIOLATION
    497, // ACCESS_DENIED
    516, // AUTHENTICATION_FAILED
    774, // TABLE_IS_PERMANENTLY_READ_ONLY
};

// Raised for one value by a constraint, by a column's or a key's expression, or by the reader of JSON columns.
static const int row_errors[] = {
    6,   // CANNOT_PARSE_TEXT
    26,  // CANNOT_PARSE_QUOTED_STRING
    27,  // CANNOT_PARSE_INPUT_ASSERTION_FAILED
    32,  // ATTEMPT_TO_READ_AFTER_EOF, which toInt32('') gives
    38,  // CANNOT_PARSE_DATE
    41,  // CANNOT_PARSE_DATETIME
    69,  // ARGUMENT_OUT_OF_BOUND
    70,  // CANNOT_CONVERT_TYPE
    72,  // CANNOT_PARSE_NUMBER
    117, // INCORRECT_DATA
    131, // TOO_LARGE_STRING_SIZE
    153, // ILLEGAL_DIVISION
    190, // SIZES_OF_ARRAYS_DONT_MATCH
    321, // VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
    349, // CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN
    376, // CANNOT_PARSE_UUID
    395, // FUNCTION_THROW_IF_VALUE_IS_NON_ZERO
    407, // DECIMAL_OVERFLOW
    441, // CANNOT_PARSE_DOMAIN_VALUE_FROM_STRING
    467, // CANNOT_PARSE_BOOL
    469, // VIOLATED_CONSTRAINT
    675, // CANNOT_PARSE_IPV4
    676, // CANNOT_PARSE_IPV6
    691, // UNKNOWN_ELEMENT_OF_ENUM
};

static bool is_among(int code, const int *codes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (codes[i] == code)
            return true;
    return false;
}

Verdict verdict_of(const Failure *failure)
{
    const char *text = failure->error.text;
    if (failure->reach == REACH_NONE)
        return VERDICT_OUTAGE;
    // A view can raise any code, and does so after the table has taken the rows.
    if (failure->reach == REACH_UNKNOWN || failure->in_view)
        return VERDICT_UNCONFIRMED;
    if (failure->code == TOO_MANY_PARTS)
        return strstr(text, "Too many partitions") ? VERDICT_TOO_SPREAD : VERDICT_OUTAGE;
    if (failure->code == MEMORY_LIMIT_EXCEEDED)
        return VERDICT_SHORT_MEMORY;
    if (is_among(failure->code, row_errors, COUNT(row_errors)) ||
        (failure->code == BAD_ARGUMENTS && strstr(text, "while executing")))
        return VERDICT_BAD_ROW;
    return is_among(failure->code, refusals, COUNT(refusals)) ? VERDICT_OUTAGE : VERDICT_UNCONFIRMED;
}
