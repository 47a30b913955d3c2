"""`millrace vrl`: programs on lines of JSON, and the prompt."""

import os
import pty
import select
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import BINARY, wait_until


def test_each_event_gives_a_line_and_a_failure_spares_the_others(millrace):
    events = '\ufeff{"n": "1"}\r\n\r\n{"n": "x"}\nnot json\n{"n": 2.5}'
    result = millrace.run("vrl", "to_int!(.n) * 2", stdin=events, code=1)
    assert result.stdout == "2\n4\n"
    assert 'input line 3: program:1:1: to_int!(.n): "x" is not an integer' in result.stderr
    assert "input line 4: expected a value" in result.stderr


def test_the_program_and_the_events_can_be_files(millrace):
    program = millrace.config('\ufeff# Saved on Windows\r\n.at = parse_timestamp!(.at, "%F %R")\r\n', "p.vrl")
    events = millrace.config('{"at": "2026-07-01 12:00"}\n', "in.json")
    result = millrace.run("vrl", "-p", program, "-i", events, "--print-object", "--timezone", "Europe/Oslo")
    assert result.json_lines() == [{"at": "2026-07-01T10:00:00Z"}]


def test_a_program_that_does_not_compile_shows_all_its_errors_and_runs_on_nothing(millrace):
    result = millrace.run("vrl", ".a = upcase(.a)\n.b = nope", stdin="{}\n", code=78)
    assert result.stdout == ""
    assert "program:1:13: error[E103]" in result.stderr
    assert "program:2:6: error[E701]" in result.stderr


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        answer = f"{self.path} {self.headers['x-key']} ".encode() + self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


def test_http_request_gives_the_body_of_the_response(millrace):
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        program = f'http_request!("http://127.0.0.1:{server.server_port}/rack", "post", {{"x-key": "k"}}, "gpu-07")'
        assert millrace.run("vrl", program, stdin="{}").json_lines() == ["/rack k gpu-07"]


def test_dns_lookup_gives_the_records_of_the_answer(millrace):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        options = f'{{"servers": ["127.0.0.1:{server.getsockname()[1]}"], "timeout": 30}}'
        process = millrace.start("vrl", f'dns_lookup!("gpu-07.example", options: {options}).answers')
        process.send("{}\n")
        query, client = server.recvfrom(512)
        header, record = (
            bytes.fromhex("8180 0001 0001 0000 0000"),
            bytes.fromhex("c00c 0001 0001 0000003c 0004 c0000207"),
        )
        server.sendto(query[:2] + header + query[12:] + record, client)
        ((answer,),) = process.wait().json_lines()
    assert (
        answer.items() >= {"domainName": "gpu-07.example", "recordType": "A", "rData": "192.0.2.7", "ttl": 60}.items()
    )


def test_reverse_dns_gives_the_name_that_the_host_knows(millrace):
    name, _ = socket.getnameinfo(("127.0.0.1", 0), 0)
    assert millrace.run("vrl", 'reverse_dns!("127.0.0.1")', stdin="{}").json_lines() == [name]


@pytest.mark.parametrize("charset", ["windows-1252", "windows-1255", "windows-1258", "koi8-r", "iso-8859-7"])
def test_each_byte_of_a_small_character_set_is_one_character(millrace, charset):
    data = b"a" + b"".join(
        bytes([byte]) + b"a" for byte in range(255, 127, -1) if bytes([byte]).decode(charset, "ignore")
    )
    program = f"""text = decode_charset!(decode_base16!(.hex), "{charset}")
    [text, encode_base16(encode_charset!(text, "{charset}"))]"""
    assert millrace.run("vrl", program, stdin=f'{{"hex": "{data.hex()}"}}').json_lines() == [
        [data.decode(charset), data.hex()]
    ]


def test_the_prompt_keeps_variables_and_the_event_and_waits_for_the_rest_of_a_block(millrace):
    events = millrace.config('{"n": 2}\n', "in.json")
    lines = 'x = int!(.n)\n.m = x * 3\nif true {\n  .m + 1\n}\nnope\n.m = to_int!("z")\n.m\nexit\n0\n'
    printed = millrace.run("vrl", "-i", events, stdin=lines).stdout
    assert printed.startswith("2\n6\n7\ninput:1:1: error[E701]")
    assert printed.endswith('"z" is not an integer\n6\n')


def test_the_prompt_describes_functions(millrace):
    printed = millrace.run("vrl", stdin="help split\nhelp splti\nhelp functions\n").stdout
    assert printed.startswith("split(value, pattern, [limit])\n")
    assert '# ["a", "b=c"]' in printed
    assert "try `help split`" in printed
    assert "\nupcase " in printed


class Terminal:
    def __init__(self, millrace):
        self.keyboard, device = pty.openpty()
        env = millrace.env | {"TERM": "xterm", "HOME": str(millrace.folder)}
        self.process = subprocess.Popen([BINARY, "vrl"], stdin=device, stdout=device, stderr=device, env=env)
        os.close(device)
        self.type("")

    def type(self, keys):
        """What is shown up to the next prompt."""
        os.write(self.keyboard, keys.encode())
        shown = bytearray()

        def is_prompting():
            while select.select([self.keyboard], [], [], 0)[0]:
                shown.extend(os.read(self.keyboard, 4096))
            return shown.endswith(b"\n> ")

        wait_until(is_prompting, f"a prompt after {keys!r}")
        return shown.decode()


@pytest.fixture
def terminal(millrace):
    terminal = Terminal(millrace)
    yield terminal
    terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.keyboard)


def test_tab_completes_functions_variables_and_fields(terminal):
    assert '"AB"' in terminal.type('upca\t("ab")\n')
    terminal.type("latency = 20; .duration = 3\n")
    assert "\n60\r" in terminal.type("laten\t * .dur\t\n")


def test_the_up_key_recalls_a_line(terminal):
    terminal.type("n = 1\n")
    terminal.type("n = n * 7\n")
    assert "\n49\r" in terminal.type("\x1b[A\n")


def test_integers_that_a_float_cannot_tell_apart_are_unequal(millrace):
    program = "[.id == 1700000000000000001, .id != 1700000000000000001, .id == 1700000000000000000.0]"
    events = '{"id": 1700000000000000001}\n{"id": 1700000000000000002}'
    assert millrace.run("vrl", program, stdin=events).json_lines() == [[True, False, True], [False, True, True]]
