import OpenAI from "openai";

const client = new OpenAI();

export async function complete(content: string): Promise<string> {
  const reply = await client.chat.completions.create({ model: "scripted", messages: [{ role: "user", content }] });
  return reply.choices[0].message.content ?? "";
}
