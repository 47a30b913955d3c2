// The whisper source: a tree of Graphite's files.
#include "series/whisper.h"

#include "base/file.h"
#include "base/map.h"
#include "base/utf8.h"
#include "series/names.h"
#include "sources/series/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

typedef struct {
    ReaderOptions reading;
    const char *path, *tagged_names, *now_text;
    int64_t now;
} WhisperSource;

enum { HASH_DIGITS = 64 };

typedef struct Ancestor {
    const struct Ancestor *parent;
    struct stat facts;
} Ancestor;

typedef struct {
    const WhisperSource *self;
    Reader reader;
    Buf names_text;
    Map names; // from a hash to where its name starts in that text
    Arena arena;

    Buf path; // of the entry being visited
    size_t root_len;
    bool is_counting;
    uint64_t files, visited;
} Walk;

static Str relative_path(const Walk *walk) { return str_skip(buf_str(&walk->path), walk->root_len + 1); }

static Str replace_all(Arena *arena, Str text, Str old, char with)
{
    Buf out = {.arena = arena};
    for (const char *at; (at = str_find(text, old)); text = str_span(at + old.len, str_end(text))) {
        buf_add(&out, str_span(text.ptr, at));
        buf_add_char(&out, with);
    }
    buf_add(&out, text);
    return buf_str(&out);
}

// Its bytewise order is the order of the walk.
static Str key_of_entry(Walk *walk) { return replace_all(&walk->arena, relative_path(walk), STR("/"), '\0'); }

// A tagged series lies under _tagged/abc/def/, where those six digits start the hash of its name. The root may be one
// of those folders. Empty for any other file.
static Str tagged_leaf(Str path)
{
    for (Str part; str_next(&path, '/', &part);)
        if (str_is(part, "_tagged") && path.len > 8 && path.ptr[3] == '/' && path.ptr[7] == '/' &&
            (path.len == 8 + HASH_DIGITS || str_find(path, STR(";"))))
            return str_skip(path, 8);
    return STR("");
}

static bool name_file(Walk *walk, Value *metric, Error *err)
{
    Str path = relative_path(walk);
    path.len -= STR(".wsp").len;
    Str leaf = tagged_leaf(str_span(walk->path.ptr, str_end(path)));
    if (leaf.len == 0) {
        *metric = metric_named(&walk->arena, replace_all(&walk->arena, path, STR("/"), '.'), NULL, 0);
        return true;
    }
    if (str_find(leaf, STR(";")))
        return carbon_name_parse(&walk->arena, replace_all(&walk->arena, leaf, STR("_DOT_"), '.'), metric, err);
    const char *name = map_get(&walk->names, leaf);
    Str line;
    if (!name)
        return fail(err, ERR_DATA, "it is named by the hash of its series, which %s",
                    walk->self->tagged_names ? "no line of the list of tagged names has"
                                             : "only a list of the tagged names (--tagged-names) can tell");
    return str_next(&(Str){name, (size_t)(str_end(buf_str(&walk->names_text)) - name)}, '\n', &line) &&
           carbon_name_parse(&walk->arena, str_trim(line), metric, err);
}

