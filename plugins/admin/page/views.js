// The node, its peers, its jobs and its groups.

const PROBLEM_TITLES = {
  stopped: "Stopped", retrying: "Retrying", stalled: "Stalled", no_master: "Leaderless",
  not_member: "Not a member", executing_behind: "Behind", replica_down: "Replica down",
  replica_lagging: "Replica lagging", log_pinned: "Log pinned",
};

function command(text) {
  const plain = /^[\w.:-]+$/.test(location.host);
  return element("code", "", `${text} --admin=${plain ? location.host : `'${location.host}'`}`);
}

function verdictOf(status) {
  const {total, in_trouble: troubled} = status.groups;
  const tone = status.live.ok && status.ready.ok ? "warning" : "critical";
  if (!status.live.ok) return [tone, "This node is stuck"];
  if (troubled > 0) {
    return [tone, `${count(troubled)} of ${plural(total, "group")} ${troubled > 1 ? "are" : "is"} in trouble`];
  }
  if (!status.ready.ok) return [tone, "This node is not ready"];
  if (total === 0) return ["warning", "This node holds no group"];
  return ["good", total === 1 ? "Its one group is healthy" : `All ${count(total)} groups are healthy`];
}

function showVerdict(status) {
  const note = (tone, title, ...why) =>
    element("p", "failed", element("b", tone, `✗ ${title}: `), ...why);
  const check = (result, good, bad, tone = "critical") =>
    result.ok ? element("p", "good", `✓ ${good}`) : note(tone, bad, result.message);
  const [tone, headline] = verdictOf(status);
  fill(byId("verdict"),
    element("p", `headline ${tone}`, headline),
    element("div", "checks",
      check(status.live, "Live", "Not live"),
      check(status.ready, "Ready", "Not ready"),
      check(status.disk, "Disk works", "Disk"),
      check(status.safe_to_stop, "Safe to stop", "Not safe to stop", "warning"),
      status.restart_heals && note("warning", "Damaged", "a restart heals it from its peers."),
      status.trimming_paused &&
        note("warning", "Trimming is paused", command("synodctl trimming resume"))));
  document.title = `${headline} · node ${status.node} · Synod`;
  fill(byId("identity"), `node ${status.node} of cluster “${status.cluster_name}”`);
  fill(byId("footer"), `Cluster id ${status.cluster_id}. `, status.read_only
    ? "This server is read-only: it was started without a token file."
    : ["Commands that change something need ", element("code", "", "--token_file=PATH"), "."]);
}

function stateOf(node) {
  if (!node.up) return ["critical", "down"];
  if (node.disk_full) return ["warning", "disk full"];
  if (!node.can_vote) return ["critical", "disk failed"];
  return node.master_priority === 0 ? ["warning", "drained"] : ["good", "up"];
}

function showNodes(status) {
  const led = new Map(status.masters.map((share) => [share.node, share.groups]));
  const self = {...status, up: true, can_vote: status.disk.ok, disk_full: status.disk.code === "NoSpace"};
  const nodes = [self, ...status.peers].sort((a, b) => Number(BigInt(a.node) - BigInt(b.node)));
  const row = (name, address, [tone, state], groups) => element("tr", "",
    element("td", "", name), element("td", "muted address", address), element("td", tone, state),
    element("td", "number", plural(groups, "group")),
    element("td", "share", bar(groups / Math.max(1, status.groups.total))));
  fill(byId("nodes"),
    nodes.map((node) => row(
      node === self ? element("b", "", `Node ${node.node} (this)`) : `Node ${node.node}`,
      node.address, stateOf(node), led.get(node.node) ?? 0)),
    status.groups.no_master > 0 &&
      row(element("span", "critical", "No master"), "", [], status.groups.no_master));
  fill(byId("storage"),
    `This node has ${size(status.log_bytes)} of log, and ${size(status.queued_bytes)} in queues.`);
}

function showJobs(jobs) {
  const shown = jobs.filter((job, index) => job.state === "running" || index < 3);
  const tones = {running: "", succeeded: "good", failed: "critical"};
  byId("jobs").hidden = shown.length === 0;
  fill(byId("jobs"), element("h2", "", "Jobs"), shown.map((job) => element("p", "",
    element("span", "muted", `${clock(job.started_unix_ms)} `), `${job.kind} `,
    element("b", tones[job.state], job.state),
    `, ${count(job.progress.groups_done)} of ${plural(job.progress.groups, "group")}`,
    job.progress.bytes > 0 && `, ${size(job.progress.bytes)}`,
    job.error && `: ${job.error.message}`)));
}

// Only the worst problem has its advice in view. The others often follow from it.
function problemOf(problem, index) {
  return element("div", "problem",
    element("b", problem.severity, PROBLEM_TITLES[problem.kind] ?? problem.kind), problem.message,
    index === 0 && element("p", "muted", `${problem.advice} `, command(problem.command)));
}

function detailsOf(group) {
  const {voters, observers, version} = group.members;
  const facts = [
    ["Term", group.term ?? "none"],
    ["Voters", `${voters.join(", ")} (version ${version})`],
    ["Observers", observers.join(", ")],
    ["Durable here", `through ${count(group.durable_instance)}`],
    ["Replicas", group.replicas.map(
      (replica) => `node ${replica.node} lags by ${count(replica.lag_instances)}`).join(", ")],
    ["Checkpoint", group.checkpoint_instance ? `at ${count(group.checkpoint_instance)}` : "none"],
    ["Log", `trimmed through ${count(group.trimmed_instance)}; held by: ${group.pin} ${group.pin_detail}`],
    ["Last error", group.last_error &&
      `${new Date(group.last_error_unix_ms).toLocaleString()}: ${group.last_error.message}`],
  ];
  return element("details", "",
    element("summary", "", group.problems.length ? "Details" : element("span", "good", "Healthy")),
    element("dl", "", facts.filter(([, value]) => value).flatMap(
      ([name, value]) => [element("dt", "", name), element("dd", "", value)])));
}

function rowOf(group) {
  const cell = (name, text) => {
    const made = element("td", "", text);
    made.dataset.name = name;
    return made;
  };
  const row = element("tr", group.problems[0]?.severity === "critical" ? "stuck" : "",
    cell("Group", group.group),
    element("td", "", group.problems.map(problemOf), detailsOf(group)),
    cell("Master", group.master ? `node ${group.master}` : "none"),
    cell("Executed", count(group.executed_instance)),
    cell("Chosen", count(group.chosen_instance)));
  row.dataset.group = group.group;
  return row;
}

function showGroups(page) {
  const end = page.offset + page.groups.length;
  fill(byId("groups"), page.groups.map(rowOf));
  fill(byId("range"), page.matched === 0
    ? "No group matches" : `${count(page.offset + 1)}–${count(end)} of ${count(page.matched)}`);
  byId("previous").disabled = page.offset === 0;
  byId("next").disabled = end >= page.matched;
}
