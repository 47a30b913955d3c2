#include "config/print.h"

#include "base/number.h"

#include <yaml.h>

typedef struct {
    yaml_emitter_t emitter;
    yaml_event_t event;
    const Expansions *stand_ins;
} Printer;

static int write_bytes(void *out, unsigned char *bytes, size_t count)
{
    buf_add_bytes(out, bytes, count);
    return 1;
}

static void emit(Printer *printer) { yaml_emitter_emit(&printer->emitter, &printer->event); }

// Whether there was a variable.
static bool restore_variables(const Printer *printer, Str text, Buf *out)
{
    bool found = false;
    while (text.len > 0) {
        const char *variable = NULL;
        VEC_EACH (stand_in, printer->stand_ins)
            if (!variable && str_consume(&text, str_of(stand_in->value)))
                variable = stand_in->name;
        found |= variable != NULL;
        buf_add(out, variable ? str_of(variable) : text.ptr[0] == '$' ? STR("$$") : str_take(text, 1));
        text = str_skip(text, !variable);
    }
    return found;
}

static bool looks_like_literal(Str text)
{
    double number;
    return text.len == 0 || is_digit(text.ptr[0]) || number_parse_float(text, &number) ||
           str_has_word(STR("~ null Null NULL true True TRUE false False FALSE <<"), text);
}

static void print_scalar(Printer *printer, const ConfigNode *scalar)
{
    AUTO(buf_free) Buf text = {0};
    if (!restore_variables(printer, node_str(scalar), &text) && scalar->written) {
        text.len = 0;
        buf_add_text(&text, scalar->written);
    }
    bool may_be_plain = !scalar->is_string || !(looks_like_literal(buf_str(&text)) || buf_text(&text)[0] == '$');
    yaml_scalar_style_t style = strchr(buf_text(&text), '\n') ? YAML_LITERAL_SCALAR_STYLE
                                : may_be_plain                ? YAML_PLAIN_SCALAR_STYLE
                                                              : YAML_SINGLE_QUOTED_SCALAR_STYLE;
    yaml_scalar_event_initialize(&printer->event, NULL, NULL, (yaml_char_t *)buf_text(&text), (int)text.len, 1, 1,
                                 style);
    emit(printer);
}

static void print_word(Printer *printer, const char *word)
{
    print_scalar(printer, &(ConfigNode){.text = word, .text_len = strlen(word), .is_string = strcmp(word, "<<") == 0});
}

static void print_node(Printer *printer, const ConfigNode *node);

static void print_list(Printer *printer, const ConfigNode *list)
{
    bool is_short = list->count <= 8;
    VEC_EACH (item, list)
        is_short &= (*item)->kind == NODE_SCALAR && (*item)->text_len <= 24;
    yaml_sequence_start_event_initialize(&printer->event, NULL, NULL, 1,
                                         is_short ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
    emit(printer);
    VEC_EACH (item, list)
        print_node(printer, *item);
    yaml_sequence_end_event_initialize(&printer->event);
    emit(printer);
}

static void print_map(Printer *printer, const ConfigNode *map)
{
    yaml_mapping_start_event_initialize(&printer->event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    emit(printer);
    VEC_EACH (member, map) {
        print_word(printer, (*member)->key);
        print_node(printer, *member);
    }
    yaml_mapping_end_event_initialize(&printer->event);
    emit(printer);
}

static void print_node(Printer *printer, const ConfigNode *node)
{
    switch (node->kind) {
    case NODE_NULL: print_word(printer, "null"); break;
    case NODE_SCALAR: print_scalar(printer, node); break;
    case NODE_LIST: print_list(printer, node); break;
    case NODE_MAP: print_map(printer, node); break;
    }
}

void node_print_yaml(Buf *out, const ConfigNode *root, const Expansions *stand_ins)
{
    Printer printer = {.stand_ins = stand_ins};
    yaml_emitter_initialize(&printer.emitter);
    yaml_emitter_set_output(&printer.emitter, write_bytes, out);
    yaml_emitter_set_unicode(&printer.emitter, 1);
    yaml_emitter_set_width(&printer.emitter, -1);
    yaml_stream_start_event_initialize(&printer.event, YAML_UTF8_ENCODING);
    emit(&printer);
    yaml_document_start_event_initialize(&printer.event, NULL, NULL, NULL, 1);
    emit(&printer);
    print_node(&printer, root);
    yaml_document_end_event_initialize(&printer.event, 1);
    emit(&printer);
    yaml_emitter_flush(&printer.emitter);
    yaml_emitter_delete(&printer.emitter);
}
