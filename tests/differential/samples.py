"""Arguments that get past a function's first check. Bytes and Code are values that JSON cannot carry."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Code:
    """A constant in VRL's own syntax."""

    text: str


def regexes(*patterns: str) -> list[Any]:
    return [Code(f"r'{pattern}'") for pattern in patterns]


def words(text: str) -> list[Any]:
    return list(text.split())


TEXTS: list[Any] = [
    *["", "a", " ", ",", "ab", "Link DOWN on eth0", "a,b,,c", "a=1 b=2", " padded\t\n", "12", "-1.5e3", "true", "inf"],
    *["XMLHttpRequest2Go", "in-octets_total v2", "Straße ΟΔΟΣ İi", "e\u0301👩\u200d💻🇳🇴🇸🇪", "\u00a0x\u2003", "a\0b"],
    *[
        'say "hi" \\ bye\r\n',
        "/var/log/./app.log",
        "../a//b/",
        "100% a+b/c?d",
        "$1-${x}$$",
        "\x1b[1;31mred\x1b]0;t\x07!",
    ],
    *[b"a\xffb\xe2\x82", '{"a": [1, 2.0, null]}', "id 123-45-6789"],
]
REGEXES = regexes(
    *["", ".", r"\d+", r"(?P<x>\w)(\s)?", "(?i)down|up", "^a|b$", r"\b", "[^a-z]*", r"(?P<x>a)|(?P<y>b)", r"\p{Lu}\pL"],
    *[r"(?m)^.+?$", r"[\W&&\S]", r"(?s).{2,3}", r"[[:alpha:]]+", r"(?x) a \, b", r"\<\w", r"(?i)ß|σ", r"\B.", "(a*)*b"],
)
BY_KIND: dict[str, list[Any]] = {
    "string": TEXTS,
    "integer": [0, 1, 2, 3, 5, 10, 16, -1, -2, 255, 1000, -123456, 1700000000, 2**63 - 1, -(2**63)],
    "float": [0.0, 1.0, 0.5, -2.5, 1234.5678, 0.1 + 0.2, 1e-7, 59.91, -123456.789, 1e15, 1e21, 1 / 3],
    "boolean": [True, False],
    "null": [None],
    "regex": REGEXES,
    "timestamp": [
        Code(f"t'{time}Z'")
        for time in words("1970-01-01T00:00:00 2021-01-03T14:05:06.007 1969-12-31T23:59:59.999999 2400-02-29T00:00:00")
    ],
    "array": [
        *[
            [],
            ["a"],
            ["a", "b", "a"],
            ["x", 0],
            [1, 2.0, 1],
            [None, "", "-", [], {}],
            [[1, 2], [3, [4]]],
            ["a,b", 'q"'],
        ],
        *[[["a", 1], ["b", 2]], [{"key": "k", "value": 1}], [{"a": {"b": 1}}, 2], ["a", -1], [0], [""]],
    ],
    "object": [
        *[{}, {"a": 1}, {"b": "x y", "a": True, "c": False}, {"a": {"b": [1, {"c": None}]}, "x": [1, 2]}],
        *[{"a.b": 1, "a.c": {"d.e": 2}, "a": 3}, {"a": "", "b": {}, "c": [None], "d": "-"}, {"k=": 'v"\n', "f": 1.0}],
    ],
}

