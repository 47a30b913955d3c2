#include "base/fold.h"

#include "base/number.h"
#include "base/thread.h"
#include "base/vec.h"

enum { FIRST_PAUSE_MS = 10000, MAX_PAUSE_MS = 600000, CAUSES_PER_COMPONENT = 16 };

typedef struct {
    uint64_t component, cause, repeats;
    int64_t logged_ms, seen_ms, pause_ms;
} Fold;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Fold) folds;

// A component with too many causes gives up one that has ended, or else counts the new one with its last.
static Fold *find_fold(uint64_t component, uint64_t cause, int64_t now)
{
    size_t count = 0;
    Fold *last = NULL, *ended = NULL;
    VEC_EACH (fold, &folds) {
        if (fold->component != component)
            continue;
        if (fold->cause == cause)
            return fold;
        count++;
        last = fold;
        if (now - fold->seen_ms > MAX_PAUSE_MS / 10)
            ended = fold;
    }
    if (count >= CAUSES_PER_COMPONENT && !ended)
        return last;
    Fold *fresh = count < CAUSES_PER_COMPONENT ? VEC_GROW(&folds) : ended;
    *fresh = (Fold){component, cause};
    return fresh;
}

bool fold_pass(const char *component, uint64_t cause, LogGate *repeats)
{
    uint64_t owner = str_hash(str_of(component ? component : ""));
    LOCK(&lock);
    int64_t now = monotonic_ms();
    Fold *fold = find_fold(owner, cause, now);
    bool is_new = now - fold->seen_ms >= fold->pause_ms;
    fold->seen_ms = now;
    if (now - fold->logged_ms < fold->pause_ms) {
        fold->repeats++;
        return false;
    }
    repeats->held_back = fold->repeats;
    fold->repeats = 0;
    fold->logged_ms = now;
    fold->pause_ms = is_new ? FIRST_PAUSE_MS : fold->pause_ms == FIRST_PAUSE_MS ? MAX_PAUSE_MS / 10 : MAX_PAUSE_MS;
    return true;
}

uint64_t cause_of(Str message)
{
    char kept[256];
    size_t len = 0;
    bool in_quotes = false;
    for (size_t i = 0; i < message.len && len < sizeof kept; i++) {
        char c = message.ptr[i];
        i += in_quotes && c == '\\';
        in_quotes ^= c == '"';
        if (!in_quotes && !is_digit(c) && c != '.' && c != '-')
            kept[len++] = c;
    }
    return len ? str_hash((Str){kept, len}) : 0;
}
