// Firewalls' logs, under the names and with the fields that Logstash's users know.
#include "vrl/grok/pieces.h"

// An ASA writes an endpoint as `outside:192.0.2.1/443(user)`, or as some part of that.
#define ADDRESS(side) "%{IP:" side "_ip}"
#define SOCKET(side) ADDRESS(side) "/" DIGITS(side "_port")
#define INTERFACE(side) UP_TO(":", side "_interface")
#define IDENTITY(side) MAYBE("\\(" UP_TO("\\)", side "_fwuser"))
#define ENDPOINT(side) INTERFACE(side) ADDRESS(side) MAYBE("/" DIGITS(side "_port")) IDENTITY(side)
#define MAPPED(side) INTERFACE(side) SOCKET(side) MAYBE(" \\(" SOCKET(side "_mapped") "\\)") IDENTITY(side)

#define FLOW "from " INTERFACE("src") SOCKET("src") " to " INTERFACE("dst") SOCKET("dst")
#define LISTED(side) UP_TO("/", side "_interface") ADDRESS(side) "\\(" DIGITS(side "_port") "\\)"
#define RATES(kind)                                                                             \
    "rate is " DIGITS("drop_rate_current_" kind) " per second, max configured rate is " DIGITS( \
        "drop_rate_max_" kind) ";"
#define ON_INTERFACE "[Ii]nterface (?<interface_name>.*)"

#define NETFILTER(key, pattern, field) " " key "=" FIELD(pattern, field)
#define TRANSLATED(side) " " side "-xlated ip=" TOKEN(side "_xlated_ip") " port=" DIGITS(side "_xlated_port")
#define JUNOS_FLOW(prefix) \
    "%{IP:" prefix "src-ip}/" DIGITS(prefix "src-port") "->%{IP:" prefix "dst-ip}/" DIGITS(prefix "dst-port")