static bool read_file(Walk *walk, Str key, Error *err)
{
    Value metric;
    if (!name_file(walk, &metric, err))
        return false;
    if (!shaping_admits(&walk->self->reading.shaping, &walk->arena, &metric))
        return true;
    AUTO(fd_close) int fd = open(buf_text(&walk->path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "open");
    flock(fd, LOCK_SH); // carbon, if it is set to lock, is then between two writes
    Whisper file;
    int64_t now = walk->self->now_text ? walk->self->now : timestamp_now().seconds;
    if (!whisper_open(&file, fd, now, &walk->arena, err) || !whisper_anchor(&file, err))
        return false;
    flock(fd, LOCK_UN); // it must not wait for a full spool
    series_tally.future_points += file.future_points;
    file.history.series.metric = metric;
    return file.newest == 0 || reader_add(&walk->reader, key, &file.history, err);
}

static void visit_file(Walk *walk)
{
    arena_reset(&walk->arena);
    Str key = key_of_entry(walk);
    bool is_done = reader_has_passed(&walk->reader, key);
    Error err;
    if (walk->is_counting) {
        walk->files++;
        walk->visited += is_done;
        walk->reader.is_stopping = !source_wait(walk->reader.source, NULL, 0, 0);
    } else if (!is_done) {
        if (!read_file(walk, key, &err))
            reader_skip_damaged(&walk->reader, key, buf_text(&walk->path), &err);
        walk->visited++;
        series_tally.share_read = (double)walk->visited / (double)MAX(walk->files, walk->visited);
    }
}

typedef struct {
    Str name;
    unsigned char type;
} Entry;

typedef VEC(Entry) Entries;

static bool list_folder(const char *path, Arena *arena, Entries *entries, Error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(err, "opening the folder");
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH_IN(arena, entries, (Entry){arena_copy(arena, str_of(entry->d_name)), entry->d_type});
    bool ok = errno == 0 || fail_errno(err, "listing the folder");
    closedir(folder);
    if (entries->count > 1)
        qsort(entries->items, entries->count, sizeof(Entry), str_compare_at);
    return ok;
}

static void skip_folder(Walk *walk, const Error *err)
{
    if (!walk->is_counting && !reader_has_passed(&walk->reader, key_of_entry(walk)))
        reader_skip_damaged(&walk->reader, key_of_entry(walk), buf_text(&walk->path), err);
}

// Links are followed, as Graphite follows them, unless they lead back up.
static void visit_folder(Walk *walk, const Ancestor *parent)
{
    Ancestor self = {parent};
    Error err;
    if (stat(buf_text(&walk->path), &self.facts) < 0) { // such as a link to a disk that is not mounted
        error_set_errno(&err, "looking at it");
        if (parent)
            skip_folder(walk, &err);
        return;
    }
    if (!S_ISDIR(self.facts.st_mode))
        return;
    for (const Ancestor *above = parent; above; above = above->parent)
        if (above->facts.st_ino == self.facts.st_ino && above->facts.st_dev == self.facts.st_dev)
            return;
    AUTO(arena_free) Arena arena = {0};
    Entries entries = {0};
    if (!list_folder(buf_text(&walk->path), &arena, &entries, &err))
        skip_folder(walk, &err);
    size_t len = walk->path.len;
    for (size_t i = 0; i < entries.count && !walk->reader.is_stopping; i++, walk->path.len = len) {
        const Entry *entry = &entries.items[i];
        buf_format(&walk->path, "/%.*s", STR_ARG(entry->name));
        if (entry->type != DT_DIR && entry->name.len > 4 && str_ends_with(entry->name, STR(".wsp")))
            visit_file(walk);
        else if (entry->type != DT_REG)
            visit_folder(walk, &self);
    }
}

static bool load_tagged_names(Walk *walk, Error *err)
{
    if (!file_read(walk->self->tagged_names, GIB, &walk->names_text, err))
        return false;
    Str text = utf8_skip_bom(buf_str(&walk->names_text));
    for (Str line; str_next(&text, '\n', &line); arena_reset(&walk->arena)) {
        Value metric;
        if (carbon_name_parse(&walk->arena, str_trim(line), &metric, &(Error){0}))
            map_set(&walk->names, whisper_name_hash(&walk->arena, carbon_name(&walk->arena, metric)), (void *)line.ptr);
    }
    return true;
}

static bool has_file(void *store, Str key)
{
    Walk *walk = store;
    Str path = replace_all(&walk->arena, key, STR("\0"), '/');
    struct stat facts;
    return str_ends_with(path, STR(".wsp")) &&
           lstat(arena_format(&walk->arena, "%s/%.*s", walk->self->path, STR_ARG(path)), &facts) == 0;
}

static bool whisper_run(void *self, Source *source, Error *err)
{
    const WhisperSource *w = self;
    Walk walk = {w, .root_len = strlen(w->path), .is_counting = true};
    bool ok = !w->tagged_names || load_tagged_names(&walk, err);
    if (ok) {
        AUTO(mem_free) char *root = realpath(w->path, NULL);
        reader_begin(&walk.reader, &w->reading, source, root ? root : w->path, has_file, &walk);
        buf_add_text(&walk.path, w->path);
        visit_folder(&walk, NULL);
        series_tally.share_resumed = series_tally.share_read = (double)walk.visited / (double)MAX(walk.files, 1);
        walk.is_counting = false;
        visit_folder(&walk, NULL);
        walk.reader.is_complete |= !walk.reader.is_stopping;
        reader_end(&walk.reader);
        ok = walk.files > 0 || walk.reader.is_stopping ||
             fail(err, ERR_FATAL, "there is no .wsp file under %s", w->path);
    }
    buf_free(&walk.path);
    buf_free(&walk.names_text);
    map_free(&walk.names);
    arena_free(&walk.arena);
    return ok;
}

static bool whisper_prepare(void *self, Setup *setup)
{
    WhisperSource *w = self;
    Error err;
    if (w->now_text && !instant_parse(w->now_text, &w->now, &err))
        return setup_fail(setup, "now", "%s", err.text);
    Str root = str_of(w->path);
    while (root.len > 1 && str_ends_with(root, STR("/")))
        root.len--;
    w->path = arena_text(setup->arena, root);
    return reader_prepare(self, setup);
}

static const Option options[] = {
    OPTION(WhisperSource, path, OPT_TEXT, NULL, "The root of the tree, from which names are counted.",
           .required = true),
    OPTION(WhisperSource, tagged_names, OPT_TEXT, NULL,
           "A file with the name of a tagged series on each line, for those that carbon has stored under a hash."),
    OPTION_NAMED("now", WhisperSource, now_text, OPT_TEXT, NULL,
                 "Points after this time are left out, as in the future. By default it is the present."),
    OPTION_INLINE(WhisperSource, reading, reader_options),
    {0},
};

const SourceType whisper_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "whisper",
                  .help = "Read a tree of Graphite's Whisper files, once.",
                  .size = sizeof(WhisperSource),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = whisper_prepare,
                  .release = reader_release},
    .run = whisper_run,
    .decode = reader_decode,
};
