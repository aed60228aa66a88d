import { call, secondsSince } from "./api.js";
import { $, el, number, span, toast, visible } from "./dom.js";

const tones = { unknown: "warn", interrupted: "warn", done: "good", running: "info", queued: "plain" };
const longestBody = 64 * 1024;

export function stateBadge(record) {
  if (record.undelivered) return el("span.badge.bad", "undelivered");
  return el(`span.badge.${tones[record.state] ?? "plain"}`, record.status ? `${record.state} · ${record.status}` : record.state);
}

// actionsFor gives the buttons that settle a record. Each acts on the revision that is on show.
export function actionsFor(record) {
  const button = (name, label, act) => el(`button.${name}`, { type: "button", onclick: () => act(record) }, label);
  return record.unreadable ? [] : [
    ["unknown", "interrupted"].includes(record.state) && button("resolve", "Resolve", resolve),
    record.state === "unknown" && button("release", "Release", release),
    record.undelivered && button("resend", "Resend", resend),
  ];
}

function open(title, content, buttons, onsubmit) {
  const close = el("button.quiet", { type: "button", onclick: () => $("dialog").close() }, onsubmit ? "Cancel" : "Close");
  $("dialog").replaceChildren(el("form", { onsubmit }, el("h2", { id: "dialog-title" }, title), content, el("footer", close, buttons)));
  if (!$("dialog").open) $("dialog").showModal();
  ($("dialog").querySelector("input[type=number]") ?? close).focus({ preventScroll: true });
}

function facts(rows) {
  return el("dl.facts", rows.filter(([, value]) => value).map(([name, value]) =>
    el("div", el("dt", name), el("dd", typeof value === "string" ? visible(value) : value))));
}

const summary = (r) => [["Key", r.key], ["Scope", r.scope], ["Operation", r.operation], ["State", stateBadge(r)], ["Cause", r.cause]];
const when = (time) => time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

export async function showRecord({ id }) {
  let r;
  try {
    r = await call(`records/${id}`);
  } catch (error) {
    return toast(visible(error.message));
  }
  open("Record", [
    facts([
      ...summary(r), ["Unreadable", r.unreadable], ["Kind", r.kind], ["Attempts", String(r.attempts)], ["Credentials", r.credentials?.join(", ")],
      ["Created", when(r.created_at)], ["Surely over", when(r.free_at)], ["Expires", when(r.expires_at)],
      ["ID", r.id], ["Job", r.job_id], ["Revision", r.revision],
    ]),
    r.response && el("h3", r.sealed ? "Response (encrypted in the store)" : "Response"),
    r.response && el("pre", responseText(r.response)),
  ], [el("button.delete", { type: "button", onclick: () => remove(r) }, "Delete"), ...actionsFor(r)]);
}

function responseText({ status, headers = {}, body = "", body_base64: binary }) {
  const lines = Object.entries(headers).flatMap(([name, values]) => values.map((value) => `${name}: ${value}`));
  const rest = binary ? "(The body is not text. `onceward keys show --json` gives it.)"
    : body.length > longestBody ? `\n(${number(body.length - longestBody)} more characters. \`onceward keys show\` gives them all.)` : "";
  return visible([`HTTP ${status}`, ...lines, "", body.slice(0, longestBody).replaceAll("\r\n", "\n") + rest].join("\n"));
}

// confirm asks before a change. If the attempt may be alive, the change needs a tick as well.
function confirm(record, action, { title, text, label, done, tone = "primary", fields = [], extra = () => ({}), frees }) {
  const wait = record.free_at ? -secondsSince(record.free_at) : 0;
  const force = el("input", { type: "checkbox", name: "force" });
  const warning = el("label.notice.warn.check", { hidden: !frees || record.state !== "running" && wait <= 0 }, force,
    `The attempt may still be running${wait > 0 ? ` for another ${span(wait)}` : ""}. Force this: I know that it has stopped.`);
  const failure = el("p.notice.bad", { role: "alert" }), submit = el(`button.${tone}`, { type: "submit" }, label);

  open(title, [el("p.muted", text), facts(summary(record)), ...fields, warning, failure], [submit], async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await call(`records/${record.id}/${action}`, { revision: record.revision, force: force.checked, ...extra() });
      $("dialog").close();
      toast(`${done} ${visible(record.key)}`);
    } catch (error) {
      failure.textContent = `Not confirmed: ${visible(error.message)}`;
      if (error.code === "maybe_running") warning.hidden = false;
      submit.disabled = ["stale_revision", "not_found"].includes(error.code);
    }
    dispatchEvent(new Event("changed"));
  });
}

function resolve(record) {
  // The status has no default, so that a stray Enter resolves nothing.
  const status = el("input", { name: "status", type: "number", min: 200, max: 599, placeholder: "201", required: true });
  const headers = el("textarea", { name: "headers", rows: 2, placeholder: "Location: /orders/1042", spellcheck: false });
  const body = el("textarea", { name: "body", rows: 5, placeholder: '{"id": 1042}', spellcheck: false });
  confirm(record, "resolve", {
    title: "It happened", label: "Resolve", done: "Resolved",
    text: "Give the response that the application would have sent. Every retry gets it, and the operation does not run again.",
    fields: [el("label", "Status", status), el("label", "Headers, one a line", headers), el("label", "Body", body)],
    extra: () => ({ response: { status: status.valueAsNumber, headers: parseHeaders(headers.value), body: body.value } }),
  });
}

function parseHeaders(text) {
  const headers = Object.create(null);
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const colon = line.indexOf(":");
    if (colon < 0) throw new Error(`write the header "${line}" like "Name: value".`);
    (headers[line.slice(0, colon).trim()] ??= []).push(line.slice(colon + 1).trim());
  }
  return headers;
}

function release(record) {
  confirm(record, "release", {
    title: "It did not happen", label: "Release", done: "Released", tone: "danger", frees: true,
    text: `${record.kind === "job" ? "The job can then run again." : "The next retry runs the operation."} If it did have its effect, it will have it twice.`,
  });
}

function remove(record) {
  confirm(record, "delete", {
    title: "Delete this record", label: "Delete", done: "Deleted", tone: "danger", frees: true,
    text: "Onceward forgets the key and its response for good. A retry runs the operation again.",
  });
}

function resend(record) {
  confirm(record, "resend", {
    title: "Resend this webhook", label: "Resend", done: "Queued",
    text: "It goes out with the same webhook-id, and a fresh set of attempts.",
  });
}
