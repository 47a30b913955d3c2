#include "net/client/kafka.h"

#include "net/tls.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_TOPIC_BYTES = 249, SYSLOG_WARNING = 4 };

struct KafkaLibrary rdk;

static bool load_library(Error *err)
{
    static const char *const names[] = {KAFKA_SYMBOLS(LIBRARY_NAME) NULL};
    static Library library = {"librdkafka.so.1", names, &rdk};
    if (library_load(&library, err))
        return true;
    err->kind = ERR_CONFIG;
    return fail_in(err, "Kafka needs librdkafka 2.0 or later (Debian's librdkafka1)");
}

void kafka_set(KafkaOptions *options, const char *name, const char *value)
{
    if (value)
        VEC_PUSH_IN(options->arena, &options->properties, (TextPair){name, value});
}

void kafka_set_number(KafkaOptions *options, const char *name, uint64_t value)
{
    kafka_set(options, name, arena_format(options->arena, "%" PRIu64, value));
}

const char *kafka_user_option(const KafkaOptions *options, const char *name)
{
    VEC_EACH (pair, &options->librdkafka_options)
        if (strcmp(pair->name, name) == 0)
            return pair->value;
    return NULL;
}

static void set_pem(KafkaOptions *options, const char *what, const char *source)
{
    if (source)
        kafka_set(options,
                  arena_format(options->arena, "ssl.%s.%s", what, strstr(source, "-----BEGIN ") ? "pem" : "location"),
                  source);
}

static bool prepare_tls(KafkaOptions *options, Error *err)
{
    const TlsOptions *tls = &options->tls.files;
    if (tls->server_name)
        return fail(err, ERR_CONFIG, "server_name is not supported: each broker is checked against its own name");
    kafka_set(options, "enable.ssl.certificate.verification", tls_checks_chain(tls) ? "true" : "false");
    kafka_set(options, "ssl.endpoint.identification.algorithm", tls_checks_name(tls) ? "https" : "none");
    set_pem(options, "ca", tls->ca_file);
    set_pem(options, "certificate", tls->crt_file);
    set_pem(options, "key", tls->key_file ? tls->key_file : tls->crt_file);
    kafka_set(options, "ssl.key.password", tls->key_pass);
    return tls_check(tls, err);
}

bool kafka_prepare(KafkaOptions *options, const char *id, Arena *arena, Error *err)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"}, {"sasl_plaintext", "sasl_ssl"}};
    const KafkaSasl *sasl = &options->sasl;
    const KafkaTls *tls = &options->tls;
    options->id = id;
    options->arena = arena;
    if (str_trim(str_of(options->bootstrap_servers)).len == 0)
        return fail(err, ERR_CONFIG, "bootstrap_servers is empty");
    if (tls->enabled == SWITCH_UNSET && (tls->files.ca_file || tls->files.crt_file))
        return fail(err, ERR_CONFIG, "a certificate is given but tls.enabled is not; set that to true or false");
    if (sasl->enabled == SWITCH_UNSET && sasl->username)
        return fail(err, ERR_CONFIG, "a username is given but sasl.enabled is not; set that to true or false");
    kafka_set(options, "bootstrap.servers", options->bootstrap_servers);
    kafka_set(options, "client.id", "millrace");
    kafka_set(options, "socket.nagle.disable", "true");
    kafka_set_number(options, "socket.timeout.ms", options->socket_timeout_ms);
    kafka_set(options, "security.protocol", protocols[sasl->enabled == SWITCH_ON][tls->enabled == SWITCH_ON]);
    if (sasl->enabled == SWITCH_ON) {
        kafka_set(options, "sasl.mechanism", sasl->mechanism);
        kafka_set(options, "sasl.username", sasl->username);
        kafka_set(options, "sasl.password", sasl->password);
    }
    return (tls->enabled != SWITCH_ON || prepare_tls(options, err) || fail_in(err, "tls")) && load_library(err);
}

