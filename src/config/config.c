// Finds a config's files and reads them.
#include "config/config.h"

#include "base/file.h"
#include "base/map.h"
#include "config/document.h"
#include "config/globals.h"
#include "config/merge.h"
#include "config/secret.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES (16 * MIB)

typedef ConfigNode *ReadFormat(Document *doc);

typedef struct {
    const Dialect *dialect;
    ConfigNode *root; // of all its files
} Foreign;

typedef struct {
    const ConfigInput *input;
    Config *config;
    Arena *arena;
    Report *report;
    ConfigNode *root;
    Merger merger;
    VEC(Foreign) foreign;
    Map seen; // files, by device and inode
    VEC(const char *) paths;
} Loader;

// NULL if the extension is not a config's.
static ReadFormat *format_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    Str extension = str_of(dot ? dot + 1 : "");
    if (str_eq_nocase(extension, STR("yaml")) || str_eq_nocase(extension, STR("yml")))
        return yaml_read;
    return str_eq_nocase(extension, STR("json")) ? json_read : str_eq_nocase(extension, STR("toml")) ? toml_read : NULL;
}

static ConfigNode *read_document(Document doc, Str text, ReadFormat *read)
{
    ConfigNode *tree = document_open(&doc, text, read == toml_read) ? read(&doc) : NULL;
    arena_free(&doc.scratch);
    return tree;
}

ConfigNode *config_read_text(Arena *arena, const char *name, Str text, bool is_json, Report *report)
{
    Document doc = {arena, report, name, &(Expansions){0}, &(ConfigInput){.no_expansion = true}};
    return read_document(doc, text, is_json ? json_read : yaml_read);
}

static const Dialect *find_dialect(const Dialect *const *dialects, const ConfigNode *tree)
{
    if (!tree || tree->kind != NODE_MAP)
        return NULL;
    VEC_EACH (member, tree)
        if (is_section((*member)->key))
            return NULL;
    while (*dialects && !(*dialects)->recognises(tree))
        dialects++;
    return *dialects;
}

// What is a variable depends on whose file it is, so a first reading, whose errors do not count, finds that out.
static const Dialect *recognise(const Loader *loader, Str text, ReadFormat *read)
{
    if (!loader->input->dialects)
        return NULL;
    Arena arena = {0};
    Report report = {.text.arena = &arena};
    Document doc = {&arena, &report, "", &(Expansions){0}, loader->input};
    const Dialect *dialect = find_dialect(loader->input->dialects, read_document(doc, text, read));
    arena_free(&arena);
    return dialect;
}

static ConfigNode *set_aside(Loader *loader, const Dialect *dialect, const ConfigNode *tree);

// Gives a map, or NULL if the text is empty or bad.
static ConfigNode *parse(Loader *loader, const char *file, Str text, ReadFormat *read, bool may_be_foreign)
{
    const Dialect *dialect = may_be_foreign ? recognise(loader, text, read) : NULL;
    Document doc = {loader->arena,
                    loader->report,
                    file,
                    &loader->config->variables,
                    loader->input,
                    dialect ? dialect->variables : VARIABLES_NATIVE,
                    dialect ? dialect->verbatim_keys : NULL};
    ConfigNode *tree = read_document(doc, text, read);
    if (tree && tree->kind != NODE_MAP && tree->kind != NODE_NULL)
        report_error(loader->report, tree->place, "expected a map of options, such as `sources:`, at the top level");
    if (!tree || tree->kind != NODE_MAP)
        return NULL;
    return dialect ? set_aside(loader, dialect, tree) : tree;
}

static ConfigNode *read_file(Loader *loader, const char *path, ReadFormat *read, bool may_be_foreign)
{
    AUTO(buf_free) Buf text = {0};
    Error err;
    VEC_PUSH_IN(loader->arena, &loader->paths, path);
    if (file_read(path, MAX_FILE_BYTES, &text, &err))
        return parse(loader, path, buf_str(&text), read, may_be_foreign);
    report_error(loader->report, (Place){0}, "%s", err.text);
    return NULL;
}

