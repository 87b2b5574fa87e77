// Holds one conversation with a tool, or draws one image, through a vendor's own SDK: node vendors.mjs API URL.
// The test compares its requests with the host's.
import Anthropic from "@anthropic-ai/sdk";
import { jsonSchemaOutputFormat } from "@anthropic-ai/sdk/helpers/json-schema";
import Cloudflare from "cloudflare";
import OpenAI from "openai";

const [api, baseURL, system, result] = process.argv.slice(2);
const apiKey = "sk_test_0123456789";
const openai = new OpenAI({ apiKey, baseURL: `${baseURL}/v1` });
const schema = { type: "object", required: ["n"], properties: { n: { type: "integer", maximum: 5 } } };
const { schema: narrow } = jsonSchemaOutputFormat(schema);
const tool = { name: "find", description: "Finds it." };
const parameters = { type: "object", properties: {} };

const conversations = {
  async "anthropic-messages"() {
    const client = new Anthropic({ apiKey, baseURL });
    const messages = [{ role: "user", content: "Hi" }];
    const request = { model: "m", max_tokens: 50, system, messages, tools: [{ ...tool, input_schema: parameters }] };
    const ask = () => client.messages.stream({ ...request, output_config: { format: { type: "json_schema", schema: narrow } } }).finalMessage();
    const { content } = await ask();
    messages.push({ role: "assistant", content }, { role: "user", content: [{ type: "tool_result", tool_use_id: content.at(-1).id, content: result, is_error: false }] });
    const { content: [{ text }], usage } = await ask();
    return [text, usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens];
  },

  async "openai-responses"() {
    const input = [{ type: "message", role: "user", content: "Hi" }];
    const request = {
      model: "m", max_output_tokens: 50, instructions: system, input, store: false, include: ["reasoning.encrypted_content"],
      tools: [{ type: "function", ...tool, parameters, strict: false }], text: { format: { type: "json_schema", name: "output", strict: true, schema: narrow } },
    };
    async function ask() {
      let last;
      for await (last of openai.responses.stream(request));
      return last.response;
    }
    const { output } = await ask();
    input.push(...output, { type: "function_call_output", call_id: output.at(-1).call_id, output: result });
    const { output: [{ content: [{ text }] }], usage } = await ask();
    return [text, usage.input_tokens, usage.output_tokens];
  },

  async "openai-chat"() {
    const messages = [{ role: "system", content: system }, { role: "user", content: "Hi" }];
    const request = { model: "m", max_tokens: 50, messages, stream_options: { include_usage: true }, tools: [{ type: "function", function: { ...tool, parameters } }] };
    const ask = () => openai.chat.completions.stream(request).finalChatCompletion();
    const { role, content, tool_calls } = (await ask()).choices[0].message;
    messages.push({ role, content, tool_calls }, { role: "tool", tool_call_id: tool_calls[0].id, content: result });
    const { choices, usage } = await ask();
    return [choices[0].message.content, usage.prompt_tokens, usage.completion_tokens];
  },

  "openai-images": async () => (await openai.images.generate({ model: "m", prompt: "A cat", size: "256x512" })).data[0].b64_json,

  "workers-ai-image": async () =>
    (await new Cloudflare({ apiToken: apiKey, baseURL }).ai.run("@cf/lab/m", { account_id: "a", prompt: "A cat", width: 256, height: 512 })).image,
};

console.log(JSON.stringify(await conversations[api]()));
