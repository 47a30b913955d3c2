#include "codec/xml.h"

#include "codec/quota.h"
#include "codec/scan.h"
#include "event/object.h"

#include <expat.h>
#include <math.h>

// An element that is still open. Its fields are the builder's from `first_field` on.
typedef struct {
    size_t first_field, children;
    bool has_attributes, has_text;
} Element;

typedef struct {
    Arena *arena, *scratch;
    const XmlOptions *options;
    XML_Parser parser;
    FieldList fields;
    Buf text;
    bool is_in_text;
    Element *open; // VALUE_MAX_DEPTH of them, of which only those up to `depth` are set
    size_t depth;
    Quota quota;
    const char *refusal;
} Builder;

enum { NAMESPACE_END = '\n' };

// Expat makes dozens of allocations for the smallest document, and its hooks take no context.
static _Thread_local Arena *expat_arena;

static void *expat_resize(void *memory, size_t bytes)
{
    size_t *old = memory ? (size_t *)memory - 1 : NULL;
    size_t *sized = arena_grow(expat_arena, old, old ? sizeof *old + *old : 0, sizeof *old + bytes);
    *sized = bytes;
    return sized + 1;
}

static void *expat_alloc(size_t bytes) { return expat_resize(NULL, bytes); }
static void expat_free(void *memory) { (void)memory; }

static void refuse(Builder *b, const char *why)
{
    b->refusal = why;
    XML_StopParser(b->parser, XML_FALSE);
}

static Value value_of_text(Builder *b, Str text)
{
    const XmlOptions *options = b->options;
    int64_t integer;
    double real;
    if (options->reads_null && (text.len == 0 || str_is(text, "null")))
        return value_null();
    if (options->reads_booleans && (str_is(text, "true") || str_is(text, "false")))
        return value_bool(text.ptr[0] == 't');
    bool may_be_number = options->reads_numbers && text.len > 0 && (text.ptr[0] <= '9' || (text.ptr[0] | 0x20) == 'i');
    if (may_be_number && number_parse_int(text, &integer))
        return value_int(integer);
    if (may_be_number && number_parse_float(text, &real) && !isnan(real))
        return value_float(real);
    return value_string(arena_copy(b->arena, text));
}

static void end_text(Builder *b)
{
    if (!b->is_in_text)
        return;
    fields_add(b->scratch, &b->fields, b->options->text_key, value_of_text(b, buf_str(&b->text)));
    b->open[b->depth].children++;
    b->open[b->depth].has_text = true;
    b->is_in_text = false;
    b->text.len = 0;
}

static void count_child(Builder *b)
{
    end_text(b);
    b->open[b->depth].children++;
    // The fields grow by doubling, in the scratch.
    if (!quota_allows(&b->quota, b->fields.count * 2 * sizeof(Field)))
        refuse(b, QUOTA_PROBLEM);
}

static Str key_of_name(Builder *b, Str prefix, const char *name)
{
    const char *namespace_end = strrchr(name, NAMESPACE_END);
    Str local = str_of(namespace_end ? namespace_end + 1 : name);
    char *key = arena_alloc(b->arena, prefix.len + local.len);
    mem_copy(key, prefix.ptr, prefix.len);
    mem_copy(key + prefix.len, local.ptr, local.len);
    return (Str){key, prefix.len + local.len};
}

static Value take_object(Builder *b, size_t first_field)
{
    return value_object(object_gathering(b->arena, b->fields.items + first_field, b->fields.count - first_field));
}

static void on_start(void *builder, const char *name, const char **attributes)
{
    Builder *b = builder;
    count_child(b);
    if (b->refusal)
        return;
    if (b->depth + 1 == VALUE_MAX_DEPTH) {
        refuse(b, "elements are nested too deep");
        return;
    }
    fields_add(b->scratch, &b->fields, key_of_name(b, STR(""), name), value_null());
    b->open[++b->depth] = (Element){.first_field = b->fields.count, .has_attributes = attributes[0] != NULL};
    for (; b->options->keeps_attributes && attributes[0]; attributes += 2)
        fields_add(b->scratch, &b->fields, key_of_name(b, b->options->attribute_prefix, attributes[0]),
                   value_string(arena_copy(b->arena, str_of(attributes[1]))));
}

