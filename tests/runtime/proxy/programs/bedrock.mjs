// node bedrock.mjs serve|ask http|http2: a scripted Bedrock that checks signatures with AWS's own signer, and its client.
import { createHash, createHmac } from "node:crypto";

const [role, protocol] = process.argv.slice(2);
const REVIEW =
  "The lamp arrived on Tuesday in a box that was soaked through, and its shade is cracked along the whole of one " +
  "side. The customer is owed the full price.";

async function isSigned({ method, url, headers }, body) {
  const { SignatureV4 } = await import("@smithy/signature-v4");
  function sha256(key) {
    const hash = key ? createHmac("sha256", key) : createHash("sha256");
    return { update: (data) => hash.update(data), digest: async () => hash.digest() };
  }
  const credentials = { accessKeyId: "scripted", secretAccessKey: "q7Lm2xV9tR4wZ8bN" };
  const signer = new SignatureV4({ credentials, region: "us-east-1", service: "bedrock", sha256 });
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(";").filter((name) => name !== "x-amz-content-sha256");
  const signingDate = new Date(headers["x-amz-date"].replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:"));
  const request = { method, path: url, body, headers: Object.fromEntries(names.map((name) => [name, headers[name]])) };
  const right = (await signer.sign(request, { signingDate })).headers;
  return ["authorization", "x-amz-content-sha256"].every((name) => right[name] === headers[name]);
}

if (role === "serve") {
  const server = (await import(`node:${protocol}`)).createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    if (!(await isSigned(request, body))) return response.writeHead(403).end("{}");
    const text = body.includes("Review") ? REVIEW : body.includes("full price") ? "Approved." : "Denied.";
    console.log(text.split(" ")[0]);
    const reply = { output: { message: { role: "assistant", content: [{ text }] } }, stopReason: "end_turn" };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
} else {
  const { BedrockRuntimeClient, ConverseCommand } = await import("@aws-sdk/client-bedrock-runtime");
  const { NodeHttpHandler } = await import("@smithy/node-http-handler");
  const client = new BedrockRuntimeClient({
    endpoint: process.env.MODEL_URL,
    region: "us-east-1",
    defaultsMode: "standard",
    credentials: { accessKeyId: process.env.AWS_ACCESS_KEY_ID, secretAccessKey: process.env.AWS_SECRET_ACCESS_KEY },
    ...(protocol === "http" && { requestHandler: new NodeHttpHandler() }),
  });
  async function ask(text) {
    const asked = { modelId: "scripted-v1:0", inferenceConfig: { temperature: 0 }, messages: [{ role: "user", content: [{ text }] }] };
    return (await client.send(new ConverseCommand(asked))).output.message.content[0].text;
  }
  const review = (order) => ask(`Review the order ${order}`);
  const decide = (notes) => ask(`Decide from these notes:\n${notes.slice(0, 110)}`);
  console.log(await decide(await review("A-17")));
}
