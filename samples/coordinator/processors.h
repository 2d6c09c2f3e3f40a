// The way of a request: prepare -> propose -> commit -> final. Each connection has its own chain.
// Between propose and commit a write passes through Synod, which logs, acknowledges and orders it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "coordinator/host.h"
#include "coordinator/outbox.h"
#include "coordinator/request.h"

namespace coordinator {

// A connection whose unanswered requests take less is never held up by the others.
constexpr std::size_t kAllowanceBytes = std::size_t{64} << 10;

// One connection of a session.
struct Link {
  Host& host;
  std::shared_ptr<Outbox> outbox;
  SessionId session = 0;
  Epoch epoch = 0;
  milliseconds timeout{};
  std::shared_ptr<const Identity> who;  // As of its latest request.
  std::size_t pending_bytes = 0;        // Its share of the host's.
  std::size_t pending_calls = 0;
};

// A request on its way down the chain.
struct Call {
  enum class Kind : std::uint8_t {
    kWrite,    // Goes through the log.
    kRead,     // Is answered from this server's tree.
    kDecided,  // Gets `error` and no body.
  };

  Kind kind = Kind::kDecided;
  std::int32_t xid = 0;
  Error error = Error::kOk;
  bool last = false;              // The connection closes after its reply.
  bool creates_expiring = false;  // A container or a TTL node.
  std::string frame{};
  std::shared_ptr<const Identity> who{};  // As of when it came.
  Clock::time_point arrived{};
  std::size_t reply_bytes = 0;  // Of a read, as guessed when it came.
  std::uint64_t refresh = 0;    // The round that a read waits for.

  std::size_t bytes() const { return sizeof(Call) + frame.size(); }
};

// Reads the tree, sets watches and writes all that the client gets.
class FinalProcessor {
 public:
  explicit FinalProcessor(Link& link) : link_(link) {}

  // Whether the client is reading what it has been sent.
  bool has_room() const;

  void Answer(const Call& call);  // Any but a write.
  void Reply(const Call& call, Error error, std::string_view body);
  void Pong(std::int32_t xid);

  // Says nothing unless `acl`, that of the node at `path`, lets the client read.
  void Notify(EventType type, std::string_view path, const Acl& acl);

 private:
  void SendEvent(EventType type, std::string_view path);
  Error Serve(const Request& request, const Identity& who, std::string& body);
  Error Read(const Operation& op, const Identity& who, Writer& out);
  Error ReadAll(const std::vector<Operation>& ops, const Identity& who, std::string& body);
  Error AddWatch(const Operation& op);
  Error FindWatches(const Operation& op);
  void Rewatch(const FormerWatches& former);
  void Watch(WatchKind kind, std::string_view path);
  void Send(std::int32_t xid, Zxid zxid, Error error, std::string_view body);

  Link& link_;
  std::string header_;  // Kept for its capacity.
};

// Answers in the order asked. A read waits for its connection's earlier writes, and sees none of
// the later ones.
class CommitProcessor {
 public:
  CommitProcessor(Link& link, FinalProcessor& next) : link_(link), next_(next) {}

  // Reads ahead of a write are answered when it executes, whether or not the client is reading.
  // So a write is taken only while few of them wait, with small replies.
  bool TakesWrite() const;

  // The result stays valid until the call has been answered.
  const Call& Process(Call call);
  void AnswerReads();

  // These concern the oldest write.
  void BeforeWrite();
  void AfterWrite(Error error, std::string_view body);

 private:
  void AnswerFront();

  Link& link_;
  FinalProcessor& next_;
  std::deque<Call> waiting_;
  std::size_t reads_ = 0;        // Those in `waiting_` that are no writes.
  std::size_t reply_bytes_ = 0;  // Their sum.
};

// Hands writes to Synod, those that came together as one numbered batch.
class ProposeProcessor {
 public:
  ProposeProcessor(Link& link, CommitProcessor& next) : link_(link), next_(next) {}

  void Process(Call call) { held_.push_back(std::move(call)); }

  // Passes on what it holds, as far as the next processor takes it.
  void Flush();

 private:
  bool WaitsForOthers();
  void ProposeBatch();
  bool MayCreateExpiringNodes();

  Link& link_;
  CommitProcessor& next_;
  std::deque<Call> held_;
  std::int64_t sequence_ = 0;
};

// Makes the checks that need no tree, answers pings, and throttles.
class PrepareProcessor {
 public:
  PrepareProcessor(Link& link, ProposeProcessor& next, FinalProcessor& final_processor);

  // Whether the client has shown the password, or needs none.
  bool admitted() const { return admitted_; }

  bool TakesRequest() const;
  void Process(std::string_view frame);

 private:
  Error CheckSession() const;
  void Classify(const Request& request, Call& call);
  bool TakeCredentials(std::string_view scheme, std::string_view credentials);
  void RefuseStranger(Call& call);
  void RefuseUnsupported(OpCode code, Call& call);
  void Enqueue(Call call);

  Link& link_;
  ProposeProcessor& next_;
  FinalProcessor& final_;
  bool admitted_;
  bool reported_stranger_ = false;
  bool finished_ = false;  // It has seen the connection's last request.
};

// Lives as long as its connection.
struct Chain {
  explicit Chain(Link connection) : link(std::move(connection)) {}
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain() {
    link.host.watches.RemoveAll(link.epoch);
    link.host.pending_bytes -= link.pending_bytes;
    link.host.traffic.outstanding -= link.pending_calls;
  }

  Link link;
  FinalProcessor final{link};
  CommitProcessor commit{link, final};
  ProposeProcessor propose{link, commit};
  PrepareProcessor prepare{link, propose, final};
};

}  // namespace coordinator