// clang-format off
const NamedPattern grok_firewall_patterns[] = {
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
    {"_ASA_HITS", " hit-cnt " DIGITS("hit_count") " %{CISCO_INTERVAL:interval} %{_ASA_HASHES}"},
    {"CISCOFW106100", "access-list " TOKEN("policy_id") " %{_ASA_VERDICT} " LISTED("src") IDENTITY("src") " -> " LISTED("dst") IDENTITY("dst") "%{_ASA_HITS}"},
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
    {"_ASA_UNIT", "\\((?:Prim|Second)ary\\) "},
    {"CISCOFW104001", "%{_ASA_UNIT}Switching to ACTIVE - (?<switch_reason>.*)"},
    {"CISCOFW104002", "%{_ASA_UNIT}Switching to STANDBY - (?<switch_reason>.*)"},
    {"CISCOFW104003", "%{_ASA_UNIT}Switching to FAILED[.]"},
    {"CISCOFW104004", "%{_ASA_UNIT}Switching to OK[.]"},
    {"CISCOFW105003", "%{_ASA_UNIT}Monitoring on " ON_INTERFACE " waiting"},
    {"CISCOFW105004", "%{_ASA_UNIT}Monitoring on " ON_INTERFACE " normal"},
    {"CISCOFW105005", "%{_ASA_UNIT}Lost Failover communications with mate on " ON_INTERFACE},
    {"CISCOFW105008", "%{_ASA_UNIT}Testing " ON_INTERFACE},
    {"CISCOFW105009", "%{_ASA_UNIT}Testing on " ON_INTERFACE " (?:Failed|Passed)"},
    {"CISCOFW106100_2_3", "access-list " TOKEN("policy_id") " %{_ASA_VERDICT} for user '" UP_TO("'", "src_fwuser") " " LISTED("src") " -> " LISTED("dst") "%{_ASA_HITS}"},
    {"CISCOFW110002", "(?<reason>\\w[\\w ]*?) for %{WORD:protocol} from " INTERFACE("src") SOCKET("src") " to " SOCKET("dst")},
    {"CISCOFW304001", ADDRESS("src") IDENTITY("src") " Accessed URL " ADDRESS("dst") ":(?<dst_url>.*)"},
    {"CISCOFW313001_313004_313008", "%{_ASA_VERDICT} type=" DIGITS("icmp_type") ", code=" DIGITS("icmp_code") " from " ADDRESS("src") " on interface %{DATA:interface}"
                                    MAYBE(" to " ADDRESS("dst"))},
    {"CISCOFW313005", "(?<reason>\\w[\\w ]*?) for %{WORD:protocol} error message: %{WORD:err_protocol} src " ENDPOINT("err_src") " dst " ENDPOINT("err_dst")
                      " \\(type " DIGITS("err_icmp_type") ", code " DIGITS("err_icmp_code") "\\) on " TOKEN("interface") " interface[.] ++Original IP payload: "
                      "%{WORD:protocol} src " SOCKET("orig_src") IDENTITY("orig_src") " dst " SOCKET("orig_dst") IDENTITY("orig_dst")},
    {"CISCOFW321001", "Resource '" UP_TO("'", "resource_name") " limit of " DIGITS("resource_limit") " reached for system"},
    {"CISCOFW402117", "%{WORD:protocol}: Received a non-IPSec packet \\(protocol= " UP_TO("\\)", "orig_protocol") " from " ADDRESS("src") " to " ADDRESS("dst")},
    {"CISCOFW402119", "%{WORD:protocol}: Received an %{WORD:orig_protocol} packet \\(SPI= " UP_TO(",", "spi") " sequence number= " UP_TO("\\)", "seq_num")
                      " from " ADDRESS("src") " \\(user= " UP_TO("\\)", "user") " to " ADDRESS("dst") " that failed anti-replay checking"},
    {"CISCOFW419001", "%{_ASA_VERDICT} packet " FLOW ", reason: (?<reason>.*)"},
    {"CISCOFW419002", "(?<reason>\\w[\\w ]*?) " FLOW " with different initial sequence number"},
    {"CISCOFW500004", "(?<reason>\\w[\\w ]*?) for protocol=" UP_TO(",", "protocol") " from " SOCKET("src") " to " SOCKET("dst")},
    {"CISCOFW602303_602304", "%{WORD:protocol}: An %{CISCO_DIRECTION:direction} (?<tunnel_type>.*?) SA \\(SPI= " UP_TO("\\)", "spi") " between " ADDRESS("src")
                             " and " ADDRESS("dst") " \\(user= " UP_TO("\\)", "user") " has been %{CISCO_ACTION:action}"},
    {"CISCOFW713172", "Group = (?<group>.*), IP = " ADDRESS("src") ", Automatic NAT Detection Status: ++Remote end *+(?<is_remote_natted>.*?) *+behind a NAT device"
                      " ++This ++end *+(?<is_local_natted>.*?) *+behind a NAT device"},
    {"CISCOFW733100", "\\[ *+(?<drop_type>.*?) *+\\] drop " TOKEN("drop_rate_id") " exceeded[.] Current burst " RATES("burst") " Current average " RATES("avg")
                      " Cumulative total count is " DIGITS("drop_total_count")},

    // Linux's netfilter, and its front ends
    {"_HEX", "\\h++"},
    {"IPTABLES_TCP_FLAGS", "(?:(?:CWR|ECE|URG|ACK|PSH|RST|SYN|FIN) )*"},
    {"IPTABLES_TCP_PART", MAYBE("SEQ=%{INT:[iptables][tcp][seq]:int} ACK=%{INT:[iptables][tcp][ack]:int} ") "WINDOW=%{INT:[iptables][tcp][window]:int}"
                          " RES=0x%{_HEX:[iptables][tcp_reserved_bits]} %{IPTABLES_TCP_FLAGS:[iptables][tcp][flags]}"},
    {"IPTABLES4_FRAG", "(?:CE|DF|MF)(?: DF)?(?: MF)?"},
    {"IPTABLES4_PART", "SRC=%{IPV4:[source][ip]}" NETFILTER("DST", "IPV4", "[destination][ip]") NETFILTER("LEN", "INT", "[iptables][length]:int")
                       " TOS=(?:0x%{_HEX:[iptables][tos]}|0++) PREC=0x%{_HEX:[iptables][precedence_bits]}" NETFILTER("TTL", "INT", "[iptables][ttl]:int")
                       NETFILTER("ID", "INT", "[iptables][id]") MAYBE(" %{IPTABLES4_FRAG:[iptables][fragment_flags]}")
                       MAYBE(" FRAG: %{INT:[iptables][fragment_offset]:int}")},
    {"IPTABLES6_PART", "SRC=%{IPV6:[source][ip]}" NETFILTER("DST", "IPV6", "[destination][ip]") NETFILTER("LEN", "INT", "[iptables][length]:int")
                       " TC=(?:0x%{_HEX:[iptables][tos]}|[0-9]++)" NETFILTER("HOPLIMIT", "INT", "[iptables][ttl]:int")
                       NETFILTER("FLOWLBL", "INT", "[iptables][flow_label]")},
    {"IPTABLES", "IN=%{NOTSPACE:[observer][ingress][interface][name]}? OUT=%{NOTSPACE:[observer][egress][interface][name]}? "
                 MAYBE("MAC=" MAYBE("%{COMMONMAC:[destination][mac]}" MAYBE(":%{COMMONMAC:[source][mac]}")) "\\S*+ ++") "(?:%{IPTABLES4_PART}|%{IPTABLES6_PART}).*?"
                 NETFILTER("PROTO", "WORD", "[network][transport]") NETFILTER("SPT", "INT", "[source][port]:int")
                 NETFILTER("DPT", "INT", "[destination][port]:int") " %{IPTABLES_TCP_PART}?"},
    {"SHOREWALL", "%{SYSLOGTIMESTAMP:timestamp} %{NOTSPACE:[observer][hostname]} .*?Shorewall:%{WORD:[shorewall][firewall][type]}?:"
                  "%{WORD:[shorewall][firewall][action]}?.*?%{IPTABLES}"},
    {"SFW2_LOG_PREFIX", "SFW2-INext-%{NOTSPACE:[suse][firewall][action]}"},
    {"SFW2", "(?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp}) %{NOTSPACE:[observer][hostname]} .*?"
             "%{SFW2_LOG_PREFIX:[suse][firewall][log_prefix]} *%{IPTABLES}"},

    // Juniper: Junos and ScreenOS
    {"RT_FLOW_EVENT", "RT_FLOW_SESSION_(?:CLOSE|CREATE|DENY)"},
    {"_JUNOS_START", JUNOS_FLOW("") " " TOKEN("service") " "},
    {"_JUNOS_POLICY", " " TOKEN("policy-name") " " TOKEN("from-zone") " " TOKEN("to-zone") " "},
    {"_JUNOS_SESSION", "%{_JUNOS_START}" JUNOS_FLOW("nat-") " " TOKEN("src-nat-rule-name") " " TOKEN("dst-nat-rule-name") " " DIGITS("protocol-id") "%{_JUNOS_POLICY}"
                       DIGITS("session-id") " "},
    {"RT_FLOW1", "%{RT_FLOW_EVENT:event}: (?<close-reason>.*): %{_JUNOS_SESSION}[0-9]++\\(" DIGITS("sent") "\\) [0-9]++\\(" DIGITS("received") "\\) "
                 DIGITS("elapsed-time") " .*"},
    {"RT_FLOW2", "%{RT_FLOW_EVENT:event}: session created %{_JUNOS_SESSION}.*"},
    {"RT_FLOW3", "%{RT_FLOW_EVENT:event}: session denied %{_JUNOS_START}" DIGITS("protocol-id") "\\([0-9]++\\)%{_JUNOS_POLICY}.*"},
    {"NETSCREENSESSIONLOG", "%{SYSLOGTIMESTAMP:date} " TOKEN("device") " \\S+: NetScreen device_id=%{WORD:device_id}.*?: start_time=%{QUOTEDSTRING:start_time}"
                            " duration=" DIGITS("duration") " policy_id=" DIGITS("policy_id") " service=(?<service>.*?) proto=" DIGITS("proto")
                            " src zone=" TOKEN("src_zone") " dst zone=" TOKEN("dst_zone") " action=" TOKEN("action") " sent=" DIGITS("sent") " rcvd=" DIGITS("rcvd")
                            " src=" TOKEN("src_ip") " dst=" TOKEN("dst_ip") MAYBE(" src_port=" DIGITS("src_port") " dst_port=" DIGITS("dst_port"))
                            MAYBE(TRANSLATED("src")) MAYBE(TRANSLATED("dst")) " session_id=" DIGITS("session_id") " reason=(?<reason>.*)"},
    {0},
};
// clang-format on
