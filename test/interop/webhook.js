// Verifies a delivery with each secret in turn, and prints the event's type or "rejected".
import { json } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const { Secrets, Headers, Body } = await json(process.stdin);
for (const secret of Secrets) {
  const webhook = new Webhook(secret);
  try {
    console.log(webhook.verify(Body, Headers).type);
  } catch {
    console.log("rejected");
  }
}
