// options.h: the `auth`, `tls` and `proxy` groups of a component that connects to a server. Each is an OPT_GROUP:
//     OPTION(Mine, tls, OPT_GROUP, NULL, "...", .group = tls_options)
// A zeroed struct means the same as a group that the user left out.
#pragma once

#include "base/error.h"
#include "base/option.h"

typedef struct {
    enum { AUTH_NONE, AUTH_BASIC, AUTH_BEARER, AUTH_CUSTOM } strategy;
    const char *user, *password, *token, *value;
} AuthOptions;

typedef struct {
    Switch verify_certificate, verify_hostname; // a client verifies unless these are SWITCH_OFF
    const char *ca_file, *crt_file, *key_file, *key_pass, *server_name;
} TlsOptions;

// What is left out here comes from http_proxy, https_proxy and no_proxy, in either letter case.
typedef struct {
    Switch enabled;
    const char *http, *https;
    TextList no_proxy;
} ProxyOptions;

extern const Option auth_options[], tls_options[], proxy_options[];

// That the strategy has what it needs, and nothing meant for another. Errors are ERR_CONFIG.
bool auth_check(const AuthOptions *auth, Error *err);

// Fills what a component's own options leave out from the top-level ones.
void proxy_inherit(ProxyOptions *own, const ProxyOptions *global);
