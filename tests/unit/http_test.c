#include "test.h"

#include "base/file.h"
#include "base/thread.h"
#include "net/http.h"

#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

// Answers /moved with a redirect, and all else with the text of the request.
static void *echo(void *argument)
{
    for (int client; (client = accept(*(int *)argument, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = {0};
        size_t len = 0;
        for (ssize_t got; (got = read(client, request + len, sizeof request - 1 - len)) > 0;) {
            len += (size_t)got;
            const char *body = strstr(request, "\r\n\r\n"), *length = strstr(request, "Content-Length: ");
            if (body && (!length || strlen(body + 4) == strtoul(strchr(length, ' '), NULL, 10)))
                break;
        }
        const char *status = strstr(request, " /moved ") ? "307 Moved\r\nLocation: /here" : "200 OK";
        dprintf(client, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", status, len, request);
    }
    return NULL;
}

// Sends the request to `path` on such a server. Gives the response's body, or the error.
static const char *exchange(const char *path, HttpRequest request)
{
    AUTO(fd_close) int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    listen(listener, 8);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    pthread_t server = thread_start("echo", echo, &listener);

    if (!request.url)
        request.url = arena_format(scratch, "http://127.0.0.1:%u%s", ntohs(address.sin_port), path);
    HttpClient *http = http_new((HttpOptions){.proxy = &(ProxyOptions){SWITCH_OFF}});
    HttpResponse response = {.arena = scratch};
    Error err;
    bool answered = http_send(http, &request, &response, &err);
    http_free(http);
    shutdown(listener, SHUT_RDWR);
    pthread_join(server, NULL);
    return arena_text(scratch, answered ? response.body : str_of(err.text));
}

static const Str parts[] = {STR_INIT("one "), STR_INIT(""), STR_INIT("two")};

TEST(http_sends_the_method_headers_and_body_as_given)
{
    TextPair headers[] = {{"Content-Type", "text/plain"}, {"X-Empty", ""}};
    const char *seen = exchange("/a?b", (HttpRequest){"PUT", .headers = {headers, 2}, parts, COUNT(parts)});
    expect_contains(seen, "PUT /a?b HTTP/1.1\r\n");
    expect_contains(seen, "\r\nContent-Type: text/plain\r\nX-Empty:\r\n");
    expect_contains(seen, "\r\n\r\none two");
    expect_contains(exchange("/", (HttpRequest){0}), "GET / ");
    assert_string_equal(exchange("/", (HttpRequest){"HEAD"}), "");
}

TEST(http_follows_a_redirect_only_if_asked)
{
    HttpRequest request = {"POST", .body = parts, COUNT(parts)};
    expect_contains(exchange("/moved", request), "POST /moved ");
    request.follow_redirects = true;
    expect_contains(exchange("/moved", request), "POST /here ");
    expect_contains(exchange("/moved", request), "\r\n\r\none two");
}

TEST(http_refuses_what_it_cannot_send_or_hold)
{
    expect_contains(exchange("/", (HttpRequest){.headers = {&(TextPair){"A", "b\r\nC: d"}, 1}}), "line break");
    expect_contains(exchange("/", (HttpRequest){.headers = {&(TextPair){"A: b", "c"}, 1}}), "a header's name");
    expect_contains(exchange("/", (HttpRequest){"GET /other"}), "not an HTTP method");
    expect_contains(exchange("/", (HttpRequest){.url = "file:///dev/null"}), "not a valid http");
    expect_contains(exchange("/", (HttpRequest){.max_bytes = 10}), "larger than the limit of 10 B");
}
