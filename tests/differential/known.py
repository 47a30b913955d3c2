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
]


def reason_for(report: str) -> str | None:
    return next((reason for pattern, reason in KNOWN if re.search(pattern, report, re.S)), None)
