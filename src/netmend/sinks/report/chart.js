// One series' chart, from the bytes that packing.py wrote.
const [HEIGHT, TOP] = [120, 8];

async function unpack(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const chunks = [];
  for (let reader = stream.getReader(), part; !(part = await reader.read()).done; ) {
    chunks.push(part.value);
  }
  const bytes = Uint8Array.from(chunks.flatMap((chunk) => [...chunk]));
  const end = bytes.indexOf(10);
  const series = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const planes = bytes.subarray(end + 1);
  const count = planes.length / 28;
  const [low, high] = series.ends;
  const value = (level) => series.usual * Math.sinh(low + ((high - low) * (level - 1)) / data.levels);
  let stop = 0;
  series.bins = Array.from({ length: count }, (_, bin) => {
    const read = (plane) =>
      [3, 2, 1, 0].reduce((sum, byte) => (sum << 8) | planes[(7 * byte + plane) * count + bin], 0);
    const pair = (plane) => read(plane) && [read(plane), read(plane) + read(plane + 1)].map(value);
    const first = stop;
    stop += read(0);
    return { first, stop, measured: pair(1), filled: pair(3), bounds: pair(5) };
  });
  return series;
}

// The runs of neighbouring bins that pass `test`.
function runs(bins, test) {
  const found = [[]];
  bins.forEach((bin, n) => (test(bin, n) ? found.at(-1).push(bin) : found.push([])));
  return found.filter((run) => run.length);
}

// Draw the slots from `first` up to `stop`, and return the slot at each x.
function draw(svg, series, unit, [first, stop]) {
  const bins = series.bins.filter((bin) => bin.stop > first && bin.first < stop);
  [first, stop] = [bins[0].first, bins.at(-1).stop];
  const values = bins.flatMap((bin) => [bin.measured, bin.filled, bin.bounds].flatMap((p) => p || []));
  let low = values.reduce((a, b) => Math.min(a, b), 0);
  let high = values.reduce((a, b) => Math.max(a, b), series.percentile ?? 0);
  // Values lie on levels, so that one which is round may be a little past it.
  const size = roundStep((high - low) / 4.01 || 1);
  low = size * Math.floor(low / size + 0.01);
  high = Math.max(size * Math.ceil(high / size - 0.01), low + size);
  const y = (value) => TOP + HEIGHT * (1 - Math.min(Math.max((value - low) / (high - low), 0), 1));

  svg.replaceChildren();
  const levels = multiples(size, low, high);
  const labels = levels.map((level) => make("text", { y: y(level) + 4 }, short(level, unit)));
  svg.append(...labels);
  const left = 8 + Math.max(28, ...labels.map((label) => label.getComputedTextLength()));
  const width = svg.clientWidth - left - 4;
  const x = (slot) => left + ((slot - first) / (stop - first)) * width;
  const path = (kind, d) => svg.append(make("path", { class: kind, d }));
  const point = (bin, value) => `${x((bin.first + bin.stop) / 2).toFixed(1)},${y(value).toFixed(1)}`;
  labels.forEach((label) => label.setAttribute("x", left - 6));
  path("grid", levels.map((level) => `M${left},${y(level)}h${width}`).join(""));

  // Each run is an area between its bins' extremes, which for single slots is a line.
  const areas = (found, pair) => found.map((run) => {
    const over = run.map((bin) => point(bin, pair(bin)[1]));
    const under = run.map((bin) => point(bin, pair(bin)[0])).reverse();
    return `M${[...over, ...under].join("L")}z`;
  }).join("");
  // A fill reaches the measurements on either side.
  const near = (n) => bins[n - 1]?.filled || bins[n + 1]?.filled;
  const joined = runs(bins, (bin, n) => bin.filled || (bin.measured && near(n)));
  path("band", areas(joined, (bin) => bin.bounds || bin.measured || bin.filled));
  path("filled", areas(joined, (bin) => bin.filled || bin.measured));
  path("line", areas(runs(bins, (bin) => bin.measured), (bin) => bin.measured));
  if ("percentile" in series) path("mark", `M${left},${y(series.percentile)}h${width}`);
  for (const [slot, value] of series.suspects.filter(([slot]) => slot >= first && slot < stop)) {
    svg.append(make("circle", { cx: x(slot + 0.5), cy: y(value), r: 3 }));
  }
  timeAxis(svg, first, stop, x, TOP + HEIGHT);
  return (at) => Math.min(Math.max(Math.floor(first + ((at - left) / width) * (stop - first)), first), stop - 1);
}