static rd_kafka_conf_t *make_conf(const KafkaOptions *options, Error *err)
{
    char why[512];
    rd_kafka_conf_t *conf = rdk.conf_new();
    VEC_EACH (pair, &options->properties) {
        if (rdk.conf_set(conf, pair->name, pair->value, why, sizeof why) != RD_KAFKA_CONF_OK) {
            error_set(err, ERR_CONFIG, "librdkafka: %s", why);
            rdk.conf_destroy(conf);
            return NULL;
        }
    }
    return conf;
}

bool kafka_add_user_options(KafkaOptions *options, Error *err)
{
    VEC_EACH (pair, &options->librdkafka_options)
        kafka_set(options, pair->name, pair->value);
    rd_kafka_conf_t *conf = make_conf(options, err);
    if (conf)
        rdk.conf_destroy(conf);
    return conf != NULL;
}

// On librdkafka's own threads. What it logs as FAIL comes as an error too.
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    KafkaClient *client = rdk.opaque(handle);
    if (level <= SYSLOG_WARNING && !client->is_quiet && strcmp(facility, "FAIL") != 0)
        log_gated(&client->gate, LOG_WARN, client->options->id, "%s", text);
    else
        log_debug(client->options->id, "%s", text);
}

static void on_error(__attribute__((unused)) rd_kafka_t *handle, int code, const char *reason, void *state)
{
    KafkaClient *client = state;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return;
    snprintf(client->trouble, sizeof client->trouble, "%s", reason);
    if (!client->is_quiet)
        log_gated(&client->gate, LOG_WARN, client->options->id, "%s", reason);
}

bool kafka_open(KafkaClient *client, rd_kafka_type_t type, KafkaCustomise *customise, Error *err)
{
    char why[512];
    rd_kafka_conf_t *conf = make_conf(client->options, err);
    if (!conf)
        return false;
    rdk.conf_set_opaque(conf, client);
    rdk.conf_set_log_cb(conf, on_log);
    rdk.conf_set_error_cb(conf, on_error);
    if (customise)
        customise(client, conf);
    if ((client->handle = rdk.new(type, conf, why, sizeof why)))
        return true;
    rdk.conf_destroy(conf);
    return fail(err, ERR_CONFIG, "librdkafka: %s", why);
}

bool kafka_check_topic(Str name, Error *err)
{
    bool is_legal = name.len > 0 && name.len <= MAX_TOPIC_BYTES && !str_is(name, ".") && !str_is(name, "..");
    for (size_t i = 0; is_legal && i < name.len; i++)
        is_legal = kafka_allows_in_topic(name.ptr[i]);
    return is_legal || fail(err, ERR_DATA, "%s is not a topic's name: up to %d letters, digits, dots, dashes and `_`",
                            quoted(name).text, MAX_TOPIC_BYTES);
}

static const Option sasl_options[] = {
    OPTION(KafkaSasl, enabled, OPT_SWITCH, NULL, "Log in."),
    OPTION(KafkaSasl, mechanism, OPT_TEXT, NULL,
           "`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`; or, with `librdkafka_options`, `OAUTHBEARER` or `GSSAPI`."),
    OPTION(KafkaSasl, username, OPT_TEXT, NULL, "The account."),
    OPTION(KafkaSasl, password, OPT_SECRET, NULL, "Its password."),
    {0},
};

static const Option kafka_tls_options[] = {
    OPTION(KafkaTls, enabled, OPT_SWITCH, NULL, "Use TLS. Certificates and keys must be PEM."),
    OPTION_INLINE(KafkaTls, files, tls_options),
    {0},
};

const Option kafka_options[] = {
    OPTION(KafkaOptions, bootstrap_servers, OPT_TEXT, NULL, "Some of the brokers: `host:9092`, with commas between.",
           .required = true),
    OPTION(KafkaOptions, socket_timeout_ms, OPT_COUNT, "60000", "How long to wait for a broker's answer."),
    OPTION(KafkaOptions, sasl, OPT_GROUP, NULL, "How to log in.", .group = sasl_options),
    OPTION(KafkaOptions, tls, OPT_GROUP, NULL, "How connections are secured.", .group = kafka_tls_options),
    OPTION(KafkaOptions, librdkafka_options, OPT_TEXT_MAP, NULL, "librdkafka's own properties, which win over these."),
    {0},
};
