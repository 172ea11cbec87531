// An agent whose tool leaves a line in refunds.txt. It is briefed with only the start of a review.
import { appendFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";

const tools = [{ type: "function", function: { name: "refund", parameters: { type: "object" } } }];

async function chat(messages, more) {
  const body = JSON.stringify({ model: "scripted", temperature: 0, messages, ...more });
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
  return (await response.json()).choices[0].message;
}

async function review(order) {
  return (await chat([{ role: "user", content: `Review the order ${order}` }])).content;
}

async function decide(notes) {
  const messages = [{ role: "user", content: `Decide from these notes:\n${notes.slice(0, 110)}` }];
  for (;;) {
    const message = await chat(messages, { tools });
    if (!message.tool_calls) return message.content;
    appendFileSync("refunds.txt", "refunded\n");
    messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "The refund is booked." });
  }
}

const decision = await decide(await review("A-17"));
console.log(decision);

const { HOOK_URL, MAIL_PORT, MAIL_IF = decision, OTHER_MODEL_URL } = process.env;
if (HOOK_URL) await fetch(`${HOOK_URL}/done`, { method: "POST", body: "{}" });
if (MAIL_PORT && MAIL_IF === decision) {
  const socket = connect(MAIL_PORT, "127.0.0.1").on("error", console.error);
  socket.once("data", () => socket.write(`EHLO ${decision}\r\n`));
}
if (OTHER_MODEL_URL?.endsWith("realtime")) {
  const headers = { Connection: "Upgrade", Upgrade: "websocket" };
  request(OTHER_MODEL_URL, { headers }, (response) => response.destroy()).on("error", console.error).end();
} else if (OTHER_MODEL_URL) {
  await fetch(OTHER_MODEL_URL, { method: "POST", body: JSON.stringify({ prompt: "Say it", temperature: 0 }) });
}
