#include "config_fixture.h"

#include "base/file.h"

#include <stdio.h>

static Loaded last;

__attribute__((destructor)) static void release_last(void)
{
    if (last.graph)
        graph_free(last.graph);
    else
        config_free(last.config);
    last = (Loaded){0};
}

const char *write_config(const char *folder, const char *name, const char *text)
{
    const char *path = arena_format(scratch, "%s/%s", folder, name);
    Error err;
    assert_true(folder_create(arena_text(scratch, str_span(path, strrchr(path, '/'))), &err));
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return path;
}

static const char *take_report(Report *report, const char *folder)
{
    Buf text = {.arena = scratch};
    Str rest = buf_str(&report->text), prefix = str_of(arena_format(scratch, "%s/", folder));
    for (const char *found; (found = str_find(rest, prefix)); rest = str_span(found + prefix.len, str_end(rest)))
        buf_add(&text, str_span(rest.ptr, found));
    buf_add(&text, rest);
    buf_free(&report->text);
    return buf_text(&text);
}

Loaded load_input(const char *folder, ConfigInput input)
{
    release_last();
    Report report = {0};
    last.config = config_load(&input, &report);
    assert_true(!last.config == (report.errors > 0));
    last.report = take_report(&report, folder);
    return last;
}

Loaded load_config(const char *name, const char *text)
{
    const char *folder = test_folder(), *path = write_config(folder, name, text);
    return load_input(folder, (ConfigInput){.files = {&path, 1}});
}

Loaded load_graph(const char *yaml, const ComponentType *const *types)
{
    assert_string_equal(load_input("none", (ConfigInput){.text = yaml}).report, "");
    Report report = {0};
    last.graph = graph_build(last.config, types, &report);
    last.config = NULL;
    assert_true(!last.graph == (report.errors > 0));
    last.report = take_report(&report, "none");
    return last;
}

const char *show_node(const ConfigNode *node)
{
    if (node->kind == NODE_NULL)
        return "~";
    if (node->kind == NODE_SCALAR)
        return node->is_string ? to_json(value_string(node_str(node))) : node->text;
    bool is_map = node->kind == NODE_MAP;
    Buf out = {.arena = scratch};
    VEC_EACH (item, node)
        buf_format(&out, "%s%s%s%s", item == node->items ? "" : ",", is_map ? (*item)->key : "", is_map ? ":" : "",
                   show_node(*item));
    return arena_format(scratch, is_map ? "{%s}" : "[%s]", buf_text(&out));
}
