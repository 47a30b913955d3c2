// TCP has no SO_PEERCRED, but the kernel can look up the other end by its addresses: see sock_diag(7).
#include "net/server/owner.h"

#include "base/file.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} End;

static void name_end(const End *end, uint32_t address[4], uint16_t *port)
{
    *port = end->four.sin_port;
    if (end->any.sa_family == AF_INET)
        address[0] = end->four.sin_addr.s_addr;
    else
        memcpy(address, &end->six.sin6_addr, sizeof end->six.sin6_addr);
}

bool connection_is_own_users(int fd)
{
    End ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) < 0)
        return false;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {(uint8_t)theirs.any.sa_family, IPPROTO_TCP, .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    name_end(&theirs, question.body.id.idiag_src, &question.body.id.idiag_sport);
    name_end(&ours, question.body.id.idiag_dst, &question.body.id.idiag_dport);

    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    AUTO(fd_close) int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    // In other states the answer may be of a listener on that port, or of a closed socket, whose owner reads as root.
    return kernel >= 0 && send(kernel, &question, sizeof question, 0) > 0 &&
           recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
           answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_state == TCP_ESTABLISHED &&
           answer.body.idiag_uid == geteuid();
}
