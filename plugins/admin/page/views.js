// The node's jobs, and its replicas of groups.

const PROBLEM_TITLES = {
  stopped: "Stopped", retrying: "Retrying", stalled: "Stalled", no_master: "Leaderless",
  not_member: "Not a member", executing_behind: "Behind", replica_down: "Replica down",
  replica_lagging: "Replica lagging", log_pinned: "Log pinned", directory: "Data directory",
  damaged: "Damaged", slow_disk: "Slow disk", divergent: "Replicas differ",
};

function showJobs(jobs) {
  const shown = jobs.filter((job, index) => job.state === "running" || index < 3);
  const tones = {running: "", succeeded: "good", failed: "critical"};
  byId("jobs").hidden = shown.length === 0;
  fill(byId("jobs"), element("h2", "", "Jobs"), shown.map((job) => element("p", "",
    element("span", "muted", `${clock(job.started_unix_ms)} `), `${job.kind} `,
    job.node && `of node ${job.node} `,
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

function detailsOf(group, summary) {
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
    ["Skipped", group.skipped_commands.map((at) => `${at.instance}.${at.index}`).join(", ")],
    ["Compared", group.comparison && `at ${count(group.comparison.instance)}`],
    ["Damage", group.damage?.message],
    ["Last error", group.last_error &&
      `${new Date(group.last_error_unix_ms).toLocaleString()}: ${group.last_error.message}`],
  ];
  return element("details", "",
    element("summary", "", summary),
    element("dl", "", facts.filter(([, value]) => value).flatMap(
      ([name, value]) => [element("dt", "", name), element("dd", "", value)])));
}

// Only the worst problem has its advice in view, since the others often follow from it. A warning
// does not repeat the advice of the row above, nor a cause that heads the page.
function rowOf(group, previous, explained) {
  const own = (any) => any?.problems.filter((problem) => !explained(problem)) ?? [];
  const problems = own(group);
  const [worst, above] = [problems[0], own(previous)[0]];
  const summary = worst ? "Details"
    : group.problems.length > 0 ? "Serves, with a member out" : element("span", "good", "Healthy");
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
      problems.map((problem, index) => problemOf(problem, advised && index === 0)),
      detailsOf(group, summary)),
    cell("Master", group.master ? `node ${group.master}` : "none"),
    cell("Executed", count(group.executed_instance)),
    cell("Chosen", count(group.chosen_instance)));
  line.dataset.group = group.group;
  return line;
}

function showGroups(page, cluster) {
  const named = cluster?.causes.some((cause) => /^(node_down|disk_f.*)$/.test(cause.kind));
  const explained = (problem) => named && problem.kind === "replica_down";
  const end = page.offset + page.groups.length;
  fill(byId("groups"),
    page.groups.map((group, row) => rowOf(group, page.groups[row - 1], explained)));
  fill(byId("range"), page.matched === 0
    ? "No group matches" : `${count(page.offset + 1)}–${count(end)} of ${count(page.matched)}`);
  byId("previous").disabled = page.offset === 0;
  byId("next").disabled = end >= page.matched;
}
