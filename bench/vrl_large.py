"""Calls of the functions whose work grows with their input, and inputs of a few KiB for them."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Callable
from random import Random
from urllib.parse import quote, urlencode

from vrl_events import NAMES, NOTES, Event, access_line, application_line

COUNT = 100
KEY = '"0123456789abcdef", "fedcba9876543210"'


def text(r: Random) -> str:
    return "\n".join(str(r.choice([access_line, application_line])(r)["message"]) for _ in range(30))


def words(r: Random) -> list[str]:
    return [f"{r.choice(NAMES)}_{r.randrange(COUNT)}" for _ in range(COUNT)]


def fields(r: Random) -> dict[str, str]:
    return {f"{word}.f{n}": r.choice([*NOTES, *NAMES]) for n, word in enumerate(words(r))}


def records(r: Random) -> Event:
    return {
        word: {"id": r.randrange(10**6), "ok": True, "note": r.choice(NOTES), "tags": r.sample(NAMES, 2)}
        for word in words(r)[:40]
    }


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


INPUTS: dict[str, Callable[[Random], object]] = {
    "text": text,
    "unicode": lambda r: " ".join(r.choice(["Überlauf", "Ошибка", "диск", "café", *NOTES]) for _ in range(2 * COUNT)),
    "latin": lambda r: " ".join(r.choice(["Überlauf", "café", *NOTES]) for _ in range(COUNT)),
    "colored": lambda r: " ".join(f"\x1b[3{r.randrange(8)}m{r.choice(NOTES)}\x1b[0m" for _ in range(COUNT)),
    "name": lambda r: "-".join(words(r)),
    "words": words,
    "numbers": lambda r: [r.randrange(COUNT) for _ in range(COUNT)],
    "entries": lambda r: [{"key": key, "value": value} for key, value in fields(r).items()],
    "fields": fields,
    "records": records,
    "json": lambda r: json.dumps(records(r)),
    "yaml": lambda r: "".join(f"{key}: {value}\n" for key, value in fields(r).items()),
    "xml": lambda r: "<a>" + "".join(f"<b id='{w}'><c>{r.choice(NOTES)}</c></b>" for w in words(r)[:50]) + "</a>",
    "ruby": lambda r: "{" + ", ".join(f'"{key}" => "{value}"' for key, value in fields(r).items()) + "}",
    "pairs": lambda r: " ".join(f'{key}="{value}"' for key, value in fields(r).items()),
    "csv": lambda r: ",".join(f'"{value}"' for value in fields(r).values()),
    "query": lambda r: urlencode(fields(r)),
    "percent": lambda r: quote(text(r)),
    "base16": lambda r: text(r).encode().hex(),
    "base64": lambda r: as_base64(text(r).encode()),
    "gzip": lambda r: as_base64(gzip.compress(text(r).encode())),
    "zlib": lambda r: as_base64(zlib.compress(text(r).encode())),
}

# Each reads the inputs that it names as fields. Compressors' bytes differ, so only whether there are any is compared.
CALLS = [
    "append!(.words, .numbers)",
    "camelcase!(.name)",
    "chunks!(.text, 50)",
    "compact!(.records)",
    'contains!(.text, "out of memory")',
    'contains!(.text, "Out Of Memory", case_sensitive: false)',
    'contains_all!(.text, ["GET", "out of memory"])',
    "crc!(.text)",
    'crc!(.text, "CRC_64_XZ")',
    "decode_base16!(.base16)",
    "decode_base64!(.base64)",
    'decode_charset!(.latin, "latin1")',
    "decode_gzip!(decode_base64!(.gzip))",
    "decode_lz4!(encode_lz4!(.text), prepended_size: true)",
    "decode_percent!(.percent)",
    "decode_snappy!(encode_snappy!(.text))",
    "decode_zlib!(decode_base64!(.zlib))",
    "decode_zstd!(encode_zstd!(.text))",
    f'decrypt!(encrypt!(.text, "AES-128-CBC-PKCS7", {KEY}), "AES-128-CBC-PKCS7", {KEY})',
    "downcase!(.text)",
    "downcase!(.unicode)",
    "encode_base16!(.text)",
    "encode_base64!(.text)",
    'length(encode_charset!(.latin, "latin1"))',
    "encode_csv!(.words)",
    "is_empty(encode_gzip!(.text))",
    "encode_json(.records)",
    "encode_key_value!(.fields)",
    "encode_logfmt!(.records)",
    "is_empty(encode_lz4!(.text))",
    "encode_percent!(.text)",
    "is_empty(encode_snappy!(.text))",
    "is_empty(encode_zlib!(.text))",
    "is_empty(encode_zstd!(.text))",
    f'length(encrypt!(.text, "AES-128-CTR-BE", {KEY}))',
    'length(encrypt!(.text, "CHACHA20-POLY1305", "0123456789abcdef" * 2, "fedcba987654"))',
    "filter(array!(.numbers)) -> |_index, n| { n != 7 }",
    "find!(.text, r'code=\\d+')",
    'find!(.text, "out of memory")',
    "flatten!(.records)",
    "from_entries!(.entries)",
    'encode_base16(hmac!(.text, "key"))',
    'includes!(.words, "nobody")',
    "is_json!(.json)",
    'join!(.words, ", ")',
    "keys!(.fields)",
    'map_keys(object!(.fields)) -> |key| { "a" + key }',
    "map_values(object!(.records), recursive: true) -> |value| { value }",
    "match!(.text, r'(?i)panic|fatal|out of memory')",
    "match!(.text, r'\\d{3}-\\d{2}-\\d{4}')",
    "match_any!(.text, [r'panic', r'fatal: \\w+', r'out of memory', r'core dumped$'])",
    "match_array!(.words, r'^root_\\d+$')",
    "md5!(.text)",
    "merge!(.fields, .records)",
    "object_from_array!(.numbers, keys: .words)",
    "parse_csv!(.csv)",
    "parse_json!(.json)",
    "parse_key_value!(.pairs)",
    "parse_logfmt!(.pairs)",
    "parse_query_string!(.query)",
    "parse_regex_all!(.text, r'(?P<ip>\\d+\\.\\d+\\.\\d+\\.\\d+)')",
    "parse_ruby_hash!(.ruby)",
    "parse_tokens!(.text)",
    'parse_url!("https://example.com/?" + string!(.query))',
    "parse_xml!(.xml)",
    "parse_yaml!(.yaml)",
    "redact(string!(.text), filters: [r'\\d+\\.\\d+\\.\\d+\\.\\d+'])",
    'redact(object!(.records), filters: ["us_social_security_number"])',
    'replace!(.text, "HTTP", "http")',
    "replace!(.text, r'\\s+', \" \")",
    "replace_with(string!(.text), r'GET|POST') -> |match| { downcase(match.string) }",
    "seahash!(.text)",
    "sha1!(.text)",
    "sha2!(.text)",
    'sha2!(.text, "SHA-256")',
    "sha3!(.text)",
    "round(shannon_entropy!(.text), 6)",
    "sieve!(.text, r'[a-z]')",
    "snakecase!(.name)",
    'split!(.text, " ")',
    "strip_ansi_escape_codes!(.colored)",
    "strlen!(.unicode)",
    "tag_types_externally(.records)",
    "tally!(.words)",
    "to_entries!(.fields)",
    "truncate!(.unicode, 2000)",
    "unflatten!(.fields)",
    "unique!(.words)",
    "unnest!(.words)",
    "upcase!(.text)",
    "values!(.fields)",
    "xxhash!(.text)",
    'xxhash!(.text, "XXH3-64")',
    "zip!(.words, .numbers)",
]


def event_for(call: str, r: Random) -> Event:
    return {name: INPUTS[name](r) for name in re.findall(r"(?<![\w)])\.(\w+)", call) if name in INPUTS}
