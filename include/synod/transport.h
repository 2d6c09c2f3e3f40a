// How nodes reach each other, and how to replace that: see Options::transport and
// docs/transport.md. A transport carries frames of bytes and knows nothing of their meaning.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "synod/bytes.h"
#include "synod/export.h"
#include "synod/function.h"
#include "synod/logger.h"
#include "synod/node_status.h"
#include "synod/options.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Heartbeats take the control lane, and must never wait behind the values on the data lane.
enum class Lane : std::uint8_t { kControl = 0, kData = 1 };

// A transport carries every size from zero to these. Send refuses a larger frame.
inline constexpr std::size_t kMaxControlFrameBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxDataFrameBytes = std::size_t{80} << 20;

constexpr std::size_t MaxFrameBytes(Lane lane) {
  return lane == Lane::kControl ? kMaxControlFrameBytes : kMaxDataFrameBytes;
}

// The most nodes that a cluster can have. One group has at most 64 of them.
inline constexpr std::size_t kMaxNodes = 256;

// What a TransportFactory is given. It is valid during that call only.
struct TransportOptions {
  NodeId node_id;

  // Frames from a node with another name are never delivered.
  std::string cluster_name = "synod";

  // The first addresses, this node's among them. Only the transport gives an address a meaning.
  std::vector<Member> members{};

  // The queue of one peer and lane takes one more frame, of any size, while it holds less than
  // this.
  std::size_t max_queue_bytes = std::size_t{32} << 20;

  // As in Options.
  std::string listen_address{};
  Tls tls{};

  // From PNode::Start it is never null: it adds the node's id and follows the node's log level.
  std::shared_ptr<Logger> logger{};

  // As in Options.
  std::string cluster_key_file{};
  bool insecure_network = false;
};

// A frame arrives whole and unchanged, on its lane, at the node that it was sent to, and under the
// id of its sender. Frames may be lost, late, repeated or reordered, but that costs time, so it
// should be rare. The transport connects, and connects again after a failure, by itself.
//
// Every method may be called from several threads at once, before Start and after Stop too, and
// must not throw. Destroying a transport stops it.
class SYNOD_EXPORT Transport {
 public:
  // Called one at a time, never from within Send, and with no lock held that Send, Backlog or
  // SetAddress takes, since it calls them. It does not block. It may keep `frame` for as long as it
  // likes, even after the transport has gone.
  using Receiver = Function<void(NodeId from, Lane lane, Bytes frame)>;

  virtual ~Transport() = default;

  // Starts connecting and delivering, and waits for no peer. Called at most once.
  virtual void Start(Receiver receiver) = 0;

  // Says where `peer` is, in place of any earlier address. The empty address forgets the peer.
  // Frames are received from any node of the cluster, and sent only to those with an address.
  // Never blocks. A malformed address is logged and ignored.
  virtual void SetAddress(NodeId peer, std::string address) = 0;

  // Sends `pieces`, joined, as one frame to another node. Never blocks. False if the frame was
  // dropped at once: it is too large, there is no address or connection, or the queue is full.
  virtual bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) = 0;

  // The bytes that wait in the data lane's queue for `to`, by which the node paces itself. Cheap.
  virtual std::size_t Backlog(NodeId to) const = 0;

  // Frees the address and ends every connection, waiting for no peer. Once it returns, the receiver
  // is not running and is not called again, and Send returns false. Never called from the receiver.
  // Stopping twice is harmless.
  virtual void Stop() = 0;

  // Whether TransportOptions::tls and cluster_key_file are in force. If either is set and this is
  // false, PNode::Start fails. A wrapper passes on this call and the next three.
  virtual bool UsesTls() const { return false; }

  // Does the work of PNode::ReloadTls. It may block.
  virtual Status ReloadTls() { return {StatusCode::kUnsupported, "the transport has no TLS"}; }

  // For NodeStatus::security. Never blocks.
  virtual std::optional<NetworkSecurity> Security() const { return std::nullopt; }

  // Why the last attempt to connect to `peer` failed, unless there is a connection. InvalidArgument
  // if one side has refused the other, as for a wrong cluster key. Never blocks.
  virtual Status ConnectionError(NodeId /*peer*/) const { return Status::Ok(); }
};

// The built-in transport, which is a TransportFactory. It binds its port at once. It fails with
// InvalidArgument for a malformed address, unfit TLS or key files, or an unprotected address beyond
// loopback (see Options::insecure_network), and with AddressUnavailable if it cannot listen.
SYNOD_EXPORT Result<std::unique_ptr<Transport>> NewTcpTransport(const TransportOptions& options);

}  // namespace synod
