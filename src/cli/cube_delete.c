#include "cli/cube.h"

#include <stdio.h>

static bool drop(const Cube *cube, Arena *arena, Error *err)
{
    Str table = cube->sink->only_destination;
    AUTO(link_close) Link link;
    Failure failure;
    if (!cube_connect(cube, 0, &link, err))
        return false;
    AUTO(schema_release) Schema *schema = schema_fetch(link.client, destination_name(arena, table), &failure);
    if (!schema && failure.code == CODE_UNKNOWN_TABLE) {
        printf("There is no table %.*s.\n", STR_ARG(table));
        return true;
    }
    if (schema && !schema_column(schema, STR(CUBE_TIME)))
        return fail(err, ERR_FATAL, "%.*s has no column `" CUBE_TIME "`, so it is no cube, and was left alone",
                    STR_ARG(table));
    if (!schema || !client_execute(link.client, str_of(arena_format(arena, "DROP TABLE %.*s SYNC", STR_ARG(table))),
                                   (TextMap){0}, &failure))
        return fail(err, ERR_FATAL, "%s: %s", cube->sink->endpoint->shown, failure.error.text);
    printf("Dropped %.*s.\n", STR_ARG(table));
    return true;
}

static bool cube_delete_run(void *self, const Invocation *call, Error *err)
{
    if (!cube_check_noun(call, err))
        return false;
    ConfigInput input = cube_input(self, call);
    Graph *graph = command_load_graph(&input, err);
    if (!graph)
        return false;
    Cubes cubes;
    bool ok = cubes_find(self, graph, &cubes, err);
    VEC_EACH (cube, &cubes)
        ok = ok && drop(cube, call->arena, err);
    graph_free(graph);
    return ok;
}

const Command cube_delete_command = {
    .name = "cube delete",
    .help = "Drop the tables of a file's cubes.",
    .arguments = "[cube]",
    .max_arguments = 1,
    .takes_config = true,
    .size = sizeof(CubeFlags),
    .options = cube_flags,
    .run = cube_delete_run,
};
