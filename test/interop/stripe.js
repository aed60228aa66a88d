// Makes one call with Stripe's SDK for each line of JSON, and prints how it ended.
import { createInterface } from "node:readline";
import Stripe from "stripe";

for await (const line of createInterface({ input: process.stdin })) {
  const { URL: url, Token, Key, Name, Retries, Delete } = JSON.parse(line);
  const { hostname: host, port } = new URL(url);
  const { customers } = new Stripe(Token, { host, port, protocol: "http", maxNetworkRetries: Retries, telemetry: false });
  const call = Delete ? customers.del("cus_1") : customers.create({ name: Name }, Key ? { idempotencyKey: Key } : undefined);
  console.log(await call.then(({ id }) => id, (error) => `error ${error.statusCode} ${error.code ?? error.message}`));
}
