// The Prometheus plugin, and docs/monitoring.md.

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <sstream>

#include "admin/harness.h"

namespace synod::test {
namespace {

// Each sample's name and labels, with its value.
std::map<std::string, double> SamplesOf(const std::string& text) {
  std::map<std::string, double> samples;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t space = line.rfind(' ');
    if (!line.starts_with('#')) samples[line.substr(0, space)] = std::stod(line.substr(space));
  }
  return samples;
}

std::string ScrapeAfterLoad(ServedNode& node) {
  for (const GroupId group : node.node->ListGroups()) {
    node.node->ProposeAsync(group, kPuppet, "value", nullptr, {.timeout = std::chrono::minutes(1)});
  }
  const auto groups = static_cast<double>(node.node->group_count());
  std::string text;
  EXPECT_TRUE(Eventually([&] {
    text = Fetch("GET", node.Url("/metrics")).body;
    const auto samples = SamplesOf(text);
    return samples.at("synod_commands_total") == groups && samples.at("synod_groups") == groups &&
           samples.at("synod_proposal_seconds_count") == groups;
  })) << text;
  return text;
}

int Promtool(const std::string& arguments, const std::string& input) {
  Process promtool({"sh", "-c", "exec \"$0\" " + arguments, TestProgram("promtool")});
  promtool.Type(input);
  promtool.EndInput();
  const int exit_code = promtool.Wait();
  std::cout << promtool.output() << promtool.errors();
  return exit_code;
}

TEST(PrometheusPlugin, PromtoolAcceptsALoadedNode) {
  ServedCluster cluster(3, 12);
  const std::string text = ScrapeAfterLoad(cluster[1]);
  EXPECT_EQ(Promtool("check metrics", text), 0);
  EXPECT_EQ(Promtool("check metrics", text + "# TYPE misnamed counter\nmisnamed 1\n"), 3);
  for (const std::string stage : {"wait", "send", "sync", "majority", "execute"}) {
    double count = 0;
    for (const int id : {1, 2, 3}) {
      count += SamplesOf(cluster[id].metrics->Scrape())
                   .at("synod_stage_seconds_count{stage=\"" + stage + "\"}");
    }
    EXPECT_GT(count, 0) << stage;
  }
}

TEST(PrometheusPlugin, SeriesDoNotGrowWithTheGroups) {
  const auto series = [](std::uint64_t groups) {
    ServedCluster cluster(1, groups);
    std::vector<std::string> names;
    for (const auto& [name, value] : SamplesOf(ScrapeAfterLoad(cluster[1]))) names.push_back(name);
    return names;
  };
  EXPECT_EQ(series(1), series(1000));
}

TEST(PrometheusPlugin, RecordsEachSeriesByItsKind) {
  const auto metrics = PrometheusMetrics::Create().value();
  for (const Metric& metric : ListMetrics()) {
    metrics->Record(metric, 100);
    metrics->Record(metric, static_cast<double>(metric.index));
  }
  const auto samples = SamplesOf(metrics->Scrape());
  for (const Metric& metric : ListMetrics()) {
    std::ostringstream name;
    name << metric.name << (metric.kind == MetricKind::kDistribution ? "_sum" : "");
    if (!metric.label.empty()) name << '{' << metric.label << "=\"" << metric.label_value << "\"}";
    EXPECT_EQ(samples.at(name.str()), metric.index + (metric.kind == MetricKind::kGauge ? 0 : 100));
  }
  EXPECT_EQ(samples.at("synod_batch_values_bucket{le=\"64\"}"), 1);
  EXPECT_EQ(samples.at("synod_batch_bytes_bucket{le=\"256\"}"), 2);
  EXPECT_EQ(samples.at("synod_proposal_seconds_bucket{le=\"0.001\"}"), 0);
}

TEST(PrometheusPlugin, SharesTheProgramsRegistry) {
  const auto registry = std::make_shared<prometheus::Registry>();
  prometheus::BuildCounter().Name("mine_total").Help("Mine.").Register(*registry).Add({});
  const auto create = [&](const std::string& label, const std::string& value) {
    return PrometheusMetrics::Create({.registry = registry, .labels = {{label, value}}});
  };
  auto first = create("node", "a").value();
  const auto second = create("node", "b\"\\\n").value();
  EXPECT_THAT(create("node", "a").status().message(), HasSubstr("has it already"));
  EXPECT_THAT(create("stage", "a").status().message(), HasSubstr("label \"stage\" itself"));
  EXPECT_THAT(create("le", "a").status().message(), HasSubstr("label \"le\" itself"));
  EXPECT_EQ(create("no spaces", "a").status().code(), StatusCode::kInvalidArgument);

  const std::string text = second->Scrape();
  EXPECT_THAT(text, HasSubstr("\nmine_total 0"));
  EXPECT_THAT(text, HasSubstr("\nsynod_commands_total{node=\"a\"} 0"));
  EXPECT_EQ(Promtool("check metrics", text), 0);
  first.reset();
  EXPECT_THAT(second->Scrape(), ::testing::Not(HasSubstr("node=\"a\"")));
  EXPECT_TRUE(create("node", "a").ok());
}

TEST(MonitoringPage, ListsEveryMetric) {
  std::ostringstream table;
  table << "|---|---|---|---|\n";
  const std::span<const Metric> all = ListMetrics();
  for (auto metric = all.begin(); metric != all.end();) {
    const Metric& first = *metric;
    constexpr std::array kTypes{"counter", "gauge", "histogram"};
    table << "| `" << first.name << "` | " << kTypes.at(static_cast<std::size_t>(first.kind))
          << " | ";
    if (!first.label.empty()) table << '`' << first.label << "`: ";
    for (; metric != all.end() && metric->name == first.name; ++metric) {
      table << (&*metric == &first ? "" : ", ") << metric->label_value;
    }
    table << (first.label.empty() ? "| " : " | ") << first.help << " |\n";
  }
  table << '\n';
  EXPECT_NE(ReadFile(SYNOD_SOURCE "/docs/monitoring.md").find(table.str()), std::string::npos)
      << "docs/monitoring.md should have this table:\n"
      << table.str();
}

TEST(MonitoringPage, HasValidAlertsOnMetricsThatExist) {
  const std::string page = ReadFile(SYNOD_SOURCE "/docs/monitoring.md");
  const std::size_t start = page.find("groups:\n");
  ASSERT_NE(start, std::string::npos);
  const std::string rules = page.substr(start, page.find("```", start) - start);
  const ServedNode files;
  EXPECT_EQ(Promtool("check rules '" + files.Write("rules.yml", rules) + "'", ""), 0);
  for (auto at = rules.find("synod_"); at != std::string::npos; at = rules.find("synod_", at + 1)) {
    const std::string name = rules.substr(at, rules.find_first_of(" [{)\n", at) - at);
    EXPECT_THAT(files.metrics->Scrape(), ::testing::ContainsRegex("\n" + name + "[ {]"));
  }
}

}  // namespace
}  // namespace synod::test
