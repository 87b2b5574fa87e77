"""Each client makes its requests as its own documentation shows, with a placeholder for the key."""

import asyncio
import urllib.request

import aiohttp
import httpx
import requests
import stripe

KEY = {"Authorization": "Bearer placeholder"}


def with_requests(url):
    with requests.Session() as session:
        first = session.post(f"{url}/v1/files", files={"file": ("a.txt", b"Hi")}, headers=KEY).json()["id"]
        return first + session.put(f"{url}/echo", data=iter([b" the", b"re"])).text


def with_httpx(url):
    with httpx.Client() as client, client.stream("POST", f"{url}/echo", content=b"Hi there") as response:
        return "".join(response.iter_text())


async def with_async_httpx(url):
    async with httpx.AsyncClient() as client:
        answers = await asyncio.gather(*(client.post(f"{url}/echo", content=word) for word in ("Hi", " the")))
        return "".join(answer.text for answer in answers) + (await client.post(f"{url}/echo", content="re")).text


async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session:

        async def echo(text):
            async with session.post(f"{url}/echo", data=text) as response:
                return await response.text()

        words = await asyncio.gather(*(echo("Hi") for _ in range(100)))
        return "".join(set(words)) + await echo(" there")


CLIENTS = {
    "urllib": lambda url: urllib.request.urlopen(f"{url}/echo", b"Hi there").read().decode(),
    "requests": with_requests,
    "httpx": with_httpx,
    "asyncHttpx": with_async_httpx,
    "aiohttp": with_aiohttp,
    "stripe": lambda url: (
        stripe.StripeClient("placeholder", base_addresses={"api": url}).v1.customers.create({"name": "Hi there"}).name
    ),
}


def op(input, ctx):
    return CLIENTS[input["client"]](input["url"])
