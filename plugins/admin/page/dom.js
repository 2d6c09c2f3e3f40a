"use strict";
// Building the page. Strings become text nodes only, and the policy forbids parsing any as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

function svg(tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// Changes only what differs, so that a refresh keeps a selection and opened details.
function fill(parent, ...contents) {
  const wanted = [...element("div", "", ...contents).childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeName === "DETAILS" && node.nodeName === "DETAILS") node.open = old.open;
    const alike = node.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode());
    return alike ? fill(old, [...node.childNodes]) : old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function bar(fraction) {
  const made = element("span", "bar");
  made.style.width = `${Math.round(100 * fraction)}%`;
  return element("span", "track", made);
}

const count = (number) => Math.round(number).toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const clock = (time) => new Date(time).toLocaleTimeString();

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

// "4 min". It rounds down, to a unit of which there are at least two.
function span(ms) {
  const units = [[86_400_000, "days"], [3_600_000, "h"], [60_000, "min"]];
  const [scale, unit] = units.find(([length]) => ms >= 2 * length) ?? [1000, "s"];
  return `${Math.max(1, Math.floor(ms / scale))} ${unit}`;
}

function duration(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(2))} ${unit}`;
}
