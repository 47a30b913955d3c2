// The named patterns. Their names and fields are the ones that Logstash's and Datadog's users know. A name that starts
// with an underscore is a piece of others.
#include "vrl/grok/internal.h"

#include "base/suggest.h"

// clang-format off
static const NamedPattern general_patterns[] = {
    // Text and numbers
    {"DATA", ".*?"},
    {"GREEDYDATA", ".*"},
    {"SPACE", "\\s*"},
    {"NOTSPACE", "\\S+"},
    {"WORD", "\\b\\w++"},
    {"INT", "[-+]?[0-9]+"},
    {"NONNEGINT", "\\b[0-9]++\\b"},
    {"POSINT", "(?!0)%{NONNEGINT}"},
    {"NUMBER", "(?<![-+.0-9])[-+]?(?>[0-9]*\\.[0-9]+|[0-9]+)"},
    {"BASE10NUM", "%{NUMBER}"},
    {"BASE16NUM", "(?<!\\h)[-+]?(?:0x)?\\h+"},
    {"BASE16FLOAT", "\\b(?<![.\\h])[-+]?(?:0x)?\\h*\\.?\\h+\\b"},
    {"QUOTEDSTRING", "(?<!\\\\)(?:\"[^\"\\\\]*+(?:\\\\.[^\"\\\\]*+)*+\"|'(?:[^'\\\\]++|\\\\.)*+'|`(?:[^`\\\\]++|\\\\.)*+`)"},
    {"QS", "%{QUOTEDSTRING}"},
    {"UUID", "\\h{8}-\\h{4}-\\h{4}-\\h{4}-\\h{12}"},
    {"URN", "urn:%{_ALNUM}[-a-zA-Z0-9]{0,31}:(?:[-a-zA-Z0-9!#$'()*+,./:;=?@_]|%\\h\\h)+"},
    {"LOGLEVEL", "(?i:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|err(?:or)?|severe|crit(?:ical)?|alert|fatal|emerg(?:ency)?)"},
    {"_ALNUM", "[a-zA-Z0-9]"},

    // People and machines
    {"USERNAME", "[-.0-9A-Z_a-z]+"},
    {"USER", "%{USERNAME}"},
    {"EMAILLOCALPART", "%{_ALNUM}[-a-zA-Z0-9!#$%&'*+./:=?^_`|~]{0,63}"},
    {"EMAILADDRESS", "%{EMAILLOCALPART}@%{HOSTNAME}"},
    {"COMMONMAC", "\\h\\h(?::\\h\\h){5}"},
    {"WINDOWSMAC", "\\h\\h(?:-\\h\\h){5}"},
    {"CISCOMAC", "\\h{4}\\.\\h{4}\\.\\h{4}"},
    {"MAC", "%{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}"},
    {"_OCTET", "(?>[01][0-9][0-9]|2(?:[0-4][0-9]|5[0-5])|[0-9][0-9]?)(?![0-9])"},
    {"IPV4", "(?<![0-9])%{_OCTET}(?:\\.%{_OCTET}){3}"},
    {"_HEXTETS", "\\h{1,4}(?::\\h{1,4}){0,6}"},
    {"IPV6", "(?=\\h{0,4}+:)(?:(?:\\h{1,4}:){6}(?:%{IPV4}|\\h{1,4}:\\h{1,4})|%{_HEXTETS}?::(?:(?:\\h{1,4}:){0,5}%{IPV4}|%{_HEXTETS})?)(?:%[-.\\w]+)?"},
    {"IP", "%{IPV4}|%{IPV6}"},
    {"_LABEL", "%{_ALNUM}[-a-zA-Z0-9]{0,62}"},
    {"HOSTNAME", "\\b%{_LABEL}(?:\\.%{_LABEL})*\\.?"},
    {"IPORHOST", "%{IP}|%{HOSTNAME}"},
    {"HOSTPORT", "%{IPORHOST}:%{POSINT}"},

    // Paths and URIs
    {"UNIXPATH", "/(?:[-\\w/!$%+,.:@~]|\\\\.)*"},
    {"WINPATH", "(?:[a-zA-Z]++:|\\\\)\\\\[^*?]*"},
    {"PATH", "%{UNIXPATH}|%{WINPATH}"},
    {"TTY", "/dev/(?:tty|pts)\\w*/?[0-9]+"},
    {"URIPROTO", "[a-zA-Z][-+.a-zA-Z0-9]+"},
    {"URIHOST", "%{IPORHOST}(?::%{POSINT:port})?"},
    {"URIPATH", "/[!#-;=@-Z_a-{}~]*"},
    {"URIPARAM", "\\?[!#-Z\\[\\]_a-~]*"},
    {"URIPATHPARAM", "%{URIPATH}%{URIPARAM}?"},
    {"_LOGIN", "%{USERNAME}(?::[^@]*+)?@"},
    {"URI", "%{URIPROTO}://%{_LOGIN}?%{URIHOST}?%{URIPATHPARAM}?"},

    // Dates and times. Months may be in German too.
    {"YEAR", "[0-9]{2}(?:[0-9]{2})?"},
    {"MONTH", "\\b(?i:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|m(?:\\xe4)?rz?|apr(?:il)?|ma[yi]|jun[ei]?|jul[yi]?|aug(?:ust)?|sep(?:tember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?)\\b"},
    {"MONTHNUM2", "1[012]|0[1-9]"},
    {"MONTHNUM", "%{MONTHNUM2}|[1-9]"},
    {"MONTHDAY", "[12][0-9]|3[01]|0?[1-9]"},
    {"DAY", "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun"},
    {"HOUR", "[01][0-9]|2[0-3]|[0-9]"},
    {"MINUTE", "[0-5][0-9]"},
    {"SECOND", "(?:%{MINUTE}|60|[0-9])(?:[.,:][0-9]+)?"},
    {"ISO8601_SECOND", "%{SECOND}"},
    {"TIME", "%{HOUR}:%{MINUTE}:%{SECOND}(?![0-9])"},
    {"TZ", "UTC|[ACEMP][DS]T"},
    {"ISO8601_TIMEZONE", "[-+]%{HOUR}:?%{MINUTE}|Z"},
    {"_ISO_DATE", "%{YEAR}-%{MONTHNUM}-%{MONTHDAY}"},
    {"TIMESTAMP_ISO8601", "%{_ISO_DATE}[ T]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?"},
    {"DATE_US", "%{MONTHNUM}[-/]%{MONTHDAY}[-/]%{YEAR}"},
    {"DATE_EU", "%{MONTHDAY}[-./]%{MONTHNUM}[-./]%{YEAR}"},
    {"DATE", "%{DATE_US}|%{DATE_EU}"},
    {"DATESTAMP", "%{DATE}[ -]%{TIME}"},
    {"_NAMED_DAY", "%{DAY} %{MONTH} %{MONTHDAY}"},
    {"DATESTAMP_RFC822", "%{_NAMED_DAY} %{YEAR} %{TIME} %{TZ}"},
    {"DATESTAMP_OTHER", "%{_NAMED_DAY} %{TIME} %{TZ} %{YEAR}"},
    {"HTTPDERROR_DATE", "%{_NAMED_DAY} %{TIME} %{YEAR}"},
    {"DATESTAMP_RFC2822", "%{DAY}, %{MONTHDAY} %{MONTH} %{YEAR} %{TIME} %{ISO8601_TIMEZONE}"},
    {"DATESTAMP_EVENTLOG", "%{YEAR}%{MONTHNUM2}%{MONTHDAY}%{HOUR}%{MINUTE}%{SECOND}"},
    {"HTTPDATE", "%{MONTHDAY}/%{MONTH}/%{YEAR}:%{TIME} %{INT}"},
    {"SYSLOGTIMESTAMP", "%{MONTH} ++%{MONTHDAY} %{TIME}"},
    {"CISCOTIMESTAMP", "%{MONTH} ++%{MONTHDAY} (?:%{YEAR} )?%{TIME}"},

    // Syslog
    {"PROG", "[!-Z\\\\\\^-~]+"},
    {"SYSLOGPROG", "%{PROG:program}(?:\\[%{POSINT:pid}\\])?"},
    {"SYSLOGHOST", "%{IPORHOST}"},
    {"SYSLOGFACILITY", "<%{NONNEGINT:facility}\\.%{NONNEGINT:priority}>"},
    {"_SYSLOG_ORIGIN", "(?: %{SYSLOGFACILITY})? %{IPORHOST:logsource}"},
    {"SYSLOGBASE", "%{SYSLOGTIMESTAMP:timestamp}%{_SYSLOG_ORIGIN} %{SYSLOGPROG}:"},
    {"SYSLOGBASE2", "(?:%{TIMESTAMP_ISO8601:timestamp8601}|%{SYSLOGTIMESTAMP:timestamp})%{_SYSLOG_ORIGIN}(?: %{SYSLOGPROG}:)?"},
    {"SYSLOGLINE", "%{SYSLOGBASE2} (?<message>.*)"},
    {"CRON_ACTION", "[ A-Z]+"},
    {"CRONLOG", "%{SYSLOGBASE} \\(%{USERNAME:user}\\) %{CRON_ACTION:action} \\((?<message>.*?)\\)"},
    {"SYSLOGPAMSESSION", "%{SYSLOGBASE} (?<message>(?<pam_module>\\w++)\\((?<pam_caller>[^)]*+)\\): session (?<pam_session_state>\\w++)"
                         " for user %{USERNAME:username}(?: by (?<pam_by>.*))?.*)"},
    {"SYSLOG5424PRINTASCII", "[\\x21-\\x7e]+"},
    {"SYSLOG5424PRI", "<(?<syslog5424_pri>[0-9]++)>"},
    {"SYSLOG5424SD", "(?:\\[(?:[^\\]\"]++|%{QUOTEDSTRING})*+\\])+"},
    {"SYSLOG5424BASE", "%{SYSLOG5424PRI}(?<syslog5424_ver>[0-9]++) ++(?:-|%{TIMESTAMP_ISO8601:syslog5424_ts}) ++(?:-|%{IPORHOST:syslog5424_host})"
                       " ++(?:-|(?<syslog5424_app>\\S++)) ++(?:-|(?<syslog5424_proc>\\S++)) ++(?:-|(?<syslog5424_msgid>\\S++))"
                       " +(?:-|%{SYSLOG5424SD:syslog5424_sd})?"},
    {"SYSLOG5424LINE", "%{SYSLOG5424BASE} +(?<syslog5424_msg>.*)"},

    // Apache
    {"HTTPDUSER", "%{USERNAME}(?=[ \"]|$)|%{EMAILADDRESS}|%{USERNAME}"},
    {"_HTTP_VERSION", " HTTP/%{NUMBER:httpversion}"},
    {"_REQUEST", "%{WORD:verb} %{NOTSPACE:request}%{_HTTP_VERSION}?|%{DATA:rawrequest}"},
    {"HTTPD_COMMONLOG", "%{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth} \\[%{HTTPDATE:timestamp}\\] \"%{_REQUEST}\""
                        " %{NUMBER:response} (?:%{NUMBER:bytes}|-)"},
    {"HTTPD_COMBINEDLOG", "%{HTTPD_COMMONLOG} %{QUOTEDSTRING:referrer} %{QUOTEDSTRING:agent}"},
    {"COMMONAPACHELOG", "%{HTTPD_COMMONLOG}"},
    {"COMBINEDAPACHELOG", "%{HTTPD_COMBINEDLOG}"},
    {"_HTTPD_ERROR_START", "\\[%{HTTPDERROR_DATE:timestamp}\\] \\["},
    {"HTTPD20_ERRORLOG", "%{_HTTPD_ERROR_START}%{LOGLEVEL:loglevel}\\](?: \\[client %{IPORHOST:clientip}\\])? %{GREEDYDATA:message}"},
    {"HTTPD24_ERRORLOG", "%{_HTTPD_ERROR_START}(?<module>\\w++):%{LOGLEVEL:loglevel}\\] \\[pid (?<pid>[0-9]++)(?::tid (?<tid>[0-9]++))?\\]"
                         "(?: \\((?<proxy_errorcode>[0-9]++)\\)(?<proxy_message>.*?):)?(?: \\[client %{IPORHOST:clientip}:(?<clientport>[0-9]++)\\])?"
                         "(?: (?<errorcode>.*?):)? %{GREEDYDATA:message}"},
    {"HTTPD_ERRORLOG", "%{HTTPD20_ERRORLOG}|%{HTTPD24_ERRORLOG}"},

    // Java
    {"_JAVA_NAME", "[$A-Z_a-z][$0-9A-Z_a-z]*"},
    {"JAVACLASS", "%{_JAVA_NAME}(?:\\.%{_JAVA_NAME})*"},
    {"JAVAMETHOD", "%{_JAVA_NAME}|<init>|<clinit>"},
    {"JAVAFILE", "[-. 0-9A-Z_a-z]+"},
    {"JAVATHREAD", "[A-Z][A-Z]-Processor[0-9]+"},
    {"JAVALOGMESSAGE", ".*"},
    {"JAVASTACKTRACEPART", "\\s*at %{JAVACLASS:class}\\.%{JAVAMETHOD:method}\\(%{JAVAFILE:file}(?::(?<line>[0-9]++))?\\)"},
    {"CATALINA_DATESTAMP", "%{MONTH} %{MONTHDAY}, [0-9]{4} %{TIME} [AP]M"},
    {"TOMCAT_DATESTAMP", "%{_ISO_DATE} %{TIME} %{ISO8601_TIMEZONE}"},
    {"CATALINALOG", "%{CATALINA_DATESTAMP:timestamp} %{JAVACLASS:class} (?<logmessage>.*)"},
    {"TOMCATLOG", "%{TOMCAT_DATESTAMP:timestamp} [|] %{LOGLEVEL:level} [|] %{JAVACLASS:class} - (?<logmessage>.*)"},

    // Datadog's matchers
    {"data", ".*?"},
    {"greedyData", ".*"},
    {"space", "\\s+"},
    {"notSpace", "\\S+"},
    {"word", "%{WORD}"},
    {"_EXPONENT", "[Ee]%{INT}"},
    {"integerStr", "%{INT}"},
    {"integerExtStr", "%{INT}%{_EXPONENT}?"},
    {"numberStr", "[-+]?(?=\\.?[0-9])[0-9]*+(?:\\.[0-9]*+)?+"},
    {"numberExtStr", "%{numberStr}%{_EXPONENT}?"},
    {"doubleQuotedString", "\"[^\"]*+\""},
    {"singleQuotedString", "'[^']*+'"},
    {"quotedString", "%{doubleQuotedString}|%{singleQuotedString}"},
    {"qs", "%{quotedString}"},
    {"uuid", "%{UUID}"},
    {"user", "[-.\\w]+"},
    {"commonMac", "%{COMMONMAC}"},
    {"windowsMac", "%{WINDOWSMAC}"},
    {"ciscoMac", "%{CISCOMAC}"},
    {"mac", "%{MAC}"},
    {"ipv4", "%{IPV4}"},
    {"ipv6", "%{IPV6}"},
    {"ip", "%{IP}"},
    {"_LOOSE_LABEL", "%{_ALNUM}[-_a-zA-Z0-9]{0,62}"},
    {"hostname", "\\b%{_LOOSE_LABEL}(?:\\.%{_LOOSE_LABEL})*\\.?"},
    {"host", "%{hostname}"},
    {"ipOrHost", "%{IP}|%{hostname}"},
    {"port", "(?!0)[0-9]{1,5}"},
    {"hostPort", "%{ipOrHost}:%{port}"},
    {"unixPath", "%{UNIXPATH}"},
    {"winPath", "%{WINPATH}"},
    {"path", "%{PATH}"},
    {"tty", "%{TTY}"},
    {"uriProto", "[a-zA-Z][+a-zA-Z]*"},
    {"uriHost", "%{ipOrHost}(?::%{port})?"},
    {"uriPath", "%{URIPATH}"},
    {"uriParam", "%{URIPARAM}"},
    {"uriPathParam", "%{URIPATHPARAM}"},
    {"uri", "%{uriProto}://%{_LOGIN}?%{uriHost}?%{URIPATHPARAM}?"},
    {0},
};
// clang-format on

static const NamedPattern *const lists[] = {general_patterns, grok_product_patterns, grok_firewall_patterns,
                                            grok_nagios_patterns, grok_bacula_patterns};

Str grok_pattern_find(Str name)
{
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const NamedPattern *each = lists[i]; each->name; each++)
            if (str_is(name, each->name))
                return str_of(each->pattern);
    return (Str){0};
}

Str grok_pattern_nearest(Str name)
{
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const NamedPattern *each = lists[i]; each->name; each++)
            if (each->name[0] != '_')
                suggestion_offer(&suggestion, str_of(each->name));
    return suggestion_is_close(&suggestion) ? suggestion.nearest : STR("");
}
