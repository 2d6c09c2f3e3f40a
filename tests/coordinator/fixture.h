// Two scripted servers, and clients that have a session.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "coordinator/requests.h"
#include "coordinator/rig.h"

namespace coordinator::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::int32_t kEphemeral = 1;
constexpr std::int32_t kSequential = 2;

class User : public Socket {
 public:
  // Takes over the session of `former`, if there is one.
  explicit User(Site& site, const User* former = nullptr) : Socket(site) {
    Write(former != nullptr ? Hello(kTimeout.count(), former->session, former->password)
                            : Hello(kTimeout.count()));
    site.Settle();
    Pump();
    Reader in(received);
    in.Take(12);
    session = in.Long();
    password = in.String();
    received.clear();
  }

  // They are numbered from 1.
  void Send(const std::vector<Ask>& asks) {
    std::string bytes;
    for (const Ask& ask : asks) bytes += Framed(Unframed(++xid_, ask));
    Write(bytes);
  }
  void Ping() { Write(Framed(Unframed(-2, {OpCode::kPing}))); }

  // What has come since the last call: "pong", "event 3 /path", "7: -101", or "7: ok" with the
  // start of the body if that is a short string.
  std::vector<std::string> Replies() {
    Pump();
    std::vector<std::string> replies;
    const std::string bytes = std::exchange(received, {});
    for (Reader stream(bytes); !stream.rest().empty();) {
      Reader in(stream.String());
      const std::int32_t xid = in.Int();
      zxid = std::max(zxid, in.Long());
      const std::int32_t error = in.Int();
      if (xid == kEventXid) {
        const std::string type = std::to_string(in.Int());
        in.Int();
        replies.push_back("event " + type + ' ' + std::string(in.String()));
      } else {
        const std::string text(in.String().substr(0, 20));
        const std::string success = text.empty() ? "ok" : "ok " + text;
        replies.push_back(xid == -2 ? "pong"
                                    : std::to_string(xid) + ": " +
                                          (error != 0 ? std::to_string(error) : success));
      }
    }
    return replies;
  }

  SessionId session = 0;
  std::string password;
  Zxid zxid = 0;

 private:
  std::int32_t xid_ = 0;
};

class TwoServers : public ::testing::Test {
 public:
  TwoServers() { a.leads = world.term; }

  void Settle() {
    for (Site* site : {&a, &b, &a}) site->Settle();
  }

  // Through a session that it closes again.
  void Do(const std::vector<Ask>& asks) {
    User user(a);
    user.Send(asks);
    user.Send({{OpCode::kCloseSession}});
    Settle();
    for (const std::string& reply : user.Replies()) EXPECT_THAT(reply, HasSubstr("ok"));
  }

  bool Exists(std::string_view path) {
    User user(a);
    user.Send({GetData(path), {OpCode::kCloseSession}});
    a.Settle();
    return user.Replies().at(0) != "1: -101";
  }

  // Both servers tick. Only the proposals of those `connected` are chosen.
  void Pass(milliseconds time, const std::vector<Site*>& connected) {
    for (; time > milliseconds(0); time -= a.service.period()) {
      world.now += a.service.period();
      a.service.Tick();
      b.service.Tick();
      for (Site* site : connected) site->Settle();
      for (Site* site : connected) site->ExecuteAll();
    }
  }
  void Pass(milliseconds time) { Pass(time, {&a, &b}); }

  static std::string Word(Site& site, std::string_view word, std::string from = "127.0.0.1") {
    Socket socket(site, std::move(from));
    socket.Write(word);
    EXPECT_TRUE(socket.Ended());
    return socket.received;
  }

  World world;
  Site a{world};
  Site b{world};
};

}  // namespace coordinator::test
