#include "synod/plugins/prometheus.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <functional>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

namespace synod {
namespace {

std::vector<double> Powers(double first, double factor, double last) {
  std::vector<double> bounds{first};
  while (bounds.back() < last) bounds.push_back(bounds.back() * factor);
  return bounds;
}

std::vector<double> BucketsOf(MetricUnit unit) {
  switch (unit) {
    case MetricUnit::kSeconds:
      return {1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
              0.05, 0.1,    0.25, 0.5,  1,      2.5,  5,    10,     30,   100,  600};
    case MetricUnit::kBytes:
      return Powers(64, 4, 1 << 30);
    default:
      return Powers(1, 2, 1 << 16);
  }
}

void Take(prometheus::Counter* series, double value) { series->Increment(value); }
void Take(prometheus::Gauge* series, double value) { series->Set(value); }
void Take(prometheus::Histogram* series, double value) { series->Observe(value); }

}  // namespace

class PrometheusMetrics::Impl {
 public:
  explicit Impl(std::shared_ptr<prometheus::Registry> registry)
      : registry_(registry ? std::move(registry) : std::make_shared<prometheus::Registry>()) {}

  ~Impl() {
    for (const auto& remove : removals_) remove();
  }

  // Throws std::invalid_argument, as prometheus-cpp does.
  void Add(const Metric& metric, prometheus::Labels labels) {
    if (!metric.label.empty() && !labels.emplace(metric.label, metric.label_value).second) {
      throw std::invalid_argument("it has a label \"" + std::string(metric.label) + "\" itself");
    }
    if (metric.kind == MetricKind::kCounter) {
      AddTo(prometheus::BuildCounter(), metric, labels);
    } else if (metric.kind == MetricKind::kGauge) {
      AddTo(prometheus::BuildGauge(), metric, labels);
    } else {
      if (labels.contains("le")) throw std::invalid_argument("it has a label \"le\" itself");
      AddTo(prometheus::BuildHistogram(), metric, labels, BucketsOf(metric.unit));
    }
  }

  void Record(std::size_t index, double value) {
    if (index >= series_.size()) return;
    std::visit([value](auto* series) { Take(series, value); }, series_[index]);
  }

  std::string Scrape() const {
    return prometheus::TextSerializer().Serialize(registry_->Collect());
  }

 private:
  void AddTo(auto builder, const Metric& metric, const prometheus::Labels& labels,
             const auto&... arguments) {
    // A family is shared by all who give the same name, so the labels go on its series.
    auto& family =
        builder.Name(std::string(metric.name)).Help(std::string(metric.help)).Register(*registry_);
    if (family.Has(labels)) {
      throw std::invalid_argument("the registry has it already; give each node its own labels");
    }
    auto* series = &family.Add(labels, arguments...);
    series_.emplace_back(series);
    removals_.emplace_back([&family, series] { family.Remove(series); });
  }

  const std::shared_ptr<prometheus::Registry> registry_;

  // By Metric::index, so that recording looks nothing up.
  std::vector<std::variant<prometheus::Counter*, prometheus::Gauge*, prometheus::Histogram*>>
      series_;
  std::vector<std::function<void()>> removals_;
};

Result<std::shared_ptr<PrometheusMetrics>> PrometheusMetrics::Create(
    const PrometheusOptions& options) {
  auto impl = std::make_unique<Impl>(options.registry);
  for (const Metric& metric : ListMetrics()) {
    try {
      impl->Add(metric, options.labels);
    } catch (const std::invalid_argument& error) {
      return Status(StatusCode::kInvalidArgument,
                    "cannot add the metric " + std::string(metric.name) + ": " + error.what());
    }
  }
  return std::shared_ptr<PrometheusMetrics>(new PrometheusMetrics(std::move(impl)));
}

PrometheusMetrics::PrometheusMetrics(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
PrometheusMetrics::~PrometheusMetrics() = default;

void PrometheusMetrics::Record(const Metric& metric, double value) {
  impl_->Record(metric.index, value);
}

std::string PrometheusMetrics::Scrape() const { return impl_->Scrape(); }

}  // namespace synod
