#include "network/tls_sink.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

// Small parts share a TLS record, and four records share a system call.
constexpr std::size_t kTlsBatchBytes = std::size_t{64} << 10;

// Bounds the time that a sender spends encrypting. The network thread does the rest.
constexpr std::size_t kMaxTlsCallBytes = std::size_t{2} << 20;

}  // namespace

TlsSink::TlsSink(TlsSession& session, FrameWriter::Sink stream, Function<void()> abort,
                 std::size_t batches_per_key)
    : session_(session),
      stream_(std::move(stream)),
      abort_(std::move(abort)),
      batches_per_key_(batches_per_key) {}

std::optional<std::size_t> TlsSink::operator()(std::span<iovec> parts) {
  std::size_t taken = 0;
  while (taken < kMaxTlsCallBytes) {
    if (plain_.empty() && !Seal(parts, taken).ok()) {
      abort_();
      return std::nullopt;
    }
    if (plain_.empty()) break;
    iovec rest{sealed_.data() + sent_, sealed_.size() - sent_};
    const std::optional<std::size_t> sent = stream_(std::span(&rest, 1));
    if (!sent.has_value()) return std::nullopt;
    sent_ += *sent;
    SYNOD_CHECK(sent_ <= sealed_.size());
    if (sent_ < sealed_.size()) break;
    taken += plain_.size();
    plain_.clear();
  }
  return taken;
}

Status TlsSink::Seal(std::span<const iovec> parts, std::size_t skip) {
  for (const iovec& part : parts) {
    const std::string_view bytes(static_cast<const char*>(part.iov_base), part.iov_len);
    const std::size_t skipped = std::min(skip, bytes.size());
    skip -= skipped;
    plain_ += bytes.substr(skipped, kTlsBatchBytes - plain_.size());
    if (plain_.size() == kTlsBatchBytes) break;
  }
  if (plain_.empty()) return Status::Ok();
  if (++batches_ % batches_per_key_ == 0) {
    SYNOD_RETURN_IF_ERROR(session_.RenewKey());
  }
  SYNOD_RETURN_IF_ERROR(session_.Encrypt(plain_));
  session_.TakeOutput(sealed_);
  sent_ = 0;
  return Status::Ok();
}

}  // namespace synod
