// The two ends of other_languages.py: `serve` is a model that answers at once, and `ask` times the OpenAI SDK on it.
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const PIECES = 20;
const head = { id: "c", created: 0, model: "m" };
const words = (count) => "lorem ipsum ".repeat(count / 12);

function serve() {
  const server = http.createServer(async (request, response) => {
    const isStream = Buffer.concat(await request.toArray()).includes('"stream":true');
    response.setHeader("content-type", isStream ? "text/event-stream" : "application/json");
    if (!isStream) {
      const choice = { index: 0, message: { role: "assistant", content: words(600) }, finish_reason: "stop" };
      return response.end(JSON.stringify({ ...head, choices: [choice] }));
    }
    for (let n = 1; n <= PIECES; n++) {
      const choice = { index: 0, delta: { content: "lorem " }, finish_reason: n === PIECES ? "stop" : null };
      response.write(`data: ${JSON.stringify({ ...head, choices: [choice] })}\n\n`);
      await sleep(20);
    }
    response.end("data: [DONE]\n\n");
  });
  // Or it may close a connection just as a client uses it again.
  server.keepAliveTimeout = 600_000;
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
}

async function ask(calls) {
  const { default: OpenAI } = await import("openai");
  const client = new OpenAI({ apiKey: "none", maxRetries: 0, defaultHeaders: JSON.parse(process.env.HEADERS ?? "{}") });
  const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];
  let made = 0;

  /** Milliseconds until the reply, or until a stream's first piece. */
  async function timed(size, stream = false) {
    const messages = [{ role: "user", content: `${++made} ${words(size)}` }];
    const start = performance.now();
    const reply = await client.chat.completions.create({ model: "m", messages, stream });
    let first;
    for await (const _ of stream ? reply : [reply]) first ??= performance.now() - start;
    return first;
  }
  async function inTurn(count, action) {
    const times = [];
    while (times.length < count) times.push(await action());
    return median(times);
  }
  const atOnce = async () => median(await Promise.all(Array.from({ length: 100 }, () => timed(2000, true))));

  await inTurn(calls / 2, () => timed(2000));
  await atOnce();
  const times = {
    "A call of 2 KB": await inTurn(calls, () => timed(2000)),
    "First piece of a stream": await inTurn(5, () => timed(2000, true)),
    "First piece, 100 streams at once": await inTurn(3, atOnce),
    "A request of 10 MB": await inTurn(5, () => timed(1e7)),
  };
  console.log(JSON.stringify({ times, made }));
}

process.argv[2] === "serve" ? serve() : await ask(Number(process.argv[3]));
