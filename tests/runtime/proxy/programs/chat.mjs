// A chat server that keeps each guest's last four messages, and two guests who talk to it at once.
import http from "node:http";
import { json } from "node:stream/consumers";

const histories = {};

async function reply(guest, content) {
  const history = (histories[guest] ??= []);
  history.push({ role: "user", content });
  const body = JSON.stringify({ model: "scripted", messages: history.slice(-4) });
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
  history.push((await response.json()).choices[0].message);
  return history.at(-1).content;
}

const server = http.createServer(async (request, response) => response.end(await reply(request.url, await json(request))));
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));

async function talk(guest, texts) {
  const url = `http://127.0.0.1:${server.address().port}/${guest}`;
  for (const text of texts) await (await fetch(url, { method: "POST", body: JSON.stringify(text) })).text();
}

await Promise.all([
  talk("ann", ["I have a severe peanut allergy, please remember it.", "What is good for breakfast?", "Suggest a Thai dinner."]),
  talk("bo", ["Is the kitchen open late on Sundays?", "Can I order soup to my room then?"]),
]);
process.exit();
