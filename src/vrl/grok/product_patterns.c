// Whole lines of other products' logs, under the names and with the fields that Logstash's users know.
#include "vrl/grok/internal.h"

#define DIGITS(field) "(?<" field ">[0-9]++)"
#define NUMBER(field) "(?<" field ">[-+]?[0-9.]++)"
#define TOKEN(field) "(?<" field ">\\S++)"
#define UP_TO(end, field) "(?<" field ">[^" end "]*+)" end
#define MAYBE(pattern) "(?:" pattern ")?"
#define OR_DASH(pattern) "(?:-(?= |$)|" pattern ")"

// An ASA writes an endpoint as `outside:192.0.2.1/443(user)`, or as some part of that.
#define ADDRESS(side) "%{IP:" side "_ip}"
#define SOCKET(side) ADDRESS(side) "/" DIGITS(side "_port")
#define INTERFACE(side) UP_TO(":", side "_interface")
#define IDENTITY(side) MAYBE("\\(" UP_TO("\\)", side "_fwuser"))
#define ENDPOINT(side) INTERFACE(side) ADDRESS(side) MAYBE("/" DIGITS(side "_port")) IDENTITY(side)
#define MAPPED(side) INTERFACE(side) SOCKET(side) MAYBE(" \\(" SOCKET(side "_mapped") "\\)") IDENTITY(side)

