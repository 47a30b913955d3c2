// Configs and programs name files, commands and hosts. No made-up one is ever reached: the input stands in for what
// they would give. clickhouse.c has the stand-ins for HTTP and TCP.
#include "fuzz.h"

#include "base/child.h"
#include "base/file.h"

#include <ares.h>
#include <netdb.h>

STAND_IN(file_read);
bool stand_in_file_read(const char *path, size_t max_bytes, Buf *contents, Error *err)
{
    if (!current_input.ptr || str_starts_with(str_of(path), str_of(work_folder)))
        return real_file_read(path, max_bytes, contents, err);
    buf_add(contents, current_input);
    return true;
}

STAND_IN(child_start);
bool stand_in_child_start(Child *child, const Program *program, Error *err)
{
    (void)child, (void)program;
    return fail(err, ERR_FATAL, "nothing is run");
}

STAND_IN(ares_query);
void stand_in_ares_query(ares_channel channel, const char *name, int class, int type, ares_callback take, void *context)
{
    (void)channel, (void)name, (void)class, (void)type;
    take(context, ARES_SUCCESS, 0, (unsigned char *)current_input.ptr, (int)current_input.len);
}

STAND_IN(getnameinfo);
// NOLINTNEXTLINE(readability-non-const-parameter)
int stand_in_getnameinfo(const struct sockaddr *address, socklen_t len, char *host, socklen_t host_len, char *service,
                         socklen_t service_len, int flags)
{
    (void)address, (void)len, (void)host, (void)host_len, (void)service, (void)service_len, (void)flags;
    return EAI_NONAME;
}
