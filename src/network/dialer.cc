#include "network/dialer.h"

#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/handshake.h"
#include "network/tls_sink.h"

namespace synod {

Dialer::Dialer(NetworkContext& context, NodeId peer, Lane lane, Address address)
    : context_(context),
      peer_(peer),
      lane_(lane),
      address_(std::move(address)),
      name_(Text("node ", peer, " at ", address_.ToString(),
                 lane == Lane::kControl ? " (control lane)" : " (data lane)")),
      backoff_(context.tuning.min_backoff, context.tuning.max_backoff),
      socket_(context.io),
      timer_(context.io),
      writer_(MaxFrameBytes(lane), context.options.max_queue_bytes),
      logs_(ThrottledLog(context.reporter, context.tuning.log_interval)) {}

auto Dialer::WhileCurrent(auto handler) {
  return [self = shared_from_this(), generation = generation_, handler](auto... results) {
    if (generation == self->generation_) handler(results...);
  };
}

void Dialer::Start() {
  if (state_ == State::kNew) Dial();
}

void Dialer::Hurry() {
  // A connect that has hung for long has lost its SYN, and the kernel is slow to send another.
  const bool stuck =
      state_ == State::kConnecting &&
      std::chrono::steady_clock::now() - connect_began_ > context_.tuning.max_backoff;
  backoff_.Reset();
  if (state_ == State::kWaiting || stuck) Dial();
}

void Dialer::CheckTrust() {
  failed_handshakes_ = 0;
  if (!tls_) return;
  if (!tls_->established()) return Dial();  // The handshake began under the old TLS files.
  const Status trust = tls_->CheckTrust(*context_.tls);
  if (!trust.ok()) Fail(Cause::kRefusal, trust.message());
}

void Dialer::Stop() {
  lookup_.reset();
  Disconnect();
  timer_.cancel();
  state_ = State::kStopped;
}

bool Dialer::Send(std::vector<Bytes> pieces) {
  const FrameWriter::Outcome outcome = writer_.Write(std::move(pieces));
  if (outcome == FrameWriter::Outcome::kStalled) {
    asio::post(context_.io, [self = shared_from_this()] { self->AwaitRoom(); });
  }
  return outcome != FrameWriter::Outcome::kDropped;
}

void Dialer::Dial() {
  SYNOD_CHECK(state_ != State::kStopped);
  Disconnect();
  if (!address_.is_name) return OnResolved(IpList{address_.host});
  state_ = State::kResolving;
  auto resolved = WhileCurrent([this](Result<IpList> ips) { OnResolved(std::move(ips)); });
  lookup_.emplace(context_.lookups, context_.tuning.look_up, address_.host,
                  [this, resolved](Result<IpList> ips) {
                    asio::post(context_.io, [resolved, ips = std::move(ips)] { resolved(ips); });
                  });
}

void Dialer::OnResolved(Result<IpList> ips) {
  lookup_.reset();
  if (!ips.ok()) {
    logs_.lookup_failures.Warning("cannot connect to ", name_, ": ", ips.status().message());
    SetError({StatusCode::kAddressUnavailable, ips.status().message()});
    return DialLater();
  }
  untried_ = std::move(ips).value();
  ConnectToNext();
}

void Dialer::ConnectToNext() {
  if (untried_.empty()) return DialLater();
  ip_ = untried_.front();
  untried_.erase(untried_.begin());
  Connect(context_.tls.has_value());
}

void Dialer::Connect(bool secure) {
  SYNOD_CHECK(!socket_.is_open() && !tls_);
  state_ = State::kConnecting;
  connect_began_ = std::chrono::steady_clock::now();
  std::error_code error;
  const Endpoint endpoint(asio::ip::make_address(ip_, error), address_.port);
  if (!error) error = Open(socket_, endpoint);
  if (error) return Fail(Cause::kOutage, Describe(error));

  timer_.expires_after(context_.tuning.handshake_timeout);
  timer_.async_wait(WhileCurrent([this](std::error_code) {
    if (state_ != State::kConnected) Fail(Cause::kOutage, "it did not answer in time");
  }));
  socket_.async_connect(endpoint, WhileCurrent([this, secure](std::error_code failure) {
                          if (failure) return Fail(Cause::kOutage, Describe(failure));
                          secure ? Secure() : Greet();
                        }));
}

void Dialer::Secure() {
  SYNOD_CHECK(state_ == State::kConnecting);
  state_ = State::kSecuring;
  auto session = TlsSession::New(*context_.tls, TlsSession::Role::kDialer, failed_handshakes_);
  if (!session.ok()) return Fail(Cause::kRefusal, session.status().message());
  tls_ = std::move(session).value();
  StepHandshake();
}

void Dialer::StepHandshake() {
  SYNOD_CHECK(state_ == State::kSecuring);
  const Status status = tls_->Handshake();
  if (tls_->established()) return Greet();  // The hello takes the handshake's end along.
  const bool sent = FlushHandshake(socket_, *tls_);
  if (!status.ok()) {
    if (!StartsPlainHandshake(tls_->opening())) return Fail(Cause::kRefusal, status.message());
    if (context_.AcceptsPlaintext()) return RedialInPlaintext();
    return Fail(Cause::kRefusal, "it has no TLS, which this node requires");
  }
  if (!sent) return Fail(Cause::kOutage, "the TLS handshake could not be sent");
  Read();
}

// Only for a peer that has just said that it has no TLS. A peer gets TLS by a restart, which ends
// this connection, and the next dial tries TLS first again.
void Dialer::RedialInPlaintext() {
  Disconnect();
  Connect(/*secure=*/false);
}

void Dialer::Greet() {
  SYNOD_CHECK(state_ == (tls_ ? State::kSecuring : State::kConnecting));
  state_ = State::kGreeting;
  if (!WriteHandshake(socket_, tls_.get(), HelloFrame(context_.options, peer_, lane_))) {
    return Fail(Cause::kOutage, "the hello could not be sent");
  }
  // After the hello, which holds no secret and lets the wrong node log the mistake too.
  if (const Status identity = tls_ ? tls_->CheckPeerIs(peer_) : Status::Ok(); !identity.ok()) {
    return Fail(Cause::kRefusal, identity.message());
  }
  reader_.emplace(kMaxHandshakeFrameBytes);
  Read();
}

// A read stays pending after the answer too. That is how a closed connection is noticed.
void Dialer::Read() {
  auto done = WhileCurrent([this](std::error_code error, std::size_t size) {
    if (error) return Fail(Cause::kOutage, Describe(error));
    OnRead(size);
  });
  tls_ ? ReadSome(socket_, *tls_, std::move(done)) : ReadSome(socket_, *reader_, std::move(done));
}

void Dialer::OnRead(std::size_t size) {
  if (state_ == State::kConnected) return Fail(Cause::kRefusal, "it sent stray bytes");
  tls_ ? OnTlsRead(size) : OnAnswerBytes(size);
}

void Dialer::OnTlsRead(std::size_t size) {
  tls_->Commit(size);
  if (state_ == State::kSecuring) return StepHandshake();
  // An answer is one record, and fits the space.
  const Result<std::size_t> plain = tls_->Decrypt(reader_->Space()[0]);
  if (!plain.ok()) return Fail(Cause::kRefusal, plain.status().message());
  OnAnswerBytes(plain.value());
}

void Dialer::OnAnswerBytes(std::size_t size) {
  SYNOD_CHECK(state_ == State::kGreeting);
  reader_->Commit(size);
  const Result<std::optional<Bytes>> answer = reader_->Next();
  if (!answer.ok()) return Fail(Cause::kRefusal, "what listens there is not a Synod node");
  if (!answer.value().has_value()) return Read();
  if (const Status verdict = JudgeAnswer(answer.value()->view()); !verdict.ok()) {
    return Fail(Cause::kRefusal, verdict.message());
  }
  if (reader_->has_unused_bytes()) return Fail(Cause::kRefusal, "it sent stray bytes");

  state_ = State::kConnected;
  SetError(Status::Ok());
  backoff_.Reset();
  failed_handshakes_ = 0;
  if (!tls_) context_.security.AddPlaintext(peer_);
  untried_.clear();
  timer_.cancel();
  writer_.Reset(NewSink());
  logs_.connections.Info("connected to ", name_, context_.tls && !tls_ ? " in plaintext" : "");
  Read();
}

FrameWriter::Sink Dialer::NewSink() {
  if (!tls_) return SinkOf(socket_);
  const auto abort = [descriptor = socket_.native_handle()] { shutdown(descriptor, SHUT_RDWR); };
  return TlsSink(*tls_, SinkOf(socket_), abort, context_.tuning.tls_batches_per_key);
}

void Dialer::AwaitRoom() {
  if (state_ != State::kConnected) return;
  // After an error, Resume finds the socket broken and ends the wait.
  socket_.async_wait(Socket::wait_write, WhileCurrent([this](std::error_code) {
                       if (writer_.Resume()) AwaitRoom();
                     }));
}

void Dialer::Fail(Cause cause, const std::string& why) {
  const char* what = state_ == State::kConnected ? "lost the connection to " : "cannot connect to ";
  if (cause == Cause::kOutage) {
    logs_.outages.Info(what, name_, ": ", why);
  } else {
    logs_.refusals.Warning(what, name_, ": ", why);
  }
  // A peer that refuses may also hang up before its reason has been read.
  if (cause == Cause::kRefusal) {
    SetError({StatusCode::kInvalidArgument, why});
  } else if (state_ == State::kConnecting || error_.own().code() != StatusCode::kInvalidArgument) {
    SetError({StatusCode::kAddressUnavailable, why});
  }
  if (tls_ && state_ != State::kConnected) ++failed_handshakes_;
  Disconnect();
  ConnectToNext();
}

void Dialer::SetError(Status error) {
  error_.Update([&](Status& last) { last = std::move(error); });
}

void Dialer::Disconnect() {
  if (state_ == State::kConnected && !tls_) context_.security.RemovePlaintext(peer_);
  ++generation_;
  state_ = State::kWaiting;
  writer_.Reset(nullptr);  // First, or a sender could write to a descriptor that has been reused.
  CloseNow(socket_);
  tls_.reset();
}

void Dialer::DialLater() {
  state_ = State::kWaiting;
  timer_.expires_after(backoff_.Next());
  timer_.async_wait(WhileCurrent([this](std::error_code) { Dial(); }));
}

}  // namespace synod