// clang-format off
const NamedPattern grok_product_patterns[] = {
    // HAProxy
    {"HAPROXYTIME", "%{HOUR:haproxy_hour}:%{MINUTE:haproxy_minute}:" DIGITS("haproxy_second")},
    {"HAPROXYDATE", DIGITS("haproxy_monthday") "/%{MONTH:haproxy_month}/" DIGITS("haproxy_year") ":%{HAPROXYTIME:haproxy_time}\\."
                    DIGITS("haproxy_milliseconds")},
    {"HAPROXYCAPTUREDREQUESTHEADERS", "(?<captured_request_headers>[^}]*+)"},
    {"HAPROXYCAPTUREDRESPONSEHEADERS", "(?<captured_response_headers>[^}]*+)"},
    {"_HAPROXY_SYSLOG", "(?:%{SYSLOGTIMESTAMP:syslog_timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) " TOKEN("syslog_server") " %{SYSLOGPROG}: "},
    {"_HAPROXY_ROUTE", ADDRESS("client") ":" DIGITS("client_port") " \\[%{HAPROXYDATE:accept_date}\\] " TOKEN("frontend_name") " "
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

    // Databases and servers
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
    {"RUBY_LOGGER", "[A-Z], \\[%{TIMESTAMP_ISO8601:timestamp} #" DIGITS("pid") "\\] *+%{RUBY_LOGLEVEL:loglevel} -- (?<progname>.*?): (?<message>.*)"},
    {"SQUID3", NUMBER("timestamp") " ++" DIGITS("duration") " %{IP:client_address} " UP_TO("/", "cache_result") DIGITS("status_code") " "
               DIGITS("bytes") " " TOKEN("request_method") " " TOKEN("url") " " TOKEN("user") " " UP_TO("/", "hierarchy_code")
               OR_DASH(TOKEN("server")) " " TOKEN("content_type")},

    // Cisco ASA, by the numbers of its messages
    {"CISCOTAG", "[0-9A-Z]++-[0-9]++-[0-9A-Z_]++"},
    {"CISCO_TAGGED_SYSLOG", "^<" DIGITS("syslog_pri") ">%{CISCOTIMESTAMP:timestamp}" MAYBE(" %{IPORHOST:sysloghost}") " ?: %%{CISCOTAG:ciscotag}:"},
    {"CISCO_ACTION", "Built|Teardown|Deny|Denied|Dropping|denied by ACL|denied|permitted|est-allowed|requested|discarded|created|deleted"},
    {"CISCO_DIRECTION", "(?i:in|out)bound"},
    {"CISCO_INTERVAL", "first hit|[0-9]++-second interval"},
    {"CISCO_REASON", "\\w[-\\w]*+(?: [-\\w]++)*+"},
    {"CISCO_XLATE_TYPE", "dynamic|static"},
    {"_ASA_VERDICT", "%{CISCO_ACTION:action}" MAYBE(" %{CISCO_DIRECTION:direction}") " %{WORD:protocol}"},
    {"_ASA_FLOW", "from " SOCKET("src") " to " SOCKET("dst") " flags (?<tcp_flags>.*) on interface " TOKEN("interface")},
    {"_ASA_ICMP", "\\(type " DIGITS("icmp_type") ", code " DIGITS("icmp_code") "\\)"},
    {"_ASA_HASHES", "\\[" UP_TO(",", "hashcode1") " " UP_TO("\\]", "hashcode2")},
    {"CISCOFW106001", "%{CISCO_DIRECTION:direction} %{WORD:protocol} connection %{CISCO_ACTION:action} %{_ASA_FLOW}"},
    {"CISCOFW106006_106007_106010", "%{_ASA_VERDICT} (?:from|src) " SOCKET("src") IDENTITY("src") " (?:to|dst) " SOCKET("dst") IDENTITY("dst")
                                    " (?:due to %{CISCO_REASON:reason}|on interface " TOKEN("interface") ")"},
    {"CISCOFW106014", "%{_ASA_VERDICT} src " ENDPOINT("src") " dst " ENDPOINT("dst") " %{_ASA_ICMP}"},
    {"CISCOFW106015", "%{_ASA_VERDICT} \\(" UP_TO("\\)", "policy_id") " %{_ASA_FLOW}"},
    {"CISCOFW106021", "%{_ASA_VERDICT} reverse path check from " ADDRESS("src") " to " ADDRESS("dst") " on interface " TOKEN("interface")},
    {"CISCOFW106023", "%{CISCO_ACTION:action} " MAYBE("protocol ") "%{WORD:protocol} src " ENDPOINT("src") " dst " ENDPOINT("dst") MAYBE(" %{_ASA_ICMP}")
                      " by access-group \"?(?<policy_id>[^\" ]++)\"? %{_ASA_HASHES}"},
    {"CISCOFW106100", "access-list " TOKEN("policy_id") " %{_ASA_VERDICT} " UP_TO("/", "src_interface") ADDRESS("src") "\\(" DIGITS("src_port") "\\)"
                      IDENTITY("src") " -> " UP_TO("/", "dst_interface") ADDRESS("dst") "\\(" DIGITS("dst_port") "\\)" IDENTITY("dst") " hit-cnt "
                      DIGITS("hit_count") " %{CISCO_INTERVAL:interval} %{_ASA_HASHES}"},
    {"CISCOFW302010", DIGITS("connection_count") " in use, " DIGITS("connection_count_max") " most used"},
    {"CISCOFW302013_302014_302015_302016", "%{_ASA_VERDICT} connection " DIGITS("connection_id") " for " MAPPED("src") " to " MAPPED("dst")
                                           MAYBE(" duration %{TIME:duration} bytes " DIGITS("bytes")) MAYBE(" %{CISCO_REASON:reason}")
                                           MAYBE(" \\(" UP_TO("\\)", "user"))},
    {"CISCOFW302020_302021", "%{_ASA_VERDICT} connection for faddr " ADDRESS("dst") "/" DIGITS("icmp_seq_num") MAYBE("\\(" UP_TO("\\)", "fwuser"))
                             " gaddr " ADDRESS("src_xlated") "/" DIGITS("icmp_code_xlated") " laddr " ADDRESS("src") "/" DIGITS("icmp_code")
                             MAYBE(" \\(" UP_TO("\\)", "user"))},
    {"CISCOFW305011", "%{CISCO_ACTION:action} %{CISCO_XLATE_TYPE:xlate_type} %{WORD:protocol} translation from " ENDPOINT("src") " to "
                      INTERFACE("src_xlated") SOCKET("src_xlated")},
    {"CISCOFW710001_710002_710003_710005_710006", "%{WORD:protocol} (?:access|request) %{CISCO_ACTION:action} from " SOCKET("src") " to "
                                                  INTERFACE("dst") SOCKET("dst")},
    {0},
};
// clang-format on
