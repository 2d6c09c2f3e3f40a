#include "router.h"

#include <algorithm>

#include "api.h"
#include "page.h"
#include "synod/internal/parse_number.h"
#include "words.h"

namespace synod::admin {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  // '#' stands for an id.
  Result<Json> (*answer)(Call&);
  unsigned code = 200;
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/api/v1/status", GetStatus},
    {"GET", "/api/v1/groups", GetGroups},
    {"GET", "/api/v1/groups/#", GetGroup},
    {"GET", "/api/v1/groups/#/location", GetLocation},
    {"GET", "/api/v1/cluster", GetCluster},
    {"GET", "/api/v1/cluster/groups", GetClusterGroups},
    {"GET", "/api/v1/cluster/map", GetClusterMap},
    {"GET", "/api/v1/settings", GetSettings},
    {"GET", "/api/v1/jobs", GetJobs},
    {"GET", "/api/v1/jobs/#", GetJob},
    {"PATCH", "/api/v1/settings", PatchSettings},
    {"POST", "/api/v1/drain", Drain},
    {"POST", "/api/v1/undrain", Undrain},
    {"POST", "/api/v1/tls/reload", ReloadTls},
    {"POST", "/api/v1/trimming/pause", PauseTrimming},
    {"POST", "/api/v1/trimming/resume", ResumeTrimming},
    {"POST", "/api/v1/trust", Trust},
    {"POST", "/api/v1/groups/#/transfer", Transfer, 202},
    {"POST", "/api/v1/groups/#/resign", Resign, 202},
    {"POST", "/api/v1/groups/#/checkpoint", CheckpointGroup, 202},
    {"POST", "/api/v1/groups/#/rebuild", Rebuild, 202},
    {"POST", "/api/v1/groups/#/skip", Skip, 202},
    {"POST", "/api/v1/groups/#/compare", Compare, 202},
    {"POST", "/api/v1/groups/#/members", ChangeGroupMembers, 202},
    {"POST", "/api/v1/checkpoint", CheckpointAll, 202},
    {"POST", "/api/v1/members", ChangeAllMembers, 202},
    {"POST", "/api/v1/backup", Backup, 202},
    {"POST", "/api/v1/nodes/#/decommission", Decommission, 202},
    {"POST", "/api/v1/nodes/#/recommission", Recommission, 202},
    {"POST", "/api/v1/nodes/#/drain", DrainNode, 202},
    {"POST", "/api/v1/nodes/#/undrain", UndrainNode, 202},
    {"POST", "/api/v1/nodes/#/drop_left", DropLeftGroups, 202},
    {"POST", "/api/v1/placement/pause", PausePlacement, 202},
    {"POST", "/api/v1/placement/resume", ResumePlacement, 202},
});

// If `path` fits the route, what stands in the place of its '#'. That is "0" if it has none.
std::optional<std::string_view> Match(const Route& route, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  const std::size_t mark = route.path.find('#');
  if (mark == std::string_view::npos) return path == route.path ? std::optional("0") : std::nullopt;
  if (!path.starts_with(route.path.substr(0, mark))) return std::nullopt;
  const std::size_t end = std::min(path.find('/', mark), path.size());
  if (path.substr(end) != route.path.substr(mark + 1)) return std::nullopt;
  return path.substr(mark, end - mark);
}

bool OnlyReads(const Request& request) {
  return request.method == "GET" || request.method == "HEAD";
}

class Router final : public Handler {
 public:
  Router(PNode& node, Guard guard, const AdminOptions& options)
      : guard_(std::move(guard)),
        metrics_(options.metrics),
        logger_(options.logger),
        api_{node, guard_.read_only()} {}

  std::optional<Response> AnswerAtOnce(const Request& request) override {
    if (auto refusal = guard_.CheckSource(request)) return refusal;
    // Before the routes, so that no route can be left open.
    if (!OnlyReads(request)) return guard_.CheckToken(request);
    if (request.path == "/healthz") return Health(request, &NodeStatus::live);
    if (request.path == "/readyz") return Health(request, &NodeStatus::ready);
    // The page says nothing of the node, and is what asks a person for the token.
    return request.path == "/" ? std::nullopt : guard_.CheckReader(request);
  }

  Response Answer(const Request& request) override {
    if (OnlyReads(request) && request.path == "/") return page_;
    if (OnlyReads(request) && request.path == "/metrics") return Scrape();
    Response response = Dispatch(request);
    if (!OnlyReads(request)) {
      logger_->Log(LogLevel::kInfo,
                   Cat("node ", api_.node.id(), ": admin client ", request.client, " asked ",
                       Quote(request.method + ' ' + request.path), " with ",
                       Quote(Trim(request.body)), " and got ", response.code));
    }
    return response;
  }

 private:
  // A reason may quote a state machine, so those who may not read get only its code.
  Response Health(const Request& request, Status NodeStatus::* check) const {
    const Result<NodeStatus> node = api_.node.GetNodeStatus();
    const Status& verdict = node.ok() ? node.value().*check : node.status();
    const std::string reason =
        guard_.CheckReader(request) ? Cat(ToString(verdict.code())) : Clip(verdict.ToString());
    return {verdict.ok() ? 200U : 503U, "text/plain; charset=utf-8",
            (verdict.ok() ? "ok" : reason) + '\n'};
  }

  Response Scrape() const {
    if (metrics_) return {200, "text/plain; version=0.0.4; charset=utf-8", metrics_->Scrape()};
    return Refusal(
        {StatusCode::kNotFound, "this server was started without AdminOptions::metrics"});
  }

  Response Dispatch(const Request& request) {
    const std::string_view method = OnlyReads(request) ? std::string_view("GET") : request.method;
    std::string allowed;
    for (const Route& route : kRoutes) {
      const std::optional<std::string_view> id = Match(route, request.path);
      if (id && route.method == method) return Follow(route, request, *id);
      if (id) allowed.append(allowed.empty() ? "" : ", ").append(route.method);
    }
    for (const std::string_view path : {"/", "/metrics", "/healthz", "/readyz"}) {
      if (request.path == path) allowed = "GET";
    }
    if (allowed.empty()) {
      return Refusal({StatusCode::kNotFound, "there is no path " + Quote(request.path)});
    }
    Response response =
        Refusal(405, {StatusCode::kUnsupported,
                      Cat(Quote(request.path), " takes ", allowed, ", not ", Quote(method))});
    response.headers.emplace_back("Allow", allowed);
    return response;
  }

  Response Follow(const Route& route, const Request& request, std::string_view id) {
    const std::optional<std::uint64_t> number = ParseNumber<std::uint64_t>(id);
    if (!number) return Refusal(Invalid(Cat("the id ", Quote(id), " is not a 64-bit number")));
    Call call{api_, Fields(request), *number};
    const Result<Json> answer = route.answer(call);
    return answer.ok() ? JsonResponse(route.code, answer.value()) : Refusal(answer.status());
  }

  const Guard guard_;
  const std::shared_ptr<const PrometheusMetrics> metrics_;
  const std::shared_ptr<Logger> logger_;
  const Response page_ = StatusPage();
  Api api_;
};

}  // namespace

std::unique_ptr<Handler> NewRouter(PNode& node, Guard guard, const AdminOptions& options) {
  return std::make_unique<Router>(node, std::move(guard), options);
}

}  // namespace synod::admin
