#include "base/file.h"
#include "base/thread.h"
#include "pipeline/encoding.h"
#include "sinks/gather.h"

#include <unistd.h>

typedef struct {
    enum { TARGET_STDOUT, TARGET_STDERR } target;
    Encoding encoding;
} Console;

static bool console_prepare(void *self, Setup *setup) { return encoding_prepare(&((Console *)self)->encoding, setup); }

static void console_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    const Console *console = self;
    for (size_t i = 0; i < count; i++)
        pile_add_frame(gather_pile(state, STR("")), work, &console->encoding, &events[i]);
}

static bool console_deliver(void *self, Parcel *parcel, Error *err)
{
    // A long write to a pipe is not atomic, and several sinks may share one.
    static pthread_mutex_t writing[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    const Console *console = self;
    bool to_stdout = console->target == TARGET_STDOUT;
    LOCK(&writing[console->target]);
    // A failure is fatal: a closed pipe does not reopen, and what was not written stays in the spool.
    VEC_EACH (block, &parcel->blocks)
        if (!fd_write(to_stdout ? STDOUT_FILENO : STDERR_FILENO, block->bytes, err))
            return fail_in(err, to_stdout ? "stdout" : "stderr");
    return true;
}

static const Option options[] = {
    OPTION(Console, target, OPT_CHOICE, "stdout", "Where to write.", CHOICES("stdout", "stderr")),
    OPTION_INLINE(Console, encoding, encoding_options),
    {0},
};

const SinkType console_sink = {
    .component =
        {
            .kind = COMPONENT_SINK,
            .name = "console",
            .help = "Write events to stdout or stderr.",
            .size = sizeof(Console),
            .options = options,
            .takes = EVENT_ANY,
            .prepare = console_prepare,
        },
    GATHERER,
    .encode = console_encode,
    .deliver = console_deliver,
};
