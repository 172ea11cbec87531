// node sdks.mjs NAME: the same two steps on one SDK. The second is given only the start of the first one's reply.
const url = process.env.MODEL_URL;
const chat = `${url}/v1/chat/completions`;
const asking = (content) => ({ model: "scripted", temperature: 0, messages: [{ role: "user", content }] });
const textOf = (reply) => reply.choices[0].message.content;

const sdks = {
  async fetch() {
    return (prompt) => fetch(chat, { method: "POST", body: JSON.stringify(asking(prompt)) }).then((r) => r.json()).then(textOf);
  },
  async piped() {
    const [{ request }, { Readable }, { json }] = await Promise.all(["http", "stream", "stream/consumers"].map((name) => import(`node:${name}`)));
    const post = (body) => new Promise((resolve) => Readable.from([body]).pipe(request(chat, { method: "POST", headers: { "content-length": body.length } }, resolve)));
    return (prompt) => post(JSON.stringify(asking(prompt))).then(json).then(textOf);
  },
  async openai() {
    const client = new (await import("openai")).default();
    return (prompt) => client.chat.completions.stream(asking(prompt)).finalContent();
  },
  async anthropic() {
    const client = new (await import("@anthropic-ai/sdk")).default({ baseURL: url, apiKey: "scripted" });
    return (prompt) => client.messages.stream({ ...asking(prompt), max_tokens: 400 }).finalText();
  },
  async vercel() {
    const { streamText } = await import("ai");
    const google = (await import("@ai-sdk/google")).createGoogleGenerativeAI({ baseURL: `${url}/v1beta`, apiKey: "scripted" });
    return (prompt) => streamText({ model: google("scripted"), prompt, temperature: 0 }).text;
  },
  async genai() {
    const client = new (await import("@google/genai")).GoogleGenAI({ apiKey: "scripted", httpOptions: { baseUrl: url } });
    return async (contents) => (await client.models.generateContent({ model: "scripted", contents })).text;
  },
  async langchain() {
    const model = new (await import("@langchain/openai")).ChatOpenAI({ model: "scripted", temperature: 0 });
    return async (prompt) => (await model.invoke(prompt)).text;
  },
  async agents() {
    const { Agent, run, setTracingDisabled } = await import("@openai/agents");
    setTracingDisabled(true);
    return async (prompt) => (await run(new Agent({ name: "worker", model: "scripted" }), prompt)).finalOutput;
  },
  async mistral() {
    const client = new (await import("@mistralai/mistralai")).Mistral({ apiKey: "scripted", serverURL: url });
    return async (prompt) => {
      let text = "";
      for await (const { data } of await client.chat.stream(asking(prompt))) text += data.choices[0]?.delta.content ?? "";
      return text;
    };
  },
  async ollama() {
    const client = new (await import("ollama")).Ollama({ host: process.env.OLLAMA_HOST });
    const settings = { model: process.env.TEST_OLLAMA_MODEL, stream: true, options: { num_predict: 4, num_thread: 1 } };
    return async (prompt) => {
      let text = "";
      for await (const part of await client.chat({ ...asking(prompt), ...settings })) text += part.message.content;
      return text;
    };
  },
  async axios() {
    const axios = (await import("axios")).default;
    return async (prompt) => textOf((await axios.post(chat, asking(prompt))).data);
  },
  async got() {
    const got = (await import("got")).default;
    return async (prompt) => textOf(await got.post(chat, { json: asking(prompt) }).json());
  },
  async undici() {
    const { Agent, request } = await import("undici");
    const dispatcher = new Agent();
    return async (prompt) => textOf(await (await request(chat, { method: "POST", body: JSON.stringify(asking(prompt)), dispatcher })).body.json());
  },
};
const send = await sdks[process.argv[2]]();

function ask(prompt) {
  return send(prompt);
}

function plan(job) {
  return ask(`Plan this job: ${job}`);
}

async function carryOut(steps) {
  return await ask(`Carry out these steps:\n${steps.slice(0, 110)}`);
}

for (const job of process.argv.slice(3)) console.log(await carryOut(await plan(job)));
