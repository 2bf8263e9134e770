// Numbers and times as text, and axes whose labels are measured so that none overlap.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { clock, zone, slots, step, pieces } = data.time;
const [MINUTE, HOUR, DAY] = [6e4, 36e5, 864e5];

// Children that are strings become text, never markup.
function make(name, attributes = {}, ...children) {
  const node = ["svg", "path", "text", "circle", "rect"].includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

function short(number, unit = "", digits = 3) {
  const rounded = Number(number.toPrecision(digits));
  const power = Math.max(Math.floor(Math.log10(Math.abs(rounded)) / 3), 0);
  const prefix = ["", "k", "M", "G", "T", "P"][power];
  const shown = prefix ? Number((rounded / 1000 ** power).toPrecision(digits)) : rounded;
  return shown + (unit && unit[0] !== "/" ? " " : "") + (prefix ?? "") + unit;
}

function timeOf(slot) {
  const [first, time] = pieces.findLast(([first]) => first <= slot) ?? pieces[0];
  return time + (slot - first) * step;
}

function slotOf(time) {
  const [first, start] = pieces.findLast(([, start]) => start <= time) ?? pieces[0];
  return first + (time - start) / step;
}

function timeText(slot) {
  if (!clock) return String(Number(timeOf(slot).toFixed(6)));
  const length = step >= DAY ? 10 : step >= MINUTE ? 16 : step >= 1000 ? 19 : 23;
  const text = new Date(timeOf(slot)).toISOString().slice(0, length).replace("T", " ");
  return zone && step < DAY ? `${text} ${zone}` : text;
}

function lengthText(count) {
  if (!clock || step > DAY) return `${count} slot${count > 1 ? "s" : ""}`;
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"], [1000, "s"]];
  const [size, name] = units.find(([size]) => count * step >= 2 * size) ?? [1, "ms"];
  return `${Number(((count * step) / size).toFixed(1))} ${name}`;
}

// The least of 1, 2 and 5 times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

function multiples(size, low, high) {
  const first = Math.ceil(low / size - 1e-9);
  const length = Math.floor(high / size + 1e-9) - first + 1;
  return Array.from({ length }, (_, n) => (first + n) * size);
}

// Round times from `low` to `high`, at least `least` apart, each with its label.
function roundTimes(low, high, least) {
  if (!clock) return multiples(roundStep(least), low, high).map((t) => [t, +t.toFixed(6)]);
  const dated = (time, form) => new Date(time).toLocaleString("en-GB", { ...form, timeZone: "UTC" });
  if (least > 14 * DAY) {
    const month = (time) => 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth();
    const size = [1, 3, 6].find((n) => n * 31 * DAY >= least) ?? 12 * Math.ceil(least / DAY / 365);
    return multiples(size, month(low - 1) + 1, month(high))
      .map((n) => Date.UTC(Math.floor(n / 12), n % 12))
      .map((time) => [time, dated(time, { month: "short", year: "numeric" })]);
  }
  const sizes = [1000, MINUTE].flatMap((unit) => [1, 5, 15, 30].map((n) => n * unit));
  sizes.push(...[1, 3, 6, 12, 24, 48, 96, 168, 336].map((n) => n * HOUR));
  return multiples(sizes.find((size) => size >= least), low, high).map((time) => [
    time,
    time % DAY
      ? new Date(time).toISOString().slice(11, time % MINUTE ? 19 : 16)
      : dated(time, { day: "numeric", month: "short" }),
  ]);
}

// Label the slots from `first` up to `stop` under `top`, where `x` places a slot's start.
function timeAxis(svg, first, stop, x, top) {
  const [low, high, width] = [timeOf(first), timeOf(stop), svg.clientWidth];
  const least = Math.max(((high - low) * 56) / Math.max(x(stop) - x(first), 56), step);
  let free = 0;
  for (const [time, label] of roundTimes(low, high, least)) {
    const at = x(slotOf(time));
    const text = svg.appendChild(make("text", { x: at, y: top + 19, class: "middle" }, label));
    const half = text.getComputedTextLength() / 2;
    if (at - half < free || at + half > width) {
      text.remove();
    } else {
      svg.append(make("path", { class: "tick", d: `M${at},${top}v4` }));
      free = at + half + 8;
    }
  }
}
