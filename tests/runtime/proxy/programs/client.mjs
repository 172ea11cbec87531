// node client.mjs fetch|http BEHAVIOUR...: asks the awkward server for each, and prints all that it can see of the outcome.
import http from "node:http";
import https from "node:https";
import { Readable } from "node:stream";

const [client, ...behaviours] = process.argv.slice(2);
const base = process.env.MODEL_URL;
const headers = { "Content-Type": "application/json", Authorization: "Bearer open-sesame", "X-Mine": "1" };

const clients = {
  async fetch(url, body, signal) {
    const response = await fetch(url, { method: "POST", headers, body, signal });
    return [[response.status, response.statusText, [...response.headers]], response.body];
  },
  http: (url, body, signal) =>
    new Promise((resolve, reject) => {
      const answered = (response) => resolve([[response.statusCode, response.statusMessage, response.rawHeaders], response]);
      const request = (url.startsWith("https") ? https : http).request(url, { method: "POST", headers, signal }, answered);
      Readable.from([body.slice(0, 9), body.slice(9)]).pipe(request.on("error", reject));
    }),
};

for (const model of behaviours) {
  const content = process.env.LARGE ? "lorem ipsum ".repeat(1e6) : `Be ${model}, señor.`;
  const body = JSON.stringify({ model, messages: [{ role: "user", content }] });
  const signal = model === "silent" ? AbortSignal.timeout(1000) : undefined;
  try {
    const [head, pieces] = await clients[client](`${base}/v1/chat/completions?key=in-the-query`, body, signal);
    console.log(JSON.stringify(head).replaceAll(/https?:[^"]*\/v2/g, "/v2"));
    const got = [];
    for await (const piece of pieces) {
      got.push(piece);
      if (model === "endless") break;
      if (["stream", "broken"].includes(model) && got.length === 1) await (await fetch(`${base}/next`)).text();
    }
    console.log(Buffer.concat(got).toString("base64"));
  } catch (error) {
    console.log(error.name, error.message, error.code, error.cause?.code);
  }
}
if (process.env.LARGE) process.exit(3);