static void add_tree(Loader *loader, const ConfigNode *tree)
{
    if (!tree)
        return;
    if (!loader->root->place.file)
        loader->root->place = tree->place;
    merger_add(&loader->merger, loader->root, tree, LEVEL_NATIVE_TOP);
}

static ConfigNode *foreign_root(Loader *loader, const Dialect *dialect, Place place)
{
    VEC_EACH (foreign, &loader->foreign)
        if (foreign->dialect == dialect)
            return foreign->root;
    ConfigNode *root = node_new(loader->arena, NODE_MAP, place);
    VEC_PUSH_IN(loader->arena, &loader->foreign, (Foreign){dialect, root});
    return root;
}

// Keeps another tool's part of a file until all files are read, and gives the part that is millrace's own.
static ConfigNode *set_aside(Loader *loader, const Dialect *dialect, const ConfigNode *tree)
{
    ConfigNode *ours = node_new(loader->arena, NODE_MAP, tree->place);
    ConfigNode *theirs = node_new(loader->arena, NODE_MAP, tree->place);
    VEC_EACH (member, tree) {
        bool is_ours = str_has_word(STR("data_dir timezone memory_bytes spool embedded"), str_of((*member)->key));
        node_add(loader->arena, is_ours ? ours : theirs, *member);
    }
    merger_add(&loader->merger, foreign_root(loader, dialect, tree->place), theirs, LEVEL_FOREIGN_TOP);
    return ours;
}

static void lower_foreign(Loader *loader)
{
    Lowering lowering = {loader->arena, loader->report, loader->input, &loader->config->variables};
    VEC_EACH (foreign, &loader->foreign)
        add_tree(loader, foreign->dialect->lower(&lowering, foreign->root));
}

static void add_file(Loader *loader, const char *path, ReadFormat *read)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        uint64_t identity[] = {status.st_dev, status.st_ino};
        MapEntry *seen = map_claim(&loader->seen, (Str){(const char *)identity, sizeof identity});
        if (seen->value)
            return;
        seen->value = loader;
        if (S_ISDIR(status.st_mode)) {
            report_error(loader->report, (Place){path}, "this is a folder; give it with --config-dir");
            return;
        }
    }
    read = read ? read : format_of(path);
    size_t errors = loader->report->errors;
    add_tree(loader, read_file(loader, path, read ? read : toml_read, true));
    if (!read && loader->report->errors > errors && access(path, R_OK) == 0)
        report_warning(loader->report, (Place){path},
                       "this was read as TOML, as its name does not end in .yaml or .json; see --config-yaml");
}

static int by_name(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

// The paths of a folder's config files, in order. Hidden ones are editors' and Kubernetes' own.
static TextList list_folder(Loader *loader, const char *folder, bool may_be_absent)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, by_name);
    if (count < 0) {
        if (!may_be_absent || (errno != ENOENT && errno != ENOTDIR))
            report_error(loader->report, (Place){0}, "opening the folder %s: %m", folder);
        return (TextList){0};
    }
    VEC_PUSH_IN(loader->arena, &loader->paths, folder);
    TextList files = {ARENA_ARRAY(loader->arena, const char *, (size_t)count)};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path =
            arena_format(loader->arena, "%s%s%s", folder, str_ends_with(str_of(folder), STR("/")) ? "" : "/", name);
        if (name[0] != '.' && format_of(name))
            files.items[files.count++] = path;
        free(entries[i]);
    }
    free(entries);
    return files;
}

