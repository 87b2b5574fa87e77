// Each client makes its requests as its own documentation shows, with a placeholder for the key.
import Anthropic from "@anthropic-ai/sdk";
import axios from "axios";
import got from "got";
import nodeFetch from "node-fetch";
import { Octokit } from "octokit";
import OpenAI, { toFile } from "openai";
import Stripe from "stripe";

const messages = [{ role: "user", content: "Hello" }];

const clients = {
  async anthropic(baseURL) {
    const stream = new Anthropic({ baseURL, apiKey: "placeholder" }).messages.stream({ model: "m", max_tokens: 9, messages });
    return stream.finalText();
  },
  async openai(url) {
    let text = "";
    const stream = await new OpenAI({ baseURL: `${url}/v1`, apiKey: "placeholder" }).chat.completions.create({ model: "m", messages, stream: true });
    for await (const chunk of stream) text += chunk.choices[0].delta.content;
    return text;
  },
  async upload(url) {
    const file = await toFile(Buffer.from("Hi there"), "a.txt");
    return (await new OpenAI({ baseURL: `${url}/v1`, apiKey: "placeholder" }).files.create({ file, purpose: "batch" })).id;
  },
  async octokit(baseUrl) {
    const issues = await new Octokit({ baseUrl, auth: "placeholder" }).paginate("GET /repos/{owner}/{repo}/issues", { owner: "a", repo: "b" });
    return issues.map(({ title }) => title).join(" ");
  },
  async axios(url) {
    const form = new FormData();
    form.set("file", new Blob(["Hi there"]), "a.txt");
    return (await axios.post(`${url}/v1/files`, form)).data.id;
  },
  got: (url) => got.post(`${url}/echo`, { body: "Hi there" }).text(),
  nodeFetch: async (url) => (await nodeFetch(`${url}/echo`, { method: "PUT", body: "Hi there" })).text(),
  async stripe(url) {
    const { hostname: host, port } = new URL(url);
    return (await new Stripe("placeholder", { host, port }).customers.create({ name: "Hi there" })).name;
  },
};

export const op = ({ client, url }) => clients[client](url);

/** Its first attempt says when it has come to the place in "pause", and waits to be killed. */
export const pay = ({ url, pause }, ctx) =>
  ctx.step("pay", async () => {
    const { hostname: host, port } = new URL(url);
    const stop = (where) => where === pause && ctx.current_step.attempt === 1 && fetch(`${url}/paused`);
    await stop("before");
    const { name } = await new Stripe("placeholder", { host, port }).customers.create({ name: pause });
    await stop("after");
    return name;
  });
