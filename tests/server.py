"""Talks to the example server, whose path is the argument, on loopback."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit


def converse(port, number):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    for request in range(100):
        long_value = "x" * (request * 70 + 1)
        connection.request("GET", f"/{number}/{request}", headers={"Long": long_value})
        lines = connection.getresponse().read().decode().splitlines()
        assert lines[0] == f"You asked for /{number}/{request}", lines
        assert lines[-1] == f"Long = {long_value}", lines


def exchange(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


with subprocess.Popen([sys.argv[1]], stdout=subprocess.PIPE, text=True) as server:
    try:
        server_port = urlsplit(server.stdout.readline().strip()).port
        with ThreadPoolExecutor(20) as clients:
            list(clients.map(converse, [server_port] * 20, range(20)))
        assert exchange(server_port, b"nonsense\r\n\r\n").startswith(b"HTTP/1.1 400")
        pipelined = exchange(server_port, b"GET /a HTTP/1.1\r\n\r\nHEAD /b HTTP/1.0\r\n\r\n")
        assert pipelined.count(b"200 OK") == 2 and pipelined.endswith(b"close\r\n\r\n"), pipelined
        assert server.poll() is None
    finally:
        server.kill()
