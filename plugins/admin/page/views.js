// The node, its peers, its jobs and its groups.

const PROBLEM_TITLES = {
  stopped: "Stopped", retrying: "Retrying", stalled: "Stalled", no_master: "Leaderless",
  not_member: "Not a member", executing_behind: "Behind", replica_down: "Replica down",
  replica_lagging: "Replica lagging", log_pinned: "Log pinned", directory: "Data directory",
  damaged: "Damaged", slow_disk: "Slow disk", divergent: "Replicas differ",
};

let readOnly = false;

// Until a node knows its cluster, no peer counts as up.
const isFounded = (status) => status.cluster_id !== "0";

const isSlow = (disk) => disk.code === "DeadlineExceeded";

function command(text) {
  const host = /^[\w.:-]+$/.test(location.host) ? location.host : `'${location.host}'`;
  const effect = /^synodctl (status|groups|members)( \d+)?$| --help$/.test(text) ? "only reads"
    : readOnly ? "needs a token, and this server was started without one"
    : text.startsWith("synodctl skip ") ? "drops that command for good; add --token_file=PATH"
    : "makes a change that is safe to repeat; add --token_file=PATH";
  return element("span", "command",
    element("code", "", `${text} --admin=${host}`), " ", element("span", "muted", effect));
}

// One node that is down gives every group a warning, which must not hide a group that is stuck.
function verdictOf(status) {
  const {total, critical, in_trouble: troubled} = status.groups;
  const some = (number, one, many) =>
    `${count(number)} of ${plural(total, "group")} ${number === 1 ? one : many}`;
  if (!status.live.ok) return ["critical", "This node is stuck"];
  if (!status.directory.ok) return ["critical", "This node cannot use its data directory"];
  if (critical > 0) return ["critical", `${some(critical, "is", "are")} stuck on this node`];
  if (!status.ready.ok) return ["critical", "This node is not ready"];
  if (troubled > 0) return ["warning", some(troubled, "has a warning", "have warnings")];
  if (total === 0) return ["warning", "This node holds no group"];
  if (total === 1) return ["good", "Its one group is healthy"];
  return ["good", `All ${count(total)} groups are healthy`];
}

function showVerdict(status) {
  const note = (tone, title, ...why) =>
    element("p", "failed", element("b", tone, `✗ ${title}: `), ...why);
  const check = (result, good, bad, tone = "critical") =>
    result.ok ? element("p", "good", `✓ ${good}`) : note(tone, bad, result.message);
  const [tone, headline] = verdictOf(status);
  const down = status.peers.filter((peer) => !peer.up).map((peer) => `node ${peer.node}`);
  readOnly = status.read_only;
  fill(byId("verdict"),
    element("p", `headline ${tone}`, headline),
    element("div", "checks",
      isFounded(status) && down.length > 0 && note("warning", "No answer from", down.join(", ")),
      check(status.live, "Live", "Not live"),
      check(status.ready, "Ready", "Not ready"),
      isSlow(status.disk) ? note("warning", "Disk is slow", status.disk.message)
        : check(status.disk, "Disk works", "Disk"),
      status.problems.map((problem) => note("critical", PROBLEM_TITLES[problem.kind],
        problem.message, element("br"), problem.advice, " ", command(problem.command))),
      check(status.safe_to_stop, "Safe to stop", "Not safe to stop", "warning"),
      !status.clock.ok && note("warning", "Clock", status.clock.message),
      status.restart_heals && note("critical", "The log has failed",
        "restart the node. It sets the log aside once the others can do without it."),
      status.trimming_paused &&
        note("warning", "Trimming is paused", command("synodctl trimming resume"))));
  document.title = `${headline} · node ${status.node} · Synod`;
  fill(byId("identity"), `node ${status.node} of cluster “${status.cluster_name}”`);
  fill(byId("footer"), isFounded(status)
    ? `Cluster id ${status.cluster_id}` : "This node has not founded or joined a cluster yet.");
}

function stateOf(node) {
  if (!node.up) return ["critical", "down"];
  if (node.disk_full) return ["warning", "disk full"];
  if (!node.can_vote) return ["critical", "disk failed"];
  if (node.disk_slow) return ["warning", "disk slow"];
  return node.master_priority === 0 ? ["warning", "drained"] : ["good", "up"];
}

function stateOfPeer(peer, status) {
  if (!isFounded(status)) return ["muted", "see “Not ready”"];
  const [tone, state] = stateOf(peer);
  return [tone, peer.no_member ? `${state}, no member` : state];
}

