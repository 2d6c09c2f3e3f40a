#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "network/frame_writer.h"
#include "network/tls_session.h"

namespace synod {

// A FrameWriter::Sink that encrypts for another. Bytes count as taken only once their ciphertext
// has been, so the writer keeps them in its backlog and comes back for them.
class TlsSink {
 public:
  // `abort` must end the stream. The key is renewed after each `batches_per_key` batches.
  TlsSink(TlsSession& session, FrameWriter::Sink stream, Function<void()> abort,
          std::size_t batches_per_key);

  std::optional<std::size_t> operator()(std::span<iovec> parts);

 private:
  // Encrypts the batch that starts `skip` bytes into `parts`, which is empty at their end.
  Status Seal(std::span<const iovec> parts, std::size_t skip);

  TlsSession& session_;
  FrameWriter::Sink stream_;
  Function<void()> abort_;
  std::size_t batches_per_key_;
  std::size_t batches_ = 0;

  std::string plain_;  // The batch that is on its way: the first bytes that are not taken yet.
  std::string sealed_;
  std::size_t sent_ = 0;  // Of sealed_.
};

}  // namespace synod
