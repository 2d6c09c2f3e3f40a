// A node's metrics for Prometheus, through prometheus-cpp. Link synod::prometheus.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "synod/export.h"
#include "synod/metrics.h"
#include "synod/status.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace synod {

struct PrometheusOptions {
  // The program's own registry, to which the series are added. Null makes one.
  std::shared_ptr<::prometheus::Registry> registry{};

  // Put on every series. Nodes that share a registry must differ in them.
  std::map<std::string, std::string> labels{};
};

// For Options::metrics. Its registry holds every series of ListMetrics for as long as it lives.
class SYNOD_EXPORT PrometheusMetrics final : public Metrics {
 public:
  // Fails with InvalidArgument if a label is not valid, or the registry has these series already.
  static Result<std::shared_ptr<PrometheusMetrics>> Create(const PrometheusOptions& options = {});

  PrometheusMetrics(const PrometheusMetrics&) = delete;
  PrometheusMetrics& operator=(const PrometheusMetrics&) = delete;
  ~PrometheusMetrics() override;

  void Record(const Metric& metric, double value) override;

  // The whole registry in Prometheus's text format. Thread-safe.
  std::string Scrape() const;

 private:
  class Impl;

  explicit PrometheusMetrics(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace synod