function showNodes(status) {
  const led = new Map(status.masters.map((share) => [share.node, share.groups]));
  const self = {
    ...status, up: true, can_vote: status.disk.ok || isSlow(status.disk),
    disk_full: status.disk.code === "NoSpace", disk_slow: isSlow(status.disk),
  };
  const nodes = [self, ...status.peers].sort((a, b) => Number(BigInt(a.node) - BigInt(b.node)));
  const row = (name, address, [tone, state], groups) => element("tr", "",
    element("td", "", name), element("td", "muted address", address), element("td", tone, state),
    element("td", "number", plural(groups, "group")),
    element("td", "share", bar(groups / Math.max(1, status.groups.total))));
  fill(byId("nodes"),
    nodes.map((node) => row(
      node === self ? element("b", "", `Node ${node.node} (this)`) : `Node ${node.node}`,
      [node.address, node.release && ` · release ${node.release}`,
       node.smids && ` · version ${node.application_version} · SMIDs ${node.smids.join(", ")}`],
      node === self ? stateOf(node) : stateOfPeer(node, status),
      led.get(node.node) ?? 0)),
    status.groups.no_master > 0 &&
      row(element("span", "critical", "No master"), "", [], status.groups.no_master));
  fill(byId("storage"),
    `This node has ${size(status.log_bytes)} of log, and ${size(status.queued_bytes)} in queues.`);
  showRepairs(status);
  showSecurity(status.security);
}

function showSecurity(security) {
  if (!security) return fill(byId("security"));
  const {certificates, keys, accepts_plaintext: open, plaintext_peers: peers} = security;
  const means = [certificates && "certificates", ...keys.map((key) => `key ${key}`),
                 open && "plaintext"].filter(Boolean);
  fill(byId("security"), `Peers connect with ${means.join(" or ")}.`,
    open && means.length > 1 && ` In plaintext now: ${peers.join(", ") || "none"}.`);
}

function showRepairs({repairs, scrubs}) {
  const made = ["value", "record", "checkpoint", "replica"]
    .filter((kind) => repairs[`${kind}s`] > 0).map((kind) => plural(repairs[`${kind}s`], kind));
  fill(byId("repairs"), `Since its start it has finished ${plural(scrubs, "scrub")}, and repaired `,
    made.length > 0 ? `${made.join(", ")}. The last repair: ${repairs.last}` : "nothing.");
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

function problemOf(problem, advised) {
  return element("div", "problem",
    element("b", problem.severity, PROBLEM_TITLES[problem.kind] ?? problem.kind), problem.message,
    advised &&
      element("div", "advice", element("p", "", problem.advice), command(problem.command)));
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
    ["Trimmed", `through ${count(group.trimmed_instance)}`],
    ["Log held by", `${group.pin} ${group.pin_detail}`],
    ["Skipped", group.skipped_commands.map(({instance, index}) => `${instance}.${index}`).join(", ")],
    ["Compared", group.comparison && `at ${count(group.comparison.instance)}`],
    ["Damage", group.damage?.message],
    ["Last error", group.last_error &&
      `${new Date(group.last_error_unix_ms).toLocaleString()}: ${group.last_error.message}`],
  ];
  return element("details", "",
    element("summary", "", group.problems.length ? "Details" : element("span", "good", "Healthy")),
    element("dl", "", facts.filter(([, value]) => value).flatMap(
      ([name, value]) => [element("dt", "", name), element("dd", "", value)])));
}

// Only the worst problem has its advice in view, since the others often follow from it. A warning
// does not repeat the advice of the row above.
function rowOf(group, row, groups) {
  const [worst, above] = [group.problems[0], groups[row - 1]?.problems[0]];
  const stuck = worst?.severity === "critical";
  const advised = stuck || worst?.advice !== above?.advice;
  const cell = (name, text) => {
    const made = element("td", "", text);
    made.dataset.name = name;
    return made;
  };
  const line = element("tr", stuck ? "stuck" : "",
    cell("Group", group.group),
    element("td", "",
      group.problems.map((problem, index) => problemOf(problem, advised && index === 0)),
      detailsOf(group)),
    cell("Master", group.master ? `node ${group.master}` : "none"),
    cell("Executed", count(group.executed_instance)),
    cell("Chosen", count(group.chosen_instance)));
  line.dataset.group = group.group;
  return line;
}

function showGroups(page) {
  const end = page.offset + page.groups.length;
  fill(byId("groups"), page.groups.map(rowOf));
  fill(byId("range"), page.matched === 0
    ? "No group matches" : `${count(page.offset + 1)}–${count(end)} of ${count(page.matched)}`);
  byId("previous").disabled = page.offset === 0;
  byId("next").disabled = end >= page.matched;
}
