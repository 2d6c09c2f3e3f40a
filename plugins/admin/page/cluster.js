// The moves under way, the busiest groups and the latest events.

const MOVE_REASONS = {
  unfinished: "ends an earlier move", dead_voter: "its node is dead",
  missing_voter: "too few voters", leaving_node: "its node is leaving", surplus: "too many voters",
  zones: "spreads it over zones", balance: "evens out the nodes", master: "evens out the masters",
};

const muted = (text) => element("p", "muted", text);

function routeOf({from, to, reason}) {
  if (reason === "master") return `node ${to} is to lead`;
  if (from && to) return `node ${from} → node ${to}`;
  return to ? `onto node ${to}` : `off node ${from}`;
}

function showMoves(placement) {
  const {replicas, moves, moves_left: left, moves_done: done, coordinator} = placement;
  const rule = replicas === 0 ? "Placement is off, so nothing moves unasked."
    : `Each group keeps ${plural(replicas, "voter")}. A node is replaced after ` +
      `${span(placement.replace_after_ms)} of silence.`;
  fill(byId("moves"),
    muted([rule, coordinator && ` Node ${coordinator} coordinates.`]),
    element("p", "", placement.paused && element("b", "warning", "Paused. "),
      left > 0 ? `${count(moves.length)} under way, ${count(left)} left, ${count(done)} done`
        : placement.backlog ? `Waiting: ${placement.backlog}.` : "Nothing is moving."),
    left > 0 && bar(done / (done + left)),
    element("div", "scroll", element("table", "figures", moves.map((move) => element("tr", "",
      element("td", "", `Group ${move.group}`), element("td", "", routeOf(move)),
      element("td", "muted", MOVE_REASONS[move.reason] ?? move.reason))))));
}

function showBusiest(load) {
  if (!load) return fill(byId("busiest"), muted("Measuring…"));
  const during = `over the last ${span(load.window_ms)}`;
  if (load.busiest.length === 0) return fill(byId("busiest"), muted(`No commands ${during}.`));
  const perSecond = (rate) => rate < 10 ? rate.toFixed(1) : count(rate);
  const top = Math.max(0.01, load.busiest[0].commands_per_second);
  fill(byId("busiest"),
    muted(`${perSecond(load.commands_per_second)} commands/s in all, ${during}`),
    element("table", "figures", load.busiest.map((group) => element("tr", "",
      element("td", "", `Group ${group.group}`),
      element("td", "muted", group.master && `led by node ${group.master}`),
      element("td", "number", `${perSecond(group.commands_per_second)}/s`),
      element("td", "share", bar(group.commands_per_second / top))))));
}

function showEvents(events) {
  if (events.length === 0) return fill(byId("events"), muted("None since the nodes started."));
  fill(byId("events"), element("table", "figures", [...events].reverse().map((event) =>
    element("tr", "",
      element("td", "muted", clock(event.time_unix_ms)), element("td", "text", event.text)))));
}

// `cluster` is an Error if the node has given no census. The rest of the page works without one.
function showCluster(cluster) {
  const failed = cluster instanceof Error;
  for (const part of document.querySelectorAll(".census")) part.hidden = failed;
  byId("no-census").hidden = !failed;
  if (failed) {
    return fill(byId("no-census"), `Only this node's own view is shown: ${cluster.message}`);
  }
  showMoves(cluster.placement);
  showBusiest(cluster.load);
  showEvents(cluster.events);
}