ADDRESSES = words(
    "192.0.2.77 10.0.0.1 0.0.0.0 255.255.255.255 ::1 :: ::ffff:1.2.3.4 ::1.2.3.4 2001:db8:0:0:1:0:0:1 fe80::"
)
SEPARATORS = [",", " ", ".", ";", "", "::"]
JSON = ['{"a": [1, 2.0, {"b": null}], "c": "\\u00e9"}', "1e3"]
DOMAINS = words(
    "www.example.co.uk Bücher.example xn--bcher-kva.example a.b.github.io 例え.テスト faß.de a_b.-c.com. ☃.net"
)
CHARSETS = words("utf-8 latin1 UTF-16LE utf-16be shift_jis euc-kr gb2312 windows-1251 iso-8859-2 koi8-r euc-jp big5")
TIMES = [
    ("%+", "2021-01-03T04:05:06.5+01:00"),
    ("%+", "2021-01-03 04:05:06Z"),
    ("%F %T%.f", "2021-10-31 02:30:00.123456"),
    ("%d/%b/%Y:%T %z", "03/Jan/2021:04:05:06 -0700"),
    ("%s%.3f", "1609646706.250"),
    ("%a %e %B %y %l:%M %p", "Sun  3 January 21  4:05 pm"),
    ("%G-W%V-%u %R%:z", "2020-W53-7 04:05+05:30"),
    ("%Y%j%H%M%S%6f %Z", "2021003040506000007 UTC"),
    ("%c|%U %W %C %q|%-d%_m", "Sun Jan  3 04:05:06 2021|01 00 20 1|3 1"),
    ("%D %r %#z", "01/03/21 04:05:06 AM +01"),
]
ACCESS = '192.0.2.1 - bob [03/Jan/2021:04:05:06 +0100] "GET /a?b=1 HTTP/1.1" 200 512'
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.1.2 Safari/537.36"
SYSLOG = [
    '<34>1 2021-01-03T04:05:06.5Z gpu07 app 42 ID7 [a@1 k="v\\]" n="2"][b] disk full',
    "<13>Jan  3 04:05:06 gpu07 sshd[42]: Accepted key",
    "Jan  3 2021 04:05:06 gpu07 cron: ran",
    "<190>2021-01-03T04:05:06+01:00 gpu07 app: up",
]
PAIRS = ['a=1 b="x y" c', "a=1,b=2,a=3", 'k: \'v w\'; l : "\\""', "a= b==c =d"]
CIPHERS = [
    *[f"AES-{bits}-{mode}" for bits in (128, 192, 256) for mode in words("CFB OFB CTR CTR-LE ctr-be SIV")],
    *[f"AES-{bits}-CBC-{pad}" for bits in (128, 256) for pad in words("PKCS7 ANSIX923 ISO7816 ISO10126")],
    *words("CHACHA20-POLY1305 XCHACHA20-POLY1305 XSALSA20-POLY1305"),
]
KEY = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/"
SEARCHED = {"message": "link down on eth0", "host": "gpu07", "tags": ["env:prod", "up"], "a": {"ms": 250, "f": 1.5}}

