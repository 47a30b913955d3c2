#include "test.h"

#include "event/object.h"
#include "vrl/grok/grok.h"

TEST(grok_reads_the_lines_of_well_known_products)
{
    const struct {
        const char *pattern, *line, *field, *value;
    } cases[] = {
        {"HAPROXYHTTP",
         "Jan  3 04:05:06 lb1 haproxy[42]: 192.0.2.1:3317 [03/Jan/2021:04:05:06.655] www~ static/srv1 10/0/30/69/109 "
         "200 2750 - - ---- 1/1/1/1/0 0/0 {a.example} {} \"GET /a?b=1 HTTP/1.1\"",
         "http_request", "/a?b=1"},
        {"HAPROXYTCP",
         "Jan  3 04:05:06 lb1 haproxy[42]: 192.0.2.1:3317 [03/Jan/2021:04:05:06.655] db pg/srv2 0/-1/5007 212 -- "
         "0/0/0/0/3 0/0",
         "time_backend_connect", "-1"},
        {"S3_ACCESS_LOG",
         "79a5 photos [03/Jan/2021:04:05:06 +0000] 192.0.2.1 - 3E57 REST.GET.OBJECT a.png \"GET /a.png HTTP/1.1\" 200 "
         "- 113 - 7 - \"-\" \"curl/8\" -",
         "request_time_ms", "7"},
        {"ELB_ACCESS_LOG",
         "2021-01-03T04:05:06.000007Z lb1 192.0.2.1:2817 10.0.0.1:80 0.00007 0.001 0.00005 200 200 0 29 \"GET "
         "http://a.example:80/a?b=1 HTTP/1.1\"",
         "params", "?b=1"},
        {"POSTGRESQL", "01/03/2021 04:05:06 UTC ann 5ff1.2a 42", "pid", "42"},
        {"MONGO_LOG", "Jan  3 04:05:06 [conn4] end connection", "component", "conn4"},
        {"MONGO3_LOG", "2021-01-03T04:05:06.007+0100 I NETWORK  [conn4] end connection", "context", "conn4"},
        {"REDISLOG", "[42] 03 Jan 04:05:06.007 * Ready", "pid", "42"},
        {"REDISMONLOG", "1609646706.000007 [0 192.0.2.1:6080] \"set\" \"k\" \"v\"", "command", "set"},
        {"RUBY_LOGGER", "W, [2021-01-03T04:05:06.000007 #42]  WARN -- shop: slow: 3 s", "message", "slow: 3 s"},
        {"SQUID3",
         "1609646706.007     19 192.0.2.1 TCP_MISS/200 512 GET http://a.example/ - HIER_DIRECT/198.51.100.1 text/html",
         "server", "198.51.100.1"},
        {"CISCO_TAGGED_SYSLOG", "<166>Jan 03 2021 04:05:06 fw1 : %ASA-6-302010: 1 in use", "ciscotag", "ASA-6-302010"},
        {"CISCOFW106001",
         "Inbound TCP connection denied from 192.0.2.1/80 to 10.0.0.1/4000 flags SYN ACK on interface outside",
         "tcp_flags", "SYN ACK"},
        {"CISCOFW106006_106007_106010", "Deny inbound UDP from 192.0.2.1/53 to 10.0.0.1/4000 due to DNS Response",
         "reason", "DNS Response"},
        {"CISCOFW106014", "Deny inbound icmp src outside:192.0.2.1 dst inside:10.0.0.1 (type 8, code 0)", "icmp_type",
         "8"},
        {"CISCOFW106015", "Deny TCP (no connection) from 192.0.2.1/80 to 10.0.0.1/4000 flags RST on interface outside",
         "policy_id", "no connection"},
        {"CISCOFW106021", "Deny UDP reverse path check from 192.0.2.1 to 10.0.0.1 on interface outside", "interface",
         "outside"},
        {"CISCOFW106023", "Deny tcp src outside:192.0.2.1/80 dst inside:10.0.0.1/22 by access-group \"in\" [0x0, 0x1]",
         "hashcode2", "0x1"},
        {"CISCOFW106100",
         "access-list in permitted tcp outside/192.0.2.1(80) -> inside/10.0.0.1(22) hit-cnt 1 first hit [0x0, 0x1]",
         "dst_port", "22"},
        {"CISCOFW302010", "7 in use, 9 most used", "connection_count_max", "9"},
        {"CISCOFW302013_302014_302015_302016",
         "Teardown TCP connection 7 for outside:192.0.2.1/80 to inside:10.0.0.1/4000 duration 0:00:30 bytes 512 TCP "
         "FINs",
         "reason", "TCP FINs"},
        {"CISCOFW302020_302021",
         "Built outbound ICMP connection for faddr 192.0.2.1/0 gaddr 198.51.100.1/7 laddr 10.0.0.1/7", "src_xlated_ip",
         "198.51.100.1"},
        {"CISCOFW305011", "Built dynamic TCP translation from inside:10.0.0.1/4000 to outside:198.51.100.1/4001",
         "src_xlated_port", "4001"},
        {"CISCOFW710001_710002_710003_710005_710006",
         "TCP access denied by ACL from 192.0.2.1/4000 to outside:198.51.100.1/22", "action", "denied by ACL"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Error err;
        Value fields;
        Grok *grok = grok_new(str_of(arena_format(scratch, "%%{%s}", cases[i].pattern)), &err);
        if (!grok || grok_match(grok, scratch, str_of(cases[i].line), &fields, &err) != REGEX_HIT)
            fail_msg("%s does not read its line", cases[i].pattern);
        const Value *value = object_get(fields.object, key_of(str_of(cases[i].field)));
        assert_non_null(value);
        expect_str(as_str(*value), cases[i].value);
        grok_free(grok);
    }
}