static void on_end(void *builder, const char *name)
{
    (void)name;
    Builder *b = builder;
    if (b->refusal)
        return;
    end_text(b);
    Element element = b->open[b->depth--];
    bool needs_object = element.has_attributes ? b->options->keeps_attributes : b->options->always_uses_text_key;
    bool is_only_text = !needs_object && element.children == 1 && element.has_text;
    Field *own = &b->fields.items[element.first_field - 1];
    own->value = is_only_text ? own[1].value : take_object(b, element.first_field);
    b->fields.count = element.first_field;
}

static void on_text(void *builder, const char *text, int len)
{
    Builder *b = builder;
    b->is_in_text = true;
    buf_add_bytes(&b->text, text, (size_t)len);
}

static void on_cdata(void *builder) { on_text(builder, "", 0); }

static void on_comment(void *builder, const char *text)
{
    (void)text;
    count_child(builder);
}

static void on_instruction(void *builder, const char *target, const char *text)
{
    (void)target;
    on_comment(builder, text);
}

static void on_doctype(void *builder, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    refuse(builder, "a DOCTYPE is not accepted");
}

static Str without_space_between_tags(Arena *arena, Str text)
{
    Buf out = {.arena = arena};
    buf_reserve(&out, text.len);
    for (Str piece; scan_through(&text, '>', &piece);) {
        buf_add_bytes(&out, piece.ptr, piece.len + 1);
        Str ahead = text;
        if (scan_while(&ahead, is_white).len && next_is(ahead, '<'))
            text = ahead;
    }
    buf_add(&out, text);
    return buf_str(&out);
}

static XML_Parser parser_for(Builder *b)
{
    static const XML_Memory_Handling_Suite memory = {expat_alloc, expat_resize, expat_free};
    expat_arena = b->scratch;
    XML_Parser parser = XML_ParserCreate_MM("UTF-8", &memory, (const char[]){NAMESPACE_END, '\0'});
    // Left alone, expat asks the kernel for a new salt for every document.
    static _Thread_local unsigned long salt;
    if (salt == 0)
        arc4random_buf(&salt, sizeof salt);
    XML_SetHashSalt(parser, salt);
    XML_SetUserData(parser, b);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetStartCdataSectionHandler(parser, on_cdata);
    XML_SetCommentHandler(parser, on_comment);
    XML_SetProcessingInstructionHandler(parser, on_instruction);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    return parser;
}

bool xml_parse(Arena *arena, Str text, const XmlOptions *options, Value *object, Error *err)
{
    AUTO(arena_free) Arena scratch = {0};
    arena_add_chunk(&scratch, 16 * KIB);
    Element open[VALUE_MAX_DEPTH];
    open[0] = (Element){0};
    Builder b = {.arena = arena,
                 .open = open,
                 .scratch = &scratch,
                 .options = options,
                 .text = {.arena = &scratch},
                 .quota = quota_start(arena)};
    b.parser = parser_for(&b);
    if (options->trims)
        text = without_space_between_tags(&scratch, text);
    if (XML_Parse(b.parser, text.ptr, (int)text.len, XML_TRUE) != XML_STATUS_OK) {
        Str place = str_skip(text, (size_t)MAX(XML_GetCurrentByteIndex(b.parser), 0));
        return fail(err, ERR_DATA, "bad XML at %s: %s", place.len ? quoted(place).text : "the end",
                    b.refusal ? b.refusal : XML_ErrorString(XML_GetErrorCode(b.parser)));
    }
    *object = take_object(&b, 0);
    if (value_is_deeper(*object, VALUE_MAX_DEPTH)) // repeated elements add levels
        return fail(err, ERR_DATA, "bad XML: elements are nested too deep");
    return true;
}
