#include "cli/doctor/doctor.h"

enum { MAX_GIST_BYTES = 300 };

Str failure_gist(Str message)
{
    static const char *const endings[] = {"\n", " (version ", " (in query", ", Stack trace", " Maybe you meant"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        const char *end = str_find(message, str_of(endings[i]));
        message = end ? str_span(message.ptr, end) : message;
    }
    const char *start = str_find(message, STR("DB::Exception: "));
    message = start ? str_span(start + strlen("DB::Exception: "), str_end(message)) : message;
    return str_trim(str_take(message, MAX_GIST_BYTES));
}

// Whether the config may write to the first table that the message names.
static bool names_own_table(const Doctor *doctor, Str message)
{
    TableName named;
    for (Str word, rest = failure_gist(message); str_next_word(&rest, &word);) {
        if (!table_name_parse(doctor->arena, &word, &named))
            continue;
        VEC_EACH (own, &doctor->tables)
            if ((own->database.len == 0 || str_eq(own->database, named.database)) &&
                (own->table.len == 0 || str_eq(own->table, named.table)))
                return true;
        return false;
    }
    return false;
}

const char *failure_remedy(const Doctor *doctor, int64_t code, Str message)
{
    switch (code) {
    case CODE_UNKNOWN_TABLE:
        if (str_find(message, STR("table expression identifier"))) // of a SELECT
            return NULL;
        return names_own_table(doctor, message)
                   ? "create the table, as `millrace schema` prints it"
                   : "this config writes to no such table, so another client does; stop it, or create its table";
    case CODE_UNKNOWN_DATABASE: return "create the database, or stop the client that asks for it";
    case 6:   // CANNOT_PARSE_TEXT
    case 26:  // CANNOT_PARSE_QUOTED_STRING
    case 27:  // CANNOT_PARSE_INPUT_ASSERTION_FAILED
    case 38:  // CANNOT_PARSE_DATE
    case 41:  // CANNOT_PARSE_DATETIME
    case 72:  // CANNOT_PARSE_NUMBER
    case 130: // CANNOT_READ_ARRAY_FROM_TEXT
        return "millrace sends no text to be parsed, so this is from a view or another client; correct or stop that";
    case 16: // NO_SUCH_COLUMN_IN_TABLE
    case 53: // TYPE_MISMATCH
    case CODE_INCORRECT_DATA:
        return "a writer and its table disagree; `millrace validate` says whether that is this config";
    case 469: return "a row broke a constraint of the table; `millrace rejects list` has it if it was millrace's";
    case CODE_REQUIRED_PASSWORD:
    case CODE_AUTHENTICATION_FAILED:
        return "some client has a wrong login; if no sink of this config is reported too, look for an old collector";
    case 164: // READONLY
    case 497: // ACCESS_DENIED
        return str_find(message, STR("INSERT")) || code == 164 ? "grant what it names, or stop that writer" : NULL;
    case 241: return "give the server more memory, or send smaller batches";
    case 242: return "the replica has lost its Keeper; see system.replicas";
    case 243: return "free some of the server's disk";
    case 252: return "send fewer and larger inserts, or choose a coarser PARTITION BY";
    default: return NULL;
    }
}
