#include "transforms/steps/layout.h"

#include "base/go_layout.h"
#include "codec/scan.h"

// For runs of one to four letters; longer ones are as four.
static const char *const java_letters[][5] = {
    {"yYu", "%Y", "%y", "%Y", "%Y"}, {"ML", "%-m", "%m", "%b", "%B"},        {"d", "%-d", "%d", "%a", "%A"},
    {"D", "%-d", "%d", "%j", "%j"},  {"E", "%a", "%a", "%a", "%A"},          {"H", "%-H", "%H", "%H", "%H"},
    {"h", "%-I", "%I", "%I", "%I"},  {"m", "%-M", "%M", "%M", "%M"},         {"s", "%-S", "%S", "%S", "%S"},
    {"aA", "%p", "%p", "%p", "%p"},  {"X", "Z%:::z", "Z%z", "Z%:z", "Z%:z"}, {"x", "%:::z", "%z", "%:z", "%:z"},
    {"Z", "%z", "%z", "%z", "%:z"},  {"z", "%Z", "%Z", "%Z", "%Z"},          {"T", "T", "T", "T", "T"},
};

typedef struct {
    Buf out;
    LayoutUse use;
    Layout *layout;
} Writer;

static void add_specifier(Writer *w, const char *specifier)
{
    char letter = specifier[strlen(specifier) - 1];
    Layout *layout = w->layout;
    layout->has_year |= strchr("Yy", letter) != NULL;
    layout->has_day |= strchr("dej", letter) != NULL;
    layout->has_hour |= strchr("HI", letter) != NULL;
    layout->has_minute |= letter == 'M';
    layout->has_zone_name |= letter == 'Z';
    if (w->use.is_for_printing)
        specifier = specifier[0] != 'Z' ? specifier : w->use.is_utc ? "Z" : specifier + 1;
    else if (letter == 'z' || letter == 'Z')
        specifier = letter == 'z' ? "%#z" : w->use.zone_name;
    buf_add_text(&w->out, specifier);
    if (letter == 'S' && !w->use.is_for_printing)
        buf_add_text(&w->out, "%.f"); // whether the pattern has a fraction or not
}

// `mark` is the dot or comma before it, or zero.
static bool add_fraction(Writer *w, char mark, size_t digits, bool is_optional, Error *err)
{
    if (mark == '.' && !w->use.is_for_printing)
        return true;
    if (mark == '.' && is_optional)
        buf_add_text(&w->out, "%.f");
    else if (digits % 3 == 0 && digits <= 9)
        buf_format(&w->out, "%.*s%%%zuf", mark != 0, &mark, digits);
    else
        return fail(err, ERR_CONFIG, "a fraction of a second must have 3, 6 or 9 digits here");
    return true;
}

static size_t take_run(Str *rest, char c)
{
    size_t count = 0;
    while (scan_char(rest, c))
        count++;
    return count;
}

static bool add_go_word(Writer *w, Str *rest, Error *err)
{
    Str ahead = str_skip(*rest, 1);
    char mark = rest->ptr[0];
    bool is_optional = next_is(ahead, '9');
    size_t digits = mark == '.' || mark == ',' ? take_run(&ahead, is_optional ? '9' : '0') : 0;
    if (digits > 0 && !(ahead.len > 0 && is_digit(ahead.ptr[0]))) {
        *rest = ahead;
        return add_fraction(w, mark, digits, is_optional, err);
    }
    const char *specifier = go_layout_take(rest);
    if (specifier)
        add_specifier(w, specifier);
    else
        buf_add(&w->out, scan_bytes(rest, 1));
    return true;
}

static bool add_java_word(Writer *w, Str *rest, Error *err)
{
    char letter = rest->ptr[0];
    Str text;
    if (letter == 'S' || ((letter == '.' || letter == ',') && next_is(str_skip(*rest, 1), 'S'))) {
        scan_bytes(rest, letter != 'S');
        return add_fraction(w, (char)(letter == 'S' ? 0 : letter), take_run(rest, 'S'), false, err);
    }
    if (scan_char(rest, '\'')) {
        if (!scan_through(rest, '\'', &text))
            return fail(err, ERR_CONFIG, "a quote is not closed");
        buf_add(&w->out, text.len ? text : STR("'"));
        return true;
    }
    if (!is_letter(letter)) {
        buf_add(&w->out, scan_bytes(rest, 1));
        return true;
    }
    size_t count = take_run(rest, letter);
    for (size_t i = 0; i < COUNT(java_letters); i++)
        if (strchr(java_letters[i][0], letter)) {
            add_specifier(w, java_letters[i][MIN(count, 4)]);
            return true;
        }
    return fail(err, ERR_CONFIG, "the letter %c is not supported; put plain letters in single quotes", letter);
}

static bool is_go(Str pattern)
{
    bool in_quotes = false;
    for (size_t i = 0; i < pattern.len; i++) {
        in_quotes ^= pattern.ptr[i] == '\'';
        if (!in_quotes && is_digit(pattern.ptr[i]))
            return true;
    }
    return str_starts_with(pattern, STR("Jan")) || str_starts_with(pattern, STR("Mon"));
}

bool layout_translate(Arena *arena, Str pattern, LayoutUse use, Layout *layout, Error *err)
{
    bool is_ready = scan_find(pattern, '%');
    *layout = (Layout){arena_text(arena, pattern), false, is_ready, is_ready, is_ready};
    if (is_ready)
        return true;
    Writer w = {{.arena = arena}, use, layout};
    bool (*add_word)(Writer *, Str *, Error *) = is_go(pattern) ? add_go_word : add_java_word;
    for (Str rest = pattern; rest.len > 0;)
        if (!add_word(&w, &rest, err))
            return fail_in(err, "%s", quoted(pattern).text);
    layout->text = buf_text(&w.out);
    return true;
}