// In `sinks/out.yaml` stand the options of the sink `out`.
static void add_section_folder(Loader *loader, const char *folder, const char *name)
{
    Arena *arena = loader->arena;
    TextList files = list_folder(loader, arena_format(arena, "%s/%s", folder, name), true);
    if (files.count == 0)
        return;
    Place start = {files.items[0], 1, 1};
    ConfigNode *tree = node_new(arena, NODE_MAP, start),
               *section = node_new(arena, is_section(name) ? NODE_MAP : NODE_LIST, start);
    VEC_EACH (path, &files) {
        ConfigNode *component = read_file(loader, *path, format_of(*path), false);
        if (!component)
            continue;
        component->key = arena_text(arena, str_span(strrchr(*path, '/') + 1, strrchr(*path, '.')));
        node_add(arena, section, component);
    }
    section->key = name;
    node_add(arena, tree, section);
    add_tree(loader, tree);
}

static void add_folder(Loader *loader, const char *folder, __attribute__((unused)) ReadFormat *read)
{
    TextList files = list_folder(loader, folder, false);
    VEC_EACH (path, &files)
        add_file(loader, *path, NULL);
    for (const char *const *section = section_names; *section; section++)
        add_section_folder(loader, folder, *section);
    add_section_folder(loader, folder, "tests");
}

typedef void AddPath(Loader *loader, const char *path, ReadFormat *read);

static void add_matches(Loader *loader, const char *pattern, ReadFormat *read, AddPath *add)
{
    glob_t found;
    if (!strpbrk(pattern, "*?[") || access(pattern, F_OK) == 0) {
        add(loader, pattern, read);
    } else if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            add(loader, arena_text(loader->arena, str_of(found.gl_pathv[i])), read);
        globfree(&found);
    } else {
        report_error(loader->report, (Place){0}, "nothing matches %s", pattern);
    }
}

static void add_patterns(Loader *loader, TextList lists, ReadFormat *read, AddPath *add)
{
    VEC_EACH (list, &lists) {
        Str rest = str_of(*list);
        char separator = access(*list, F_OK) == 0 ? '\0' : ','; // a real name is taken as it is
        for (Str pattern; str_next(&rest, separator, &pattern);)
            add_matches(loader, arena_text(loader->arena, pattern), read, add);
    }
}

bool config_is_given(const ConfigInput *input)
{
    return input->files.count || input->yaml_files.count || input->toml_files.count || input->json_files.count ||
           input->folders.count;
}

static void add_all(Loader *loader)
{
    const ConfigInput *input = loader->input;
    add_patterns(loader, input->files, NULL, add_file);
    add_patterns(loader, input->yaml_files, yaml_read, add_file);
    add_patterns(loader, input->toml_files, toml_read, add_file);
    add_patterns(loader, input->json_files, json_read, add_file);
    add_patterns(loader, input->folders, NULL, add_folder);
    if (config_is_given(input))
        return;
    if (input->text)
        add_tree(loader, parse(loader, "<config>", str_of(input->text), yaml_read, true));
    else
        report_error(loader->report, (Place){0}, "no config was given; name one with --config FILE");
}

Config *config_load(const ConfigInput *input, Report *report)
{
    size_t errors = report->errors;
    Config *config = NEW(Config);
    config->allow_empty = input->allow_empty;
    report->hidden = &config->variables;

    Loader loader = {input,
                     config,
                     &config->arena,
                     report,
                     node_new(&config->arena, NODE_MAP, (Place){0}),
                     {&config->arena, report}};
    add_all(&loader);
    map_free(&loader.seen);
    if (report->errors == errors && !input->stand_in)
        secrets_resolve(config, loader.root, report);
    if (report->errors == errors)
        lower_foreign(&loader);
    map_free(&loader.merger.copies);
    config->paths = (TextList){loader.paths.items, loader.paths.count};
    if (!loader.root->place.file && config->paths.count > 0)
        loader.root->place.file = config->paths.items[0];
    if (report->errors == errors) {
        sections_check_ids(loader.root, report);
        config_read_root(config, loader.root, input->data_dir, report);
    }

    report->hidden = NULL;
    if (report->errors == errors)
        return config;
    config_free(config);
    return NULL;
}

void config_free(Config *config)
{
    if (config)
        arena_free(&config->arena);
    free(config);
}
