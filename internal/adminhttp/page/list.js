import { call, secondsSince } from "./api.js";
import { $, choice, el, fill, span, visible } from "./dom.js";
import { actionsFor, showRecord, stateBadge } from "./record.js";

// A view is the records of its queries, one after another. One that scans the store is not refreshed by itself.
const tabs = {
  unknown: { label: "Unknown outcomes", views: [
    { queries: [{ state: "unknown" }], empty: ["No unknown outcomes", "An operation that may or may not have run would wait here for you."] },
  ] },
  running: { label: "Running", views: [
    { queries: [{ state: "running" }], empty: ["Nothing is running", "Most operations pass through here in milliseconds."] },
  ] },
  jobs: { label: "Jobs", views: [
    { label: "Unfinished", queries: ["unknown", "running", "queued"].map((state) => ({ kind: "job", state })), empty: ["No unfinished jobs", "Requests that ask for respond-async wait here."] },
    { label: "Finished", scans: true, queries: [{ kind: "job", state: "done" }], empty: ["No finished jobs", "They are kept as long as any other result."] },
  ] },
  webhooks: { label: "Webhooks", views: [
    { label: "Failed and pending", queries: [{ undelivered: true }, ...["running", "queued"].map((state) => ({ kind: "webhook", state }))], empty: ["No webhooks are waiting", "One that was given up on can be resent from here."] },
    { label: "Delivered", scans: true, queries: [{ kind: "webhook", state: "done" }], hide: (r) => r.undelivered, empty: ["No recent deliveries", "They are kept for an hour."] },
  ] },
  all: { label: "All records", views: [
    { scans: true, queries: [{}], empty: ["No records", "A write that carries a key makes one."] },
  ] },
};

const pageSize = 20, mostCalls = 12;

let tab = tabs.unknown, view = tab.views[0];
// listing is what has been read of the view, and loading the read that is to replace it.
let listing, loading;

const unread = () => ({ records: new Map(), query: 0, cursor: "", pages: 0 });

export function showTab(name) {
  $("find").value = "";
  show(tabs[name]);
}

export function search(text) {
  show({ label: "Search", views: [{ queries: [{ find: text }], empty: ["Nothing has that key or id", "The whole key must match. Its record may have expired, or been released."] }] });
}

function show(nextTab, nextView = nextTab.views[0]) {
  [tab, view, listing] = [nextTab, nextView, undefined];
  render();
  load(unread());
}

export async function refreshList() {
  if (!loading && (!listing || !view.scans && listing.pages === 1)) await load(unread());
}

async function load(from) {
  const next = (loading = { ...from, records: new Map(from.records), pages: from.pages + 1 });
  const { queries, hide, scans } = view, wanted = next.records.size + pageSize;
  let failure = "";
  try {
    for (let calls = 0; calls < mostCalls && next === loading && next.query < queries.length && next.records.size < wanted; calls++) {
      // The store cannot select by kind, so such a scan needs long strides to get anywhere.
      const query = queries[next.query], limit = scans && query.kind ? 200 : pageSize;
      const page = await call(`records?${new URLSearchParams({ ...query, limit, cursor: next.cursor })}`);
      for (const record of page.records) if (!hide?.(record)) next.records.set(record.id, record);
      if (!(next.cursor = page.next ?? "")) next.query++;
    }
  } catch (error) {
    failure = error.message;
  }
  if (next !== loading) return; // the operator has moved on
  loading = undefined;
  if (!failure) listing = next;
  $("list-error").textContent = visible(failure);
  render();
}

function render() {
  const records = [...(listing?.records.values() ?? [])], more = listing?.query < view.queries.length;
  const labels = Object.entries(tabs).map(([name, t]) => choice(t.label, t === tab, () => showTab(name)));
  fill($("tabs"), Object.values(tabs).includes(tab) ? labels : [...labels, choice(tab.label, true)]);
  fill($("choices"), tab.views.length > 1 ? tab.views.map((v) => choice(v.label, v === view, () => show(tab, v))) : []);
  fill($("rows"), records.map(row));
  fill($("empty"), records.length || $("list-error").textContent ? []
    : !listing ? [el("p", "Loading…")]
    : more ? [el("strong", "None so far"), el("p", "This list reads through the store a part at a time.")]
    : [el("strong", view.empty[0]), el("p", view.empty[1])]);
  $("more").hidden = !more;
  $("more").textContent = records.length ? "Show more" : "Keep looking";
}

function row(record) {
  const age = secondsSince(record.created_at), cause = visible(record.unreadable ?? record.cause ?? "");
  // The revision is in the row so that a row whose record has changed is replaced, buttons and all.
  return el("tr", { id: `${record.id}-${record.revision}` },
    el("td", el("button.link", { title: visible(record.key), onclick: () => showRecord(record) }, visible(record.key)),
      record.scope && record.kind !== "webhook" && el("small", { title: visible(record.scope) }, visible(record.scope))),
    el("td", el("span", { title: visible(record.operation) }, visible(record.operation)), cause && el("small", { title: cause }, cause)),
    el("td", stateBadge(record)),
    el("td.muted", { title: new Date(record.created_at).toLocaleString() }, age < 60 ? "just now" : `${span(age)} ago`),
    el("td.actions", actionsFor(record)));
}

$("more").onclick = () => load(listing);
addEventListener("changed", () => load(unread()));
render();
