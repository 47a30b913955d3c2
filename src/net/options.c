#include "net/options.h"

const Option auth_options[] = {
    OPTION(AuthOptions, strategy, OPT_CHOICE, "none", "How to log in.", CHOICES("none", "basic", "bearer", "custom")),
    OPTION(AuthOptions, user, OPT_TEXT, NULL, "For `basic`."),
    OPTION(AuthOptions, password, OPT_SECRET, NULL, "For `basic`."),
    OPTION(AuthOptions, token, OPT_SECRET, NULL, "For `bearer`."),
    OPTION(AuthOptions, value, OPT_SECRET, NULL, "For `custom`: the whole Authorization header."),
    {0},
};

const Option tls_options[] = {
    OPTION(TlsOptions, verify_certificate, OPT_SWITCH, NULL, "Check the server's certificate. On unless false."),
    OPTION(TlsOptions, verify_hostname, OPT_SWITCH, NULL, "Check that it names the server. On unless false."),
    OPTION(TlsOptions, ca_file, OPT_TEXT, NULL, "Authorities to trust instead of the system's: PEM, DER or PEM text.",
           .alias = "ca_path"),
    OPTION(TlsOptions, crt_file, OPT_TEXT, NULL, "The certificate to present: PEM, DER, PKCS #12 or PEM text.",
           .alias = "crt_path"),
    OPTION(TlsOptions, key_file, OPT_SECRET, NULL, "Its key, unless `crt_file` holds that too.", .alias = "key_path"),
    OPTION(TlsOptions, key_pass, OPT_SECRET, NULL, "The key's passphrase."),
    OPTION(TlsOptions, server_name, OPT_TEXT, NULL, "The name to ask for and to check, instead of the URL's host."),
    OPTION_IGNORED("alpn_protocols", "each client offers the protocols that it speaks"),
    {0},
};

const Option proxy_options[] = {
    OPTION(ProxyOptions, enabled, OPT_SWITCH, NULL, "False turns off these proxies and those of the environment."),
    OPTION(ProxyOptions, http, OPT_SECRET, NULL, "The proxy for http URLs. By default, $http_proxy."),
    OPTION(ProxyOptions, https, OPT_SECRET, NULL, "The proxy for https URLs. By default, $https_proxy."),
    OPTION(ProxyOptions, no_proxy, OPT_TEXTS, NULL, "Domains, addresses and CIDR blocks to reach directly, or `*`."),
    {0},
};

bool auth_check(const AuthOptions *auth, Error *err)
{
    const struct {
        const char *name, *text, *strategy;
        bool wanted;
    } fields[] = {
        {"user", auth->user, "basic", auth->strategy == AUTH_BASIC},
        {"password", auth->password, "basic", auth->strategy == AUTH_BASIC},
        {"token", auth->token, "bearer", auth->strategy == AUTH_BEARER},
        {"value", auth->value, "custom", auth->strategy == AUTH_CUSTOM},
    };
    for (size_t i = 0; i < COUNT(fields); i++) {
        if (fields[i].wanted && !fields[i].text)
            return fail(err, ERR_CONFIG, "the strategy `%s` needs `%s`", fields[i].strategy, fields[i].name);
        if (!fields[i].wanted && fields[i].text)
            return fail(err, ERR_CONFIG, "`%s` needs `strategy: %s`", fields[i].name, fields[i].strategy);
    }
    const char *header = auth->token ? auth->token : auth->value;
    return !header || !strpbrk(header, "\r\n") || fail(err, ERR_CONFIG, "a header cannot hold a line break");
}

void proxy_inherit(ProxyOptions *own, const ProxyOptions *global)
{
    if (global->enabled == SWITCH_OFF)
        own->enabled = SWITCH_OFF;
    if (!own->http)
        own->http = global->http;
    if (!own->https)
        own->https = global->https;
    if (own->no_proxy.count == 0)
        own->no_proxy = global->no_proxy;
}
