// Whole lines of other products' logs, under the names and with the fields that Logstash's users know.
#include "vrl/grok/pieces.h"

#define CELL(field) "\\t(?<" field ">[^\\t\\n]*+)"
#define LAST_CELL(field) "\\t(?<" field ">.*)"

// clang-format off
const NamedPattern grok_product_patterns[] = {
    // HAProxy
    {"HAPROXYTIME", "%{HOUR:haproxy_hour}:%{MINUTE:haproxy_minute}:" DIGITS("haproxy_second")},
    {"HAPROXYDATE", DIGITS("haproxy_monthday") "/%{MONTH:haproxy_month}/" DIGITS("haproxy_year") ":%{HAPROXYTIME:haproxy_time}\\."
                    DIGITS("haproxy_milliseconds")},
    {"HAPROXYCAPTUREDREQUESTHEADERS", "(?<captured_request_headers>[^}]*+)"},
    {"HAPROXYCAPTUREDRESPONSEHEADERS", "(?<captured_response_headers>[^}]*+)"},
    {"_HAPROXY_SYSLOG", "(?:%{SYSLOGTIMESTAMP:syslog_timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) " TOKEN("syslog_server") " %{SYSLOGPROG}: "},
    {"_HAPROXY_ROUTE", "%{IP:client_ip}" ":" DIGITS("client_port") " \\[%{HAPROXYDATE:accept_date}\\] " TOKEN("frontend_name") " "
                       UP_TO("/", "backend_name") TOKEN("server_name") " "},
    {"_HAPROXY_LOAD", TOKEN("termination_state") " " DIGITS("actconn") "/" DIGITS("feconn") "/" DIGITS("beconn") "/" DIGITS("srvconn") "/"
                      NUMBER("retries") " " DIGITS("srv_queue") "/" DIGITS("backend_queue")},
    {"_HAPROXY_REQUEST", "%{WORD:http_verb} " MAYBE("%{URIPROTO:http_proto}://" MAYBE("%{USERNAME:http_user}(?::[^@ ]*+)?@") "%{URIHOST:http_host}")
                         MAYBE("(?<http_request>[^ \"]++)") MAYBE(" HTTP/" NUMBER("http_version"))},
    {"HAPROXYHTTPBASE", "%{_HAPROXY_ROUTE}" NUMBER("time_request") "/" NUMBER("time_queue") "/" NUMBER("time_backend_connect") "/"
                        NUMBER("time_backend_response") "/" NUMBER("time_duration") " " NUMBER("http_status_code") " " NUMBER("bytes_read") " "
                        TOKEN("captured_request_cookie") " " TOKEN("captured_response_cookie") " %{_HAPROXY_LOAD} "
                        MAYBE("\\{%{HAPROXYCAPTUREDREQUESTHEADERS}\\} ") MAYBE("\\{%{HAPROXYCAPTUREDRESPONSEHEADERS}\\} ")
                        "\"(?:<BADREQ>|%{_HAPROXY_REQUEST})\"?"},
    {"HAPROXYHTTP", "%{_HAPROXY_SYSLOG}%{HAPROXYHTTPBASE}"},
    {"HAPROXYTCP", "%{_HAPROXY_SYSLOG}%{_HAPROXY_ROUTE}" NUMBER("time_queue") "/" NUMBER("time_backend_connect") "/" NUMBER("time_duration") " "
                   NUMBER("bytes_read") " %{_HAPROXY_LOAD}"},

    // AWS
    {"S3_REQUEST_LINE", "%{_REQUEST}"},
    {"S3_ACCESS_LOG", "%{WORD:owner} " TOKEN("bucket") " \\[%{HTTPDATE:timestamp}\\] %{IP:clientip} " TOKEN("requester") " " TOKEN("request_id") " "
                      TOKEN("operation") " " TOKEN("key") " (?:-|\"%{_REQUEST}\") " OR_DASH(DIGITS("response")) " " OR_DASH(TOKEN("error_code")) " "
                      OR_DASH(DIGITS("bytes")) " " OR_DASH(DIGITS("object_size")) " " OR_DASH(DIGITS("request_time_ms")) " "
                      OR_DASH(DIGITS("turnaround_time_ms")) " " OR_DASH("%{QS:referrer}") " " OR_DASH("%{QS:agent}") " " OR_DASH(TOKEN("version_id"))},
    {"ELB_URIPATHPARAM", "%{URIPATH:path}%{URIPARAM:params}?"},
    {"ELB_URI", "%{URIPROTO:proto}://%{_LOGIN}?%{URIHOST:urihost}?%{ELB_URIPATHPARAM}?"},
    {"ELB_REQUEST_LINE", "%{WORD:verb} %{ELB_URI:request}%{_HTTP_VERSION}?|%{DATA:rawrequest}"},
    {"ELB_ACCESS_LOG", "%{TIMESTAMP_ISO8601:timestamp} " TOKEN("elb") " %{IP:clientip}:" DIGITS("clientport") " "
                       OR_DASH("%{IP:backendip}:" DIGITS("backendport")) " " NUMBER("request_processing_time") " " NUMBER("backend_processing_time") " "
                       NUMBER("response_processing_time") " " OR_DASH(DIGITS("response")) " " OR_DASH(DIGITS("backend_response")) " "
                       DIGITS("received_bytes") " " DIGITS("bytes") " \"%{ELB_REQUEST_LINE}\""},
    {"CLOUDFRONT_ACCESS_LOG", "(?<timestamp>%{_ISO_DATE}\\t%{TIME})" CELL("x_edge_location") "\\t(?:-|%{NUMBER:sc_bytes:int})" CELL("clientip") CELL("cs_method")
                              CELL("cs_host") CELL("cs_uri_stem") "\\t%{NUMBER:sc_status:int}" CELL("referrer") CELL("agent") CELL("cs_uri_query") CELL("cookies")
                              CELL("x_edge_result_type") CELL("x_edge_request_id") CELL("x_host_header") CELL("cs_protocol") "\\t(?:-|%{NUMBER:cs_bytes:int})"
                              "\\t%{NUMBER:time_taken:float}" CELL("x_forwarded_for") CELL("ssl_protocol") CELL("ssl_cipher") CELL("x_edge_response_result_type")},

    // Bro, which is now Zeek
    {"_BRO_CONNECTION", NUMBER("ts") CELL("uid") "\\t%{IP:orig_h}" CELL("orig_p") "\\t%{IP:resp_h}" CELL("resp_p")},
    {"BRO_CONN", "%{_BRO_CONNECTION}" CELL("proto") CELL("service") CELL("duration") CELL("orig_bytes") CELL("resp_bytes") CELL("conn_state") CELL("local_orig")
                 CELL("missed_bytes") CELL("history") CELL("orig_pkts") CELL("orig_ip_bytes") CELL("resp_pkts") CELL("resp_ip_bytes") LAST_CELL("tunnel_parents")},
    {"BRO_DNS", "%{_BRO_CONNECTION}" CELL("proto") CELL("trans_id") CELL("query") CELL("qclass") CELL("qclass_name") CELL("qtype") CELL("qtype_name") CELL("rcode")
                CELL("rcode_name") CELL("AA") CELL("TC") CELL("RD") CELL("RA") CELL("Z") CELL("answers") CELL("TTLs") LAST_CELL("rejected")},
    {"BRO_HTTP", "%{_BRO_CONNECTION}" CELL("trans_depth") CELL("method") CELL("domain") CELL("uri") CELL("referrer") CELL("user_agent") CELL("request_body_len")
                 CELL("response_body_len") CELL("status_code") CELL("status_msg") CELL("info_code") CELL("info_msg") CELL("filename") CELL("bro_tags")
                 CELL("username") CELL("password") CELL("proxied") CELL("orig_fuids") CELL("orig_mime_types") CELL("resp_fuids") LAST_CELL("resp_mime_types")},
    {"BRO_FILES", NUMBER("ts") CELL("fuid") CELL("tx_hosts") CELL("rx_hosts") CELL("conn_uids") CELL("source") CELL("depth") CELL("analyzers") CELL("mime_type")
                  CELL("filename") CELL("duration") CELL("local_orig") CELL("is_orig") CELL("seen_bytes") CELL("total_bytes") CELL("missing_bytes")
                  CELL("overflow_bytes") CELL("timedout") CELL("parent_fuid") CELL("md5") CELL("sha1") CELL("sha256") LAST_CELL("extracted")},

    // Exim
    {"EXIM_DATE", "%{YEAR:exim_year}-%{MONTHNUM:exim_month}-%{MONTHDAY:exim_day} %{TIME:exim_time}"},
    {"EXIM_PID", "\\[[0-9]++\\]"},
    {"EXIM_MSGID", "(?:%{_ALNUM}{6}-){2}%{_ALNUM}{2}"},
    {"EXIM_FLAGS", "[-=>*]>|[<=]=|\\*\\*"},
    {"EXIM_QT", "(?:[0-9]++[ywdhms])*"},
    {"EXIM_REMOTE_HOST", "H=" MAYBE("(?<remote_hostname>[^\\s\\[]++) ") MAYBE("\\(" UP_TO("\\)", "remote_heloname") " ") "\\[%{IP:remote_host}\\]"},
    {"EXIM_INTERFACE", "I=\\[%{IP:exim_interface}\\]:" DIGITS("exim_interface_port")},
    {"EXIM_PROTOCOL", "P=" TOKEN("protocol")},
    {"EXIM_MSG_SIZE", "S=" DIGITS("exim_msg_size")},
    {"EXIM_HEADER_ID", "id=" TOKEN("exim_header_id")},
    {"EXIM_SUBJECT", "T=%{QUOTEDSTRING:exim_subject}"},
    {"EXIM_EXCLUDE_TERMS", "(?:Start|End) queue run|Message is frozen|another process is handling this message| (?:Warning: |retry time not reached |no immediate delivery: "
                           "|no (?:host name|IP address) found for (?:host|IP address) |unexpected disconnection while reading SMTP command )"},

    // Rails
    {"RUUID", "\\h{32}"},
    {"RCONTROLLER", UP_TO("#", "controller") "(?<action>\\w++)"},
    {"RAILS3HEAD", "Started %{WORD:verb} \"" UP_TO("\"", "request") " for %{IPORHOST:clientip} at (?<timestamp>%{_ISO_DATE} %{TIME} %{ISO8601_TIMEZONE})"},
    {"RPROCESSING", "\\W*Processing by %{RCONTROLLER} as " TOKEN("format") MAYBE("\\W*Parameters: \\{(?<params>[^\\n]*)\\}\\W*")},
    {"_RAILS_DATABASE", "ActiveRecord: %{NUMBER:activerecordms}ms"},
    {"RAILS3PROFILE", MAYBE("\\((?:Views: %{NUMBER:viewms}ms [|] %{_RAILS_DATABASE}|%{_RAILS_DATABASE})")},
    {"RAILS3FOOT", "Completed " DIGITS("response") ".*? in " NUMBER("totalms") "ms ?%{RAILS3PROFILE}.*"},
    {"RAILS3", "%{RAILS3HEAD}%{RPROCESSING}?(?<context>(?:[^\\n]*+\\n)*)%{RAILS3FOOT}?"},

    // Databases and servers
    {"BIND9_TIMESTAMP", "[0-9]{1,2}-%{MONTH}-%{YEAR} %{TIME}"},
    {"BIND9", "%{BIND9_TIMESTAMP:timestamp} queries: %{LOGLEVEL:loglevel}: client %{IP:clientip}#" DIGITS("clientport") " \\(%{DATA:query}\\): query: "
              "%{NOTSPACE:query} IN (?<querytype>.*) \\(%{IP:dns}\\)"},
    {"MAVEN_VERSION", "(?:[0-9]++\\.){0,2}(?:[0-9]++|[*])(?:[-.](?:SNAPSHOT|RELEASE))?"},
    {"MCOLLECTIVE", "%{_RUBY_STAMP} *+%{LOGLEVEL:event_level}"},
    {"MCOLLECTIVEAUDIT", "%{TIMESTAMP_ISO8601:timestamp}:"},
    {"MONGO_WORDDASH", "\\b[-\\w]+\\b"},
    {"MONGO_QUERY", "\\{ .*\\}(?= ntoreturn:)"},
    {"MONGO_SLOWQUERY", "\\w++ %{MONGO_WORDDASH:database}\\.%{MONGO_WORDDASH:collection} \\w++: %{MONGO_QUERY:query} ntoreturn:" DIGITS("ntoreturn") " ntoskip:"
                        DIGITS("ntoskip") " \\w++:" DIGITS("nscanned") ".* nreturned:" DIGITS("nreturned") ".* " DIGITS("duration") "ms"},
    {"POSTGRESQL", "(?<timestamp>%{DATESTAMP}) %{TZ} " TOKEN("user_id") " (?<connection_id>.*) " DIGITS("pid")},
    {"MONGO_LOG", "%{SYSLOGTIMESTAMP:timestamp} \\[" UP_TO("\\]", "component") " (?<message>.*)"},
    {"MONGO3_SEVERITY", "[A-Z]"},
    {"MONGO3_COMPONENT", "-|\\w++"},
    {"MONGO3_LOG", "%{TIMESTAMP_ISO8601:timestamp} %{MONGO3_SEVERITY:severity} ++%{MONGO3_COMPONENT:component} ++"
                   MAYBE("\\[" UP_TO("\\]", "context") " ") "(?<message>.*)"},
    {"REDISTIMESTAMP", "[0-9]{1,2} %{MONTH} %{TIME}"},
    {"REDISLOG", "\\[" DIGITS("pid") "\\] %{REDISTIMESTAMP:timestamp} [*] "},
    {"REDISMONLOG", NUMBER("timestamp") " \\[" DIGITS("database") " %{IP:client}:" DIGITS("port") "\\] \"" UP_TO("\"", "command") " ?(?<params>.*)"},
    {"RUBY_LOGLEVEL", "DEBUG|INFO|WARN|ERROR|FATAL"},
    {"_RUBY_STAMP", "[A-Z], \\[%{TIMESTAMP_ISO8601:timestamp} #" DIGITS("pid") "\\]"},
    {"RUBY_LOGGER", "%{_RUBY_STAMP} *+%{RUBY_LOGLEVEL:loglevel} -- (?<progname>.*?): (?<message>.*)"},
    {"SQUID3", NUMBER("timestamp") " ++" DIGITS("duration") " %{IP:client_address} " UP_TO("/", "cache_result") DIGITS("status_code") " "
               DIGITS("bytes") " " TOKEN("request_method") " " TOKEN("url") " " TOKEN("user") " " UP_TO("/", "hierarchy_code")
               OR_DASH(TOKEN("server")) " " TOKEN("content_type")},
    {0},
};
// clang-format on
