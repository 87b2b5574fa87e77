const ops = {
  echo: (input) => input,
  edition: () => "first edition",
  async rw10(input, env) {
    for (let pair = 0; pair < 10; pair++) await env.KV.put("a", JSON.stringify(((await env.KV.get("a", "json")) ?? 0) + 1));
    return input;
  },
};

export default {
  async fetch(request, env) {
    const { input } = await request.json();
    return Response.json({ result: await ops[request.url.split("/").at(-1)](input, env) });
  },
};
