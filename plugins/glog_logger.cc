#include "synod/plugins/glog_logger.h"

#include <glog/logging.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <utility>

namespace synod {
namespace {

// Takes glog's lines for standard error. glog calls it under the lock that all its users share.
class QueuedSink final : public google::LogSink {
 public:
  QueuedSink(std::shared_ptr<QueuedLogger> queue, int least_severity)
      : queue_(std::move(queue)), least_severity_(least_severity) {}

  using LogSink::send;
  void send(google::LogSeverity severity, const char* /*path*/, const char* file, int line,
            const google::LogMessageTime& time, const char* message, std::size_t size) override {
    if (severity < least_severity_) return;
    queue_->Log(LogLevel::kInfo, ToString(severity, file, line, time, message, size));
    if (severity == google::GLOG_FATAL) queue_->Flush();
  }

  const std::shared_ptr<QueuedLogger>& queue() const { return queue_; }

 private:
  const std::shared_ptr<QueuedLogger> queue_;
  const int least_severity_;
};

// Never destroyed, since a thread may log until the process ends.
std::atomic<QueuedSink*> queued_sink = nullptr;

}  // namespace

void GlogLogger::Log(LogLevel level, std::string_view message) {
  switch (level) {
    case LogLevel::kDebug:
    case LogLevel::kInfo:
      LOG(INFO) << message;
      break;
    case LogLevel::kWarning:
      LOG(WARNING) << message;
      break;
    case LogLevel::kError:
      LOG(ERROR) << message;
      break;
  }
  // The caller's own queue then fills instead of the sink's, so the caller can count what it loses.
  if (const QueuedSink* sink = queued_sink) sink->queue()->Flush(std::chrono::years(1));
}

Result<std::shared_ptr<QueuedLogger>> QueueGlogStandardError() {
  if (const QueuedSink* sink = queued_sink) return sink->queue();
  Result<std::shared_ptr<QueuedLogger>> queue = QueuedLogger::Start(nullptr);
  if (!queue.ok()) return queue;

  const bool everything = FLAGS_logtostderr || FLAGS_alsologtostderr;
  queued_sink = new QueuedSink(queue.value(), everything ? 0 : FLAGS_stderrthreshold);
  if (FLAGS_logtostderr) {
    for (const google::LogSeverity severity :
         {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR, google::GLOG_FATAL}) {
      google::SetLogDestination(severity, "");  // No file.
    }
  }
  FLAGS_logtostderr = FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::NUM_SEVERITIES;
  google::AddLogSink(queued_sink);
  std::atexit([] { queued_sink.load()->queue()->Flush(); });
  return queue;
}

}  // namespace synod
