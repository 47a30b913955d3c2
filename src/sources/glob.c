#include "sources/glob.h"

#include "base/buf.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

// fnmatch() takes "**/" for one folder or more, so each from `from` on is also tried as none.
static bool matches_from(const char *pattern, size_t from, const char *text)
{
    const char *stars = strstr(pattern + from, "**/");
    if (!stars)
        return fnmatch(pattern, text, FNM_NOESCAPE) == 0;
    size_t at = (size_t)(stars - pattern);
    AUTO(buf_free) Buf without = {0};
    buf_format(&without, "%.*s%s", (int)at, pattern, stars + 3);
    return matches_from(pattern, at + 3, text) || matches_from(buf_text(&without), at, text);
}

bool glob_matches(const char *pattern, const char *text) { return matches_from(pattern, 0, text); }

bool glob_matches_any(TextList patterns, const char *text)
{
    VEC_EACH (pattern, &patterns)
        if (glob_matches(*pattern, text))
            return true;
    return false;
}

// The folders that `**` has gone down through, so that a link back to one of them is not followed.
typedef struct Ancestor {
    dev_t device;
    ino_t inode;
    const struct Ancestor *parent;
} Ancestor;

typedef struct {
    GlobVisitor visitor;
    Buf path; // so far: empty, or ending in a slash
} Walk;

static void walk_on(Walk *walk, const char *pattern, const Ancestor *ancestors);

static const char *folder_name(Walk *walk) { return walk->path.len ? buf_text(&walk->path) : "."; }

// Goes to `name`, with `rest` of the pattern still to match, or NULL.
static void step(Walk *walk, Str name, const char *rest, const Ancestor *ancestors)
{
    size_t len = walk->path.len;
    buf_add(&walk->path, name);
    if (rest) {
        buf_add_char(&walk->path, '/');
        walk_on(walk, rest, ancestors);
    } else {
        walk->visitor.found(walk->visitor.context, buf_text(&walk->path));
    }
    walk->path.len = len;
}

static void step_to_matches(Walk *walk, const char *name_pattern, const char *rest, const Ancestor *ancestors)
{
    DIR *folder = opendir(folder_name(walk));
    if (!folder) {
        if (errno != ENOENT && errno != ENOTDIR) {
            Error err;
            error_set_errno(&err, "cannot list %s", folder_name(walk));
            walk->visitor.failed(walk->visitor.context, &err);
        }
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        Str name = str_of(entry->d_name);
        if (!str_is(name, ".") && !str_is(name, "..") && !(rest && entry->d_type == DT_REG) &&
            fnmatch(name_pattern, entry->d_name, FNM_NOESCAPE) == 0)
            step(walk, name, rest, ancestors);
    }
    closedir(folder);
}

static void descend(Walk *walk, const char *pattern, const char *rest, const Ancestor *ancestors)
{
    struct stat status;
    if (stat(folder_name(walk), &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    for (const Ancestor *above = ancestors; above; above = above->parent)
        if (above->device == status.st_dev && above->inode == status.st_ino)
            return;
    walk_on(walk, rest ? rest : "*", NULL);
    step_to_matches(walk, "*", pattern, &(Ancestor){status.st_dev, status.st_ino, ancestors});
}

static void walk_on(Walk *walk, const char *pattern, const Ancestor *ancestors)
{
    const char *end = strchrnul(pattern, '/');
    const char *rest = *end ? end + strspn(end, "/") : NULL;
    Str name = str_span(pattern, end);
    if (str_is(name, "**")) {
        descend(walk, pattern, rest, ancestors);
    } else if (strcspn(pattern, "*?[") >= name.len) {
        step(walk, name, rest, ancestors);
    } else {
        AUTO(buf_free) Buf name_pattern = {0};
        buf_add(&name_pattern, name);
        step_to_matches(walk, buf_text(&name_pattern), rest, ancestors);
    }
}

void glob_expand(const char *pattern, GlobVisitor visitor)
{
    Walk walk = {.visitor = visitor};
    walk_on(&walk, pattern, NULL);
    buf_free(&walk.path);
}