// A gap whole, with room on either side.
function around([first, stop]) {
  const margin = Math.max(stop - first, 24);
  return [Math.max(first - margin, 0), Math.min(stop + margin, slots)];
}

function readout(series, unit, slot) {
  const bin = series.bins.find((bin) => slot < bin.stop);
  const span = (pair) => [...new Set(pair.map((value) => short(value, unit)))].join(" to ");
  const parts = series.suspects.filter(([at]) => at === slot).map(([, v]) => `suspect ${short(v, unit)}`);
  if (bin.measured) parts.push(`measured ${span(bin.measured)}`);
  // A bound that was cut off at the chart's edge is not the true one.
  const whole = bin.bounds && bin.bounds[1] < series.usual * Math.sinh(series.ends[1]) * 0.9999;
  if (bin.filled) parts.push(`filled ${span(bin.filled)}${whole ? ` (${span(bin.bounds)})` : ""}`);
  const length = bin.stop - bin.first > 1 ? `, for ${lengthText(bin.stop - bin.first)}` : "";
  return `${timeText(bin.first)}${length}: ${parts.join(", ") || "no value"}`;
}

function factsOf(series) {
  if (!series.gapCount) return "No cell was filled.";
  const gaps = `${series.gapCount.toLocaleString("en")} gap${series.gapCount > 1 ? "s" : ""}`;
  const weak = series.unsupported ? `; ${series.unsupported.toLocaleString("en")} cells unsupported` : "";
  return `${Number((100 * series.filled).toPrecision(3))}% filled, in ${gaps}${weak}.`;
}

function relativesOf(series) {
  const links = series.relatives.flatMap(([name, column, strength], n) => [
    n ? ", " : "Moves with ",
    make("a", { href: "#" }, name),
    ` (${data.columns.length > 1 ? `${column}, ` : ""}${strength.toFixed(2)})`,
  ]);
  return make("p", {}, ...links);
}

async function chart(index, column) {
  const { name, unit } = data.columns[column];
  const series = await unpack(data.charts[index][column]);
  const title = data.names[index] + (data.columns.length > 1 ? `: ${name}` : "");
  const svg = make("svg", { height: TOP + HEIGHT + 24, role: "img", "aria-label": title });
  const gaps = series.gaps.map(([a, b]) => new Option(`Gap of ${lengthText(b - a)}, ${timeText(a)}`));
  const zoomed = make("option", { hidden: "" }, "Zoomed in");
  const views = make("select", { "aria-label": "What to show" }, new Option("Whole range"), ...gaps, zoomed);
  const facts = make("p", { class: "facts" }, factsOf(series));
  let [view, slotAt, pressed] = [[0, slots], null, null];
  const redraw = () => svg.clientWidth && (slotAt = draw(svg, series, unit, view));
  const pointed = (event) => slotAt(event.clientX - svg.getBoundingClientRect().left);

  views.onchange = () => {
    view = views.selectedIndex ? around(series.gaps[views.selectedIndex - 1]) : [0, slots];
    redraw();
  };
  svg.onpointermove = (event) => (facts.textContent = readout(series, unit, pointed(event)));
  svg.onpointerleave = () => ([facts.textContent, pressed] = [factsOf(series), null]);
  svg.onpointerdown = (event) => (pressed = event);
  svg.onpointerup = (event) => {
    if (pressed && Math.abs(event.clientX - pressed.clientX) > 10) {
      const [a, b] = [pointed(pressed), pointed(event)];
      [view, zoomed.selected] = [[Math.min(a, b), Math.max(a, b) + 1], true];
      redraw();
    }
  };
  const caption = make("figcaption", {}, make("b", {}, title), views);
  const figure = make("figure", {}, caption, svg, facts, relativesOf(series));
  new ResizeObserver(redraw).observe(svg);
  return Object.assign(figure, { redraw });
}
