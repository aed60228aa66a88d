// Strings enter the page as text nodes and never as markup. The content policy enforces that.

export const $ = (id) => document.getElementById(id);

// el("button.primary", {onclick}, "Save") makes an element. Children that are false or missing are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...children.flat().filter(Boolean));
  return node;
}

// visible spells out the characters that would hide text or reorder it.
export function visible(text) {
  return text.replace(/[^\P{C}\n\t]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

// fill replaces a node's children only if they would differ, so that a refresh keeps focus and selection.
export function fill(node, children) {
  const same = children.length === node.childNodes.length && children.every((c, i) => c.isEqualNode(node.childNodes[i]));
  if (!same) node.replaceChildren(...children);
}

export function choice(label, chosen, onclick) {
  return el("button", { type: "button", ariaPressed: String(chosen), onclick }, label);
}

export const number = (n) => n.toLocaleString();

export function span(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.max(0, Math.floor(seconds))} s`;
}

let toastTimer;

export function toast(text) {
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), 5000);
}
