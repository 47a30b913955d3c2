// The chunk_file source.
#include "base/file.h"
#include "series/chunks.h"
#include "sources/series/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

typedef struct {
    ReaderOptions reading;
    const char *path;
} ChunkFile;

static bool read_body(Reader *reader, Str key, Str body, Arena *arena, Error *err)
{
    History history;
    return chunks_decode(arena, body, &history, err) &&
           (history.series.archives.count == 0 ||
            !shaping_admits(&reader->options->shaping, arena, &history.series.metric) ||
            reader_add(reader, key, &history, err));
}

// A key is the offset of a body, high byte first.
static int64_t offset_of(Str key)
{
    return key.len == sizeof(int64_t) ? (int64_t)__builtin_bswap64(load_u64(key.ptr)) : 0;
}

static bool has_body(void *fd, Str key)
{
    AUTO(buf_free) Buf body = {0};
    int64_t offset = 0;
    while (offset < offset_of(key) && chunk_file_next(*(int *)fd, &offset, &body, &(Error){0}) == CHUNK_FILE_BODY)
        continue;
    return key.len == sizeof offset && offset == offset_of(key);
}

// A file is only added to, so its first body tells it from another that has taken its name.
static const char *subject_of(Arena *arena, const char *path, int fd)
{
    AUTO(mem_free) char *absolute = realpath(path, NULL);
    Buf first = {.arena = arena};
    chunk_file_next(fd, &(int64_t){0}, &first, &(Error){0});
    return arena_format(arena, "%s %" PRIx64, absolute ? absolute : path, str_hash(buf_str(&first)));
}

static bool chunk_file_run(void *self, Source *source, Error *err)
{
    const ChunkFile *file = self;
    AUTO(fd_close) int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "opening %s", file->path);
    AUTO(arena_free) Arena arena = {0};
    AUTO(reader_end) Reader reader;
    reader_begin(&reader, &file->reading, source, subject_of(&arena, file->path, fd), has_body, &fd);
    AUTO(buf_free) Buf body = {0};
    double size = (double)MAX(lseek(fd, 0, SEEK_END), 1);
    int64_t offset = offset_of(buf_str(&reader.key));
    series_tally.share_resumed = series_tally.share_read = (double)offset / size;
    for (; !reader.is_stopping && !reader.is_complete; arena_reset(&arena)) {
        uint64_t start = (uint64_t)offset, high_first = __builtin_bswap64(start);
        Str key = {(const char *)&high_first, sizeof high_first};
        Error why;
        ChunkFileStep step = chunk_file_next(fd, &offset, &body, &why);
        if (step == CHUNK_FILE_TORN)
            error_set(&why, ERR_DATA, "it is cut short");
        reader.is_complete = step != CHUNK_FILE_BODY;
        if (step != CHUNK_FILE_END && !reader_has_passed(&reader, key) &&
            (reader.is_complete || !read_body(&reader, key, buf_str(&body), &arena, &why)))
            reader_skip_damaged(&reader, key,
                                arena_format(&arena, "%s of %s at byte %" PRIu64,
                                             reader.is_complete ? "the rest" : "a series", file->path, start),
                                &why);
        series_tally.share_read = (double)offset / size;
    }
    return true;
}

static const Option options[] = {
    OPTION(ChunkFile, path, OPT_TEXT, NULL, "The file.", .required = true),
    OPTION_INLINE(ChunkFile, reading, reader_options),
    {0},
};

const SourceType chunk_file_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "chunk_file",
                  .help = "Read the series that a `chunk_file` sink wrote, once.",
                  .size = sizeof(ChunkFile),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = reader_prepare,
                  .release = reader_release},
    .run = chunk_file_run,
    .decode = reader_decode,
};
