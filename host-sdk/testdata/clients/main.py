"""Makes the requests that its input describes. main.js does the same."""

import http.client
import re
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor


def body_of(order, headers):
    if "upload" in order:
        return (bytes([i % 256]) * 1024 for i in range(order["upload"]))
    if "multipart" not in order:
        return order["body"].encode() if "body" in order else None
    boundary = uuid.uuid4()
    headers["content-type"] = f"multipart/form-data; boundary={boundary}"
    return f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n{order["multipart"]}\r\n--{boundary}--\r\n'.encode()


def send(client, order, headers, body):
    method, timeout = order.get("method", "GET"), order.get("timeout", 600_000) / 1000
    if client == "http":
        host, path = re.match(r"\w+://([^/]+)(.*)", order["url"]).groups()
        connection = http.client.HTTPConnection(host, timeout=timeout)
        connection.request(method, path, body, headers)
        try:
            return connection.getresponse()
        except OSError:
            connection.close()
            raise
    try:
        return urllib.request.urlopen(urllib.request.Request(order["url"], body, headers, method=method), timeout=timeout)
    except urllib.error.HTTPError as answer:
        return answer


def request(client, order, ctx):
    if "template" in order:
        return ctx.egress.invoke(order["template"], order.get("params"))["body"]
    if "connect" in order:
        return ctx.connect(order["connect"])
    headers = {"idempotency-key": str(uuid.uuid4()), **order.get("headers", {})}
    try:
        response = send(client, order, headers, body_of(order, headers))
        if order.get("unread"):
            return f"{response.status}"
        kept, size = b"", 0
        while chunk := response.read1(65536):
            if order.get("meet") and size == 0:
                ctx.call("meet")
            size += len(chunk)
            kept += b"" if order.get("count") else chunk
        shown = size if order.get("count") else kept.hex() if order.get("hex") else kept.decode()
        return f"{response.status} {response.headers[order['header']] if 'header' in order else shown}"
    except OSError as error:
        if order.get("throws"):
            raise RuntimeError("the SDK's own words") from None
        return f"failed: {error}"


def plain(input, ctx):
    mapper = ThreadPoolExecutor(8).map if input.get("parallel") else map
    return list(mapper(lambda order: request(input["client"], order, ctx), input["do"]))


def flow(input, ctx):
    def attempt():
        if "first" not in input or ctx.current_step["attempt"] > 1:
            return plain(input, ctx)
        plain({**input, "do": input["first"]}, ctx)
        raise RuntimeError("once more")

    return plain(input, ctx) if input.get("outside") else ctx.step("send", attempt)


def hook(input, ctx):
    if input.get("fail"):
        raise RuntimeError("a private detail")
    if input.get("meet"):
        ctx.call("meet")
    request = ctx.request and {**ctx.request, "body": ctx.request["body"].hex()}
    return None if input.get("quiet") else {"input": input, "cause": ctx.cause, "request": request}
