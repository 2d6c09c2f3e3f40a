// The port and the main loop of the samples that serve their clients with Asio.
#pragma once

#include <glog/logging.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <functional>
#include <string>
#include <utility>

#include "synod/status.h"

namespace samples {

// Catches SIGINT and SIGTERM for as long as it lives.
class Listener {
 public:
  using Admit = std::function<void(asio::ip::tcp::socket)>;

  // Which of a host's addresses it takes.
  enum class Prefer { kFirst, kIpv4 };

  explicit Listener(asio::io_context& io) : io_(io) {}

  // An error calls the address `name`.
  synod::Status Bind(const std::string& host, const std::string& port, const std::string& name,
                     Prefer prefer) {
    try {
      const auto found = asio::ip::tcp::resolver(io_).resolve(host, port);
      const auto best = std::find_if(found.begin(), found.end(), [&](const auto& entry) {
        return prefer == Prefer::kFirst || entry.endpoint().address().is_v4();
      });
      acceptor_ = asio::ip::tcp::acceptor(io_, best != found.end() ? *best : *found.begin(),
                                          /*reuse_addr=*/true);
    } catch (const asio::system_error& error) {
      return {synod::StatusCode::kAddressUnavailable,
              "cannot listen for clients on " + name + ": " + error.code().message()};
    }
    return synod::Status::Ok();
  }

  // The bound socket, which stays the listener's.
  int socket() { return acceptor_.native_handle(); }

  // Runs the context on the calling thread until one of the signals comes.
  void Serve(Admit admit) {
    admit_ = std::move(admit);
    signals_.async_wait([this](asio::error_code, int) { io_.stop(); });
    Accept();
    LOG(INFO) << "serving clients on " << acceptor_.local_endpoint();
    io_.run();
    LOG(INFO) << "stopping";
  }

 private:
  static constexpr std::chrono::milliseconds kAcceptRetry{100};

  void Accept() {
    acceptor_.async_accept([this](asio::error_code error, asio::ip::tcp::socket socket) {
      if (error) {
        LOG(WARNING) << "cannot accept a client: " << error.message();
        retry_.expires_after(kAcceptRetry);
        retry_.async_wait([this](asio::error_code) { Accept(); });
        return;
      }
      admit_(std::move(socket));
      Accept();
    });
  }

  asio::io_context& io_;
  asio::signal_set signals_{io_, SIGINT, SIGTERM};
  asio::ip::tcp::acceptor acceptor_{io_};
  asio::steady_timer retry_{io_};
  Admit admit_;
};

}  // namespace samples
