// Throughput and latency, from the differences between scrapes of /metrics.

const WINDOW_MS = 10_000;
const CHART_MS = 120_000;
const STAGES = ["wait", "send", "sync", "majority", "execute"];

let scrapes = [];  // {time, values}, oldest first.
let rates = [];    // {from, time, rate}

// Keys are "name stage le". Series that differ in any other label are summed.
function parseMetrics(text) {
  const values = new Map();
  for (const [, name, labels = "", value] of text.matchAll(/^(synod_\w+)(\{.*\})? (\S+)$/gm)) {
    const label = (key) => labels.match(`[{,]${key}="([^"]*)"`)?.[1] ?? "";
    const key = `${name} ${label("stage")} ${label("le")}`;
    values.set(key, (values.get(key) ?? 0) + Number(value));
  }
  return values;
}

function growth(from, to, name, stage = "", le = "") {
  const key = `${name} ${stage} ${le}`;
  return (to.values.get(key) ?? 0) - (from.values.get(key) ?? 0);
}

function rate(from, to, name) {
  return growth(from, to, name) * 1000 / (to.time - from.time);
}

// Estimated within its bucket, as Prometheus does. NaN without samples.
function quantile(from, to, name, stage, fraction) {
  const rank = fraction * growth(from, to, `${name}_count`, stage);
  let [lower, below] = [0, 0];
  for (const key of to.values.keys()) {
    if (rank === 0 || !key.startsWith(`${name}_bucket ${stage} `)) continue;
    const le = key.split(" ")[2];
    const through = growth(from, to, `${name}_bucket`, stage, le);
    if (le === "+Inf") return lower;
    if (through >= rank) return lower + (Number(le) - lower) * (rank - below) / (through - below);
    [lower, below] = [Number(le), through];
  }
  return NaN;
}

// A step for each interval between two scrapes.
function chart(now) {
  const peak = Math.max(...rates.map((step) => step.rate));
  const span = now - rates[0].from;
  const place = (time, rate) =>
    `${100 - 100 * (now - time) / span},${100 - 96 * rate / Math.max(1, peak)}`;
  const steps = rates.flatMap((step) => [place(step.from, step.rate), place(step.time, step.rate)]);
  const frame = svg("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none"});
  frame.append(svg("polygon", {points: `0,100 ${steps.join(" ")} 100,100`}));
  return [frame, element("p", "muted", `Peak ${count(peak)} in the last ${count(span / 1000)} s`)];
}

function latencies(from, to) {
  const row = (title, name, stage) => element("tr", "",
    element("td", "", title),
    [0.5, 0.99].map((q) => element("td", "number", duration(quantile(from, to, name, stage, q)))));
  return element("table", "figures",
    element("tr", "", ["", "median", "99%"].map((title) => element("th", "number", title))),
    row(element("b", "", "Proposal"), "synod_proposal_seconds", ""),
    STAGES.map((stage) => row(stage, "synod_stage_seconds", stage)));
}

// `text` is null if the server has no metrics.
function showLoad(text) {
  const note = (words) => fill(byId("load"), element("p", "muted", words));
  if (text === null) return note("This server was started without metrics.");
  const now = {time: performance.now(), values: parseMetrics(text)};
  const last = scrapes.at(-1);
  const restarted = last && [...last.values].some(
    ([key, value]) => /_(total|count) /.test(key) && now.values.get(key) < value);
  if (!last || restarted) {
    scrapes = [now];
    return note("Measuring…");
  }
  if (now.time - last.time >= 500) {
    rates = rates.filter((point) => now.time - point.time < CHART_MS);
    rates.push({from: last.time, time: now.time, rate: rate(last, now, "synod_commands_total")});
    scrapes.push(now);
    while (scrapes.length > 2 && now.time - scrapes[0].time > WINDOW_MS) scrapes.shift();
    drawLoad(scrapes[0], now);
  }
}

function drawLoad(from, to) {
  const refused = growth(from, to, "synod_refusals_total");
  const elections = growth(from, to, "synod_elections_total");
  fill(byId("load"),
    element("div", "",
      element("span", "big", count(rate(from, to, "synod_commands_total"))), " commands/s",
      chart(to.time),
      element("p", refused ? "warning" : "muted",
        `${plural(refused, "refusal")}, ${plural(elections, "election")}`)),
    latencies(from, to));
}
