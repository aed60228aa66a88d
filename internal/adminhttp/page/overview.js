import { secondsSince } from "./api.js";
import { showActivity } from "./chart.js";
import { $, el, fill, number, span, visible } from "./dom.js";
import { showTab } from "./list.js";

export function showOverview(overview) {
  const { store, process } = overview;
  const saving = store && !process.unsaved;
  setHealth(saving ? "good" : "bad", saving ? "Store healthy" : "Store failing");
  $("trouble").textContent = !store ? `Guarded requests get 503 until the store is back: ${visible(overview.store_error)}`
    : saving ? "" : "Results are waiting to be saved. Stopping this replica now would make them unknown.";
  document.title = store?.unknown ? `(${store.unknown}) Onceward` : "Onceward";

  fill($("tiles"), [
    tile("unknown", "Unknown outcomes", store?.unknown, store?.unknown ? `oldest is ${span(store.oldest_unknown_seconds)} old` : "nothing to settle", "warn"),
    tile("running", "Running", store?.running, "on all replicas"),
    tile("jobs", "Queued jobs", store?.queued_jobs, "waiting for a worker"),
    tile("webhooks", "Failed webhooks", store?.failed_webhooks, `${number(store?.pending_webhooks ?? 0)} pending`, "bad"),
  ]);
  fill($("vitals"), [
    ["Store", store ? "answering" : "not answering"],
    ["Unsaved results", number(process.unsaved)],
    ["Sweep lag", span(process.sweep_lag_seconds)],
    ["In progress here", number(process.in_progress)],
    ["Waiting duplicates", number(process.waiting)],
    ["Buffered bodies", `${(process.buffered_bytes / 2 ** 20).toFixed(1)} MiB`],
    ["Up for", span(secondsSince(overview.started_at))],
    ["Version", overview.version],
  ].map(([name, value]) => el("div", el("dt", name), el("dd", { title: value }, value))));
  showActivity(overview.activity);
}

export function showUnreachable(error) {
  setHealth("bad", "No contact");
  $("trouble").textContent = `${error.message} What you see may be out of date.`;
}

function setHealth(tone, text) {
  $("health").className = `badge ${tone}`;
  fill($("health"), [new Text(text)]);
}

function tile(tab, label, count, note, tone) {
  const known = count !== undefined;
  return el(`button.card.tile${count && tone ? `.${tone}` : ""}`, { onclick: () => showTab(tab) },
    el("span", label), el("strong", known ? number(count) : "–"), el("small", known ? note : "not known just now"));
}
