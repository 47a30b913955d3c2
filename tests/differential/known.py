"""Where millrace differs on purpose. A difference is known if the pattern matches its report."""

import re

KNOWN = [
    (r"^error codes.*!-\d.*peer: \[203\]", "the peer takes !- for one token"),
    (r"^needless !.*\)[.\[]", "the peer forgets its warnings inside a call that a path follows"),
    (r"format_number.*grouping_separator.*peer: \"-?[^\d-]", "the peer puts a separator before the first digit"),
    (r"(round|ceil|floor)!.*precision.*peer: 0.0$", "the peer rounds to zero when given over 308 places"),
    (r"parse_(bytes|duration)!.*millrace: [\d.]+e-", "the peer keeps only 28 decimal places"),
    (r"format_timestamp.*local.*millrace: [^\n]*UTC", "for %Z in the local zone, the peer writes an offset"),
    (r"ip_subnet.*/0+\"", "the peer takes /0 for a full mask"),
    (r"compression_level\"?: -?\d{10}", "the peer cuts a compression level to 32 bits"),
    (r"strip_ansi.*millrace: [^\n]*\ufffd\"", "the peer drops a character that is cut short"),
    (r"parse_(cbor|cef|aws_alb_log|ruby_hash|influxdb)!.*peer: \"<runtime error>", "millrace reads more than the peer"),
    (r"parse_common_log!.*peer: \{[^\n]*\"\"", "the peer takes nothing between two blanks for a field"),
    (r"parse_groks!.*millrace: [^\n]*\"\.+\":", "the peer drops a key that is all dots"),
    (r"decode_charset!.*millrace: [^\n]*\ufffd", "a run of bad bytes may give another number of U+FFFD"),
    (r"decode_punycode!.*\"validate\": (?!true|false)", "the peer does not look at an argument that it does not need"),
    (r"code_punycode!.*millrace: \"<runtime", "libidn2 is stricter than UTS 46 about labels with rare characters"),
    (r"parse_(syslog|linux_authorization)!.*peer: [^\n]*\"\+\d{5}", "the peer takes five digits for a year"),
    (
        r"parse_xml!.*<\?x(?!ml version=.\"1\.\d).*millrace: \"<runtime",
        "the peer takes a damaged declaration for an instruction",
    ),
    (r"parse_url!.*file:/(/|\.)//", "the peer drops empty segments from the start of a file's path"),
    (r"unflatten!.*separator\"?: \"\"", "millrace refuses an empty separator"),
    (r"^error codes\n\{.*millrace: \[\d+\]\n  peer: \[\d+, ", "the peer may report a second error in one object"),
    (r"code_charset!.*big5", "glibc's Big5 differs from the web's in a few characters"),
    (r"^(result|final event)(?=.*[=!]=)(?=.*[^\d.]\d{16,19}[^\d.])", "millrace compares integers above 2^53 exactly"),
    (r"parse_etld!.*peer: \{\"etld\": \"\.\"", "the peer takes a lone dot for a domain name"),
    (r"parse_bytes!.*\de[kmgtpe]i?b?\".*millrace: \"<runtime", "the peer takes an exponent without digits"),
    (
        r"decode_mime_q!.*\?Q\?[^\n]*=(?![0-9A-F]{2})[^\n]*\n  millrace: [^\n]*=",
        "the peer reads past a stray = differently",
    ),
    (r"^result.* array \d+\n.*peer: \"<absent>\"$", "millrace knows that an item before a written one exists"),
]


def reason_for(report: str) -> str | None:
    return next((reason for pattern, reason in KNOWN if re.search(pattern, report, re.S)), None)
