// Uses the installed plugin.
#include <glog/logging.h>
#include <synod/plugins/glog_logger.h>

int main() {
  synod::GlogLogger().Log(synod::LogLevel::kWarning, "from the plugin");
  return google::LogMessage::num_messages(google::GLOG_WARNING) == 1 ? 0 : 1;
}
