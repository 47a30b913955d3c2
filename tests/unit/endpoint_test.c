#include "test.h"

#include "base/vec.h"
#include "clickhouse/endpoint.h"

// "ORIGIN PATH [db=..] [login=USER|PASSWORD] [SETTING=..]...", or the error.
static const char *parsed(const char *url)
{
    Endpoint endpoint;
    Error err;
    if (!endpoint_parse(scratch, url, &endpoint, &err))
        return arena_text(scratch, str_of(err.text));
    Buf out = {.arena = scratch};
    buf_format(&out, "%s %s", endpoint.shown, endpoint.path);
    if (endpoint.database)
        buf_format(&out, " db=%s", endpoint.database);
    if (endpoint.auth.strategy == AUTH_BASIC)
        buf_format(&out, " login=%s|%s", endpoint.auth.user, endpoint.auth.password);
    VEC_EACH (setting, &endpoint.settings)
        buf_format(&out, " %s=%s", setting->name, setting->value);
    return buf_text(&out);
}

#define expect_url(url, result) assert_string_equal(parsed(url), result)

TEST(a_url_chooses_the_transport_and_its_usual_port)
{
    expect_url("ch:8123", "http://ch:8123 /");
    expect_url(" HTTP://ch/\r\n", "http://ch:80 /");
    expect_url("https://ch", "https://ch:443 /");
    expect_url("clickhouse://ch", "clickhouse://ch:9000 /");
    expect_url("clickhouses://ch", "clickhouses://ch:9440 /");
    expect_url("clickhouse://ch?secure", "clickhouses://ch:9440 /");
    expect_url("tcp://[::1]:9001?secure=false", "clickhouse://[::1]:9001 /");
}

TEST(a_url_names_a_database_a_prefix_and_settings)
{
    expect_url("http://ch:8123/my%20db", "http://ch:8123 / db=my db");
    expect_url("http://ch:8123/behind/proxy/", "http://ch:8123 /behind/proxy/");
    expect_url("http://ch:8123/prefix/logs?a=1&&b=x%26y", "http://ch:8123 /prefix/ db=logs a=1 b=x&y");
    expect_url("clickhouse://ch/logs/", "clickhouse://ch:9000 / db=logs");
    expect_url("http://ch:8123?database=logs", "http://ch:8123 / db=logs");
}

TEST(credentials_in_a_url_are_percent_decoded)
{
    expect_url("http://me:p%2Fw%40d@ch:1", "http://ch:1 / login=me|p/w@d");
    expect_url("me:a@b:c%@ch:1", "http://ch:1 / login=me|a@b:c%");
    expect_url("http://me@ch:1", "http://ch:1 / login=me|");
    expect_url("http://:pw@ch:1", "http://ch:1 / login=default|pw");
    expect_url("clickhouse://ch?username=me&password=pw", "clickhouse://ch:9000 / login=me|pw");
}

TEST(a_bad_url_is_refused_without_being_quoted)
{
    const char *const cases[][2] = {
        {"", "no valid host"},
        {"http://", "no valid host"},
        {"http://me:hush@a b", "no valid host"},
        {"ftp://me:hush@ch", "must start with"},
        {"http://me:hush@ch:70000", "port"},
        {"http://me:hush", "port"},
        {"http://me:12/hush@ch", "%2F"},
        {"http://me:12?hush@ch", "%3F"},
        {"clickhouse://ch/a/hush", "path"},
        {"https://ch?secure=false", "secure"},
        {"http://me:hush@ch?password=hush", "twice"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        expect_contains(parsed(cases[i][0]), cases[i][1]);
        assert_null(strstr(parsed(cases[i][0]), "hush"));
    }
}

static const char *configured(const char *url, AuthOptions auth, TlsOptions tls)
{
    Endpoint endpoint;
    Error err;
    assert_true(endpoint_parse(scratch, url, &endpoint, &err));
    return endpoint_configure(&endpoint, &auth, &tls, NULL, &err) ? "" : arena_text(scratch, str_of(err.text));
}

TEST(option_groups_must_suit_the_url)
{
    const AuthOptions none = {0}, basic = {AUTH_BASIC, "me", "pw"}, bearer = {AUTH_BEARER, .token = "t"};
    const TlsOptions plain = {0};
    assert_string_equal(configured("clickhouse://ch", basic, plain), "");
    assert_string_equal(configured("http://ch", bearer, plain), "");
    expect_contains(configured("http://me@ch", basic, plain), "auth: the URL has credentials too");
    expect_contains(configured("clickhouse://ch", bearer, plain), "only the strategy `basic`");
    expect_contains(configured("embedded", basic, plain), "a login of its own");
    expect_contains(configured("ch", (AuthOptions){.user = "me"}, plain), "`user` needs `strategy: basic`");
    expect_contains(configured("ch", (AuthOptions){AUTH_BASIC, "me"}, plain), "needs `password`");
    expect_contains(configured("ch", (AuthOptions){AUTH_CUSTOM, .value = "a\r\nb: c"}, plain), "line break");
    expect_contains(configured("clickhouse://ch", none, (TlsOptions){.server_name = "ch"}), "does not ask for TLS");
    expect_contains(configured("https://ch", none, (TlsOptions){.ca_file = "absent"}), "tls: ca_file: opening absent");
    expect_contains(configured("https://ch", none, (TlsOptions){.ca_file = "/dev/null"}), "holds no certificate");
}