# By "function.parameter", or by the parameter alone.
BY_NAME: dict[str, list[Any]] = {
    **{
        f"{name}.value": ADDRESSES
        for name in words("ip_aton ip_pton ip_subnet ip_to_ipv6 ipv6_to_ipv4 is_ipv4 is_ipv6")
    },
    **dict.fromkeys(words("ip ip_cidr_contains.value source_ip destination_ip"), ADDRESSES),
    **dict.fromkeys(words("encode_punycode.value decode_punycode.value parse_etld.value"), DOMAINS),
    **dict.fromkeys(words("from_charset to_charset"), CHARSETS),
    **dict.fromkeys(words("delimiter separator field_delimiter grouping_separator"), SEPARATORS),
    **dict.fromkeys(words("parse_syslog.value parse_linux_authorization.value"), SYSLOG),
    **dict.fromkeys(words("parse_key_value.value parse_logfmt.value"), PAIRS),
    **dict.fromkeys(words("encrypt.algorithm decrypt.algorithm"), CIPHERS),
    **dict.fromkeys(words("encrypt_ip.mode decrypt_ip.mode"), words("aes128 pfx")),
    **dict.fromkeys(
        words("to_unix_timestamp.unit from_unix_timestamp.unit"), words("seconds milliseconds nanoseconds")
    ),
    **dict.fromkeys(words("parse_json.value is_json.value"), JSON),
    "key": [KEY[:16], KEY[:24], KEY[:32], KEY[:32], KEY],
    "iv": [KEY[:16], KEY[:16], KEY[:16], KEY[:12], KEY[:24]],
    "cidr": [*words("192.0.2.0/24 10.0.0.1 10.0.0.1/8 ::/0 2001:db8::/32 0.0.0.0/0"), ["10.0.0.0/8", "::1/128"]],
    "subnet": words("/8 /26 /32 /64 /129 255.255.0.0 ffff:ffff::"),
    "protocol": [1, 6, 17, 46, 58, 132],
    "charset": words("standard url_safe"),
    "ascii_set": words("NON_ALPHANUMERIC CONTROLS FRAGMENT QUERY SPECIAL PATH USERINFO COMPONENT WWW_FORM_URLENCODED"),
    "original_case": words("camelCase PascalCase SCREAMING_SNAKE snake_case kebab-case"),
    "excluded_boundaries": [[], ["acronym"], ["lower_digit", "digit_upper"], ["lower_upper"]],
    "segmentation": words("byte codepoint grapheme"),
    "measurement_unit": words("kilometers miles"),
    "timezone": words("UTC local Europe/Oslo America/St_Johns Mars/Base"),
    "timestamp_format": ["%d/%b/%Y:%T %z", "%+"],
    "scale": [0, 1, 2, 9],
    "precision": [0, 1, 2, -1, -2, 12],
    "compression_level": [1, 3, 6, 9, 11],
    "buf_size": [1, 100, 100000],
    "max_depth": [0, 1, 2, 128, 129],
    "key_value_delimiter": ["=", ":", "=>"],
    "whitespace": words("strict lenient"),
    "level": words("trace debug info warn error"),
    "patterns": [REGEXES[2:4], REGEXES[4:5], []],
    "filters": [REGEXES[2:4], ["us_social_security_number"], [{"type": "pattern", "patterns": ["a", REGEXES[4]]}]],
    "redactor": [
        *words("full sha2 sha3"),
        {"type": "text", "replacement": "$0"},
        {"type": "sha2", "variant": "SHA-256", "encoding": "base16"},
    ],
    "query": [
        *["down", '"link down"', "link eth*", "host:gpu* AND -env:dev", "@a.ms:[100 TO 300] OR up", "@a.f:>1", "*:*"],
        *["_exists_:env _missing_:@b", "NOT (host:(a OR gpu07) tags:up)", "env:p*d", "@a.ms:{* TO 250}", "host:<=h"],
    ],
    "match_datadog_query.value": [SEARCHED, SEARCHED | {"message": 7, "tags": ["env:dev"]}, {}],
    "crc.algorithm": words(
        "CRC_3_GSM CRC_5_USB CRC_12_UMTS crc_16_riello CRC_32_ISCSI CRC_32_BZIP2 CRC_64_XZ CRC_82_DARC"
    ),
    "hmac.algorithm": words("SHA1 sha-224 SHA-256 SHA-384 SHA-512"),
    "sha2.variant": words("SHA-224 SHA-256 SHA-384 SHA-512 SHA-512/224 SHA-512/256"),
    "sha3.variant": words("SHA3-224 SHA3-256 SHA3-384 SHA3-512"),
    "xxhash.variant": words("XXH32 xxh64 XXH3-64 XXH3-128"),
    "is_json.variant": words("object array string number bool null"),
    "ip_ntop.value": [b"\x01\x02\x03\x04", b"\0" * 15 + b"\x01", b"\x20\x01" + b"\0\0\0\x01" * 3 + b"\0\0"],
    "decode_base16.value": words("7570 C3a9 00ff"),
    "decode_base64.value": words("dXA= dXA -_8= +/8= YWJj YQ=="),
    "decode_percent.value": words("50%25%20full %c3%A9%ff %2 a+b"),
    "decode_charset.value": ["plain", b"20\xb0C \x80\x81", b"\xff\xfea\0", b"\xb0\xa1\xb0\xa2"],
    "encode_charset.value": ["plain", "20°C €", "日本語", "Привет ☃"],
    "decode_mime_q.value": ["Re: =?latin1?Q?20=B0C_in?= =?utf-8?b?dXA=?= x", "?b?dXA=", "utf-8?Q?a=3Db_"],
    "uuid_from_friendly_id.value": words("1z 7n42DGM5Tflk9n8mt7Fhc7 7n42DGM5Tflk9n8mt7Fhc8"),
    "to_syslog_severity.value": words("emerg panic err error warn warning notice debug"),
    "to_syslog_facility_code.value": words("kern solaris-cron security local7"),
    "to_regex.value": [regex.text[2:-1] for regex in REGEXES],
    "format_timestamp.format": [form for form, _ in TIMES] + ["%::z %:::z %f %.9f %k%P %v %x %h %g %w%n%%"],
    "parse_int.value": words("0 42 -42 +7 0x1f 0b101 0o17 017 zz 9223372036854775807 -9223372036854775808"),
    "parse_duration.value": ["1005ms", "1.5 h", "1h 30m5s", ".5d", "2w", "10µs", "3ns"],
    "parse_duration.unit": words("ns us µs ms cs ds s m h d w"),
    "parse_bytes.value": ["1.5 GiB", "1024", "5k", "1_000 kB", "1e3MB", "2.5eib", "7 b"],
    "parse_bytes.unit": words("B KiB KB kB MiB MB GB EiB"),
    "parse_bytes.base": ["2", "10"],
    "parse_common_log.value": [ACCESS, "- - - - - - -"],
    "parse_apache_log.value": [
        *[ACCESS, f'{ACCESS} "http://a.example/" "{BROWSER}"'],
        "[03/Jan/2021:04:05:06 +0100] [core:error] [pid 4:tid 7] [client 192.0.2.1:80] no such file",
    ],
    "parse_apache_log.format": words("common combined error"),
    "parse_nginx_log.value": [
        *[f'{ACCESS} "-" "curl/8"', f'{ACCESS} "-" "curl/8" "2.5"'],
        f'{ACCESS} "-" "curl/8" 80 0.1 [app-80] [] 10.0.0.1:80 512 0.1 200 a1b2',
        '2021/01/03 04:05:06 [error] 7#7: *1 open() failed, client: 192.0.2.1, server: a, request: "GET / HTTP/1.1"',
    ],
    "parse_nginx_log.format": words("combined error ingress_upstreaminfo main"),
    "parse_aws_alb_log.value": [
        'http 2021-01-03T04:05:06.000007Z app/lb/1 192.0.2.1:80 10.0.0.1:80 0.001 0.002 0.000 200 200 34 366 "GET '
        'http://a.example:80/ HTTP/1.1" "curl/8" - - arn:tg "Root=1-2" "-" "-" 0 2021-01-03T04:05:06.000001Z "forward" '
        '"-" "-" "10.0.0.1:80" "200" "-" "-" TID_1'
    ],
    "parse_aws_vpc_flow_log.value": [
        "2 1234 eni-1 192.0.2.1 10.0.0.1 80 443 6 2 96 1600000000 1600000060 ACCEPT OK",
        "2 -",
    ],
    "parse_aws_vpc_flow_log.format": ["version srcaddr", "bytes vpc_id"],
    "parse_aws_cloudwatch_log_subscription_message.value": [
        '{"messageType": "DATA_MESSAGE", "owner": "1", "logGroup": "g", "logStream": "s", "subscriptionFilters": ["f"],'
        ' "logEvents": [{"id": "2", "timestamp": 1600000000123, "message": "up"}]}'
    ],
    "parse_cbor.value": [b"\xa2\x61a\x82\x01\xf9\x3e\x00\x61b\xf6", b"\x9f\x20\x41x\xf5\xff", b"\xc1\x1a\0\0\0\1"],
    "parse_cef.value": ["<1>h CEF:0|Acme|fw\\|x|1.0|100|blocked|10|src=10.0.0.1 msg=a b\\=c cs1=v cs1Label=rule"],
    "parse_csv.value": ['a,"b ""c""",,d', "a;b\nc;d", '"open'],
    "parse_glog.value": ["I20210103 04:05:06.000007 42 main.cc:9] up"],
    "parse_klog.value": ["W0103 04:05:06.000007      42 main.go:9] slow"],
    "parse_grok.value": ["192.0.2.1 GET 15 2021-01-03T04:05:06Z done"],
    "parse_grok.pattern": [
        "%{IP:ip} %{WORD:verb} %{NUMBER:n} %{TIMESTAMP_ISO8601:at} %{GREEDYDATA:rest}",
        r"(?<n>\d+)",
    ],
    "parse_groks.value": ["192.0.2.1 GET 15.5 a=1 b=x", "[1, 2] up"],
    "parse_groks.patterns": [
        ["%{ipv4:net.ip} %{word:verb:lowercase} %{number:n:scale(10)} %{data::keyvalue}"],
        ["%{integer:n}", "%{data:list:array(integer)} %{_state:state}"],
    ],
    "aliases": [{"_state": "%{word}"}],
    "parse_influxdb.value": ["cpu,host=a,r=b\\ c idle=97.5,n=3i,up=t,u=4u 1600000000000000000", "m v=1\nm v=2 5"],
    "parse_query_string.value": ["?a=1&b=x+y%21&a=2&c", "l[]=1&=2&&"],
    "parse_ruby_hash.value": ['{ :a => 1, "b" => [nil, true, 2.5], c: { \'d\' => "e\\"" } }'],
    "parse_tokens.value": ['a "b \\"c" [d e] - f'],
    "parse_url.value": [
        "https://bob:pw@Example.com:8443/a/../b c?x=1&y=%20#top",
        "http://[::1]/",
        "mailto:a@b",
        "file:///x",
    ],
    "parse_user_agent.value": [BROWSER, "curl/8.1.2"],
    "parse_user_agent.mode": words("fast reliable enriched"),
    "parse_xml.value": ['<?xml version="1.0"?><a k="1"> <b>true</b><b>2.5</b><c/>x &amp; <![CDATA[y]]></a>'],
    "parse_yaml.value": ["a: 1\nb: [x, 2.5, ~, true]\nc: &n {d: '0x1f'}\ne: *n\n", "- 0o17\n- |\n  text\n"],
}

# Arguments that only work together.
TOGETHER: dict[str, list[dict[str, Any]]] = {
    "parse_timestamp": [{"format": form, "value": text} for form, text in TIMES],
}
