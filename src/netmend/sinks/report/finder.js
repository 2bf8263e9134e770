// The search box, which filters the percentile tables and chooses the series to chart.
const [find, charts, count, more] = ["find", "charts", "count", "more"].map((id) =>
  document.getElementById(id),
);
const AT_ONCE = Math.ceil((data.names.length * data.columns.length > 12 ? 6 : 12) / data.columns.length);
let [matches, shown, latest] = [[], 0, null];

// Every word must occur in a name. The series of exactly that name comes first.
function search() {
  const text = find.value.replace(/\s*->\s*/g, " → ").trim();
  const words = text.toLowerCase().split(/\s+/);
  const fits = (name) => words.every((word) => name.toLowerCase().includes(word));
  const inexact = (index) => data.names[index].trim() !== text;
  matches = data.bySize.filter((index) => fits(data.names[index]));
  matches.sort((a, b) => inexact(a) - inexact(b));
  for (const row of document.querySelectorAll(".percentiles tbody tr")) {
    row.hidden = !fits(row.cells[0].textContent);
  }
  return show(0);
}

async function show(first) {
  const next = matches.slice(first, first + AT_ONCE);
  const request = Promise.all(next.flatMap((index) => data.columns.map((_, n) => chart(index, n))));
  latest = request;
  const figures = await request;
  if (request !== latest) return;
  charts[first ? "append" : "replaceChildren"](...figures);
  figures.forEach((figure) => figure.redraw());
  shown = first + next.length;
  count.textContent = `${shown} of ${matches.length.toLocaleString("en")} series. `;
  more.hidden = shown === matches.length;
}

function lookUp(name) {
  find.value = name;
  search().then(() => find.scrollIntoView());
}

find.oninput = search;
more.onclick = () => show(shown);
document.onclick = (event) => {
  if (!event.target.matches("a")) return;
  event.preventDefault();
  lookUp(event.target.textContent);
};
for (const map of document.querySelectorAll(".map")) {
  const [image, axis] = [map.querySelector("img"), map.querySelector("svg")];
  const label = () => {
    axis.replaceChildren();
    timeAxis(axis, 0, slots, (slot) => (slot / slots) * axis.clientWidth, 0);
  };
  label();
  new ResizeObserver(label).observe(axis);
  image.onclick = (event) =>
    lookUp(data.names[Math.floor((event.offsetY / image.height) * data.names.length)] ?? "");
}
// A link to report.html#name opens on that series.
find.value = new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");
search();
