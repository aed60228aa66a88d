import { $, choice, el, fill, number, span } from "./dom.js";

const results = { executed: "Executed", replayed: "Replayed", refused: "Refused", unknown: "Unknown" };
const spans = ["5 min", "1 hour", "24 hours"]; // in the order of the API's series
const margin = { left: 44, right: 4, top: 10, bottom: 22 };
const compact = new Intl.NumberFormat(undefined, { notation: "compact" });

let activity, chosen = 0;

export function showActivity(latest = activity) {
  if (!(activity = latest)) return;
  const series = activity[chosen];
  const total = (name) => series.steps.reduce((sum, step) => sum + step[name], 0);
  fill($("spans"), spans.map((label, i) => choice(label, i === chosen, () => { chosen = i; showActivity(); })));
  fill($("legend"), [
    ...Object.entries(results).map(([name, label]) => el(`span.${name}`, el("i"), label, el("strong", number(total(name))))),
    el("small", `one bar is ${span(series.step_seconds)}`),
  ]);
  $("observing").textContent = total("observed")
    ? `Observe mode: ${number(total("observed"))} of these were forwarded, and are shown as what would have happened.` : "";
  fill($("chart"), draw(series, $("chart").getBoundingClientRect()));
}

addEventListener("resize", () => showActivity());

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// tickFor returns the smallest round number of which four reach the highest bar.
function tickFor(highest) {
  for (let power = 1; ; power *= 10) {
    for (const digit of [1, 2, 3, 5]) if (4 * digit * power >= highest) return digit * power;
  }
}

function draw(series, box) {
  const width = box.width - margin.left - margin.right, height = box.height - margin.top - margin.bottom;
  if (width <= 0) return [];
  const names = Object.keys(results), slot = width / series.steps.length;
  const tick = tickFor(Math.max(...series.steps.map((step) => names.reduce((sum, name) => sum + step[name], 0))));
  const y = (count) => margin.top + height * (1 - count / (4 * tick));
  const labelEvery = series.steps.length / (width < 420 ? 2 : series.steps.length === 60 ? 5 : 6) * series.step_seconds;

  const grid = [0, 1, 2, 3, 4].flatMap((i) => [
    svg("line", { x1: margin.left, x2: margin.left + width, y1: y(i * tick), y2: y(i * tick) }),
    svg("text", { x: margin.left - 8, y: y(i * tick) + 4, "text-anchor": "end" }, compact.format(i * tick)),
  ]);
  const bars = series.steps.map((step, i) => {
    const x = margin.left + i * slot, at = new Date(Date.parse(series.start) + i * series.step_seconds * 1000);
    const bar = svg("g", {},
      svg("title", {}, [at.toLocaleTimeString(), ...names.map((name) => `${results[name]}: ${number(step[name])}`)].join("\n")),
      svg("rect", { class: "hover", x, width: slot, y: margin.top, height }));
    let top = y(0);
    for (const name of names.filter((name) => step[name])) {
      const tall = Math.max(2, y(0) - y(step[name])); // one unknown among thousands must still show
      bar.append(svg("rect", { class: name, x: x + slot * 0.14, width: slot * 0.72, y: (top -= tall), height: tall, rx: 1 }));
    }
    if ((at / 1000) % labelEvery === 0 && x < box.width - 24) {
      bar.append(svg("text", { x, y: box.height - 4, "text-anchor": "middle" }, at.toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" })));
    }
    return bar;
  });
  return [...grid, ...bars];
}
