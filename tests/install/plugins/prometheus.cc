// Uses the installed plugin.
#include <synod/plugins/prometheus.h>

#include <string>

int main() {
  const std::string text = synod::PrometheusMetrics::Create().value()->Scrape();
  return text.find(synod::ListMetrics().front().name) != std::string::npos ? 0 : 1;
}
