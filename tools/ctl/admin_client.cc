#include "ctl/admin_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "ctl/failure.h"
#include "synod/internal/secret.h"
#include "text.h"

namespace synod::ctl {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxAnswerBytes = std::size_t{16} << 20;
constexpr int kMaxAnswerDepth = 32;

// One request gets at most the first. It gets the second even as the command's time runs out.
constexpr milliseconds kLongestRequest{10'000};
constexpr milliseconds kShortestRequest{2'000};

// The node ends a job at its timeout, and knows best why. It has this long to say so.
constexpr milliseconds kJobGrace{5'000};

std::optional<std::string> Environment(const char* name) {
  const char* const value = secure_getenv(name);
  if (value == nullptr || flags::Trim(value).empty()) return std::nullopt;
  return value;
}

std::optional<std::string> FlagOr(const Arguments& arguments, const char* flag, const char* name) {
  return arguments.Has(flag) ? arguments.String(flag) : Environment(name);
}

// "http://host:port"
std::string UrlOf(const Arguments& arguments) {
  const std::optional<std::string> given = FlagOr(arguments, "--admin", "SYNOD_ADMIN");
  if (!given) Fail(Exit::kUsage, "say which node to ask, with --admin=HOST:PORT or SYNOD_ADMIN");
  std::string url(flags::Trim(*given));
  if (url.find_first_not_of("0123456789") == std::string::npos) url.insert(0, ":");
  if (url.starts_with(':')) url.insert(0, "127.0.0.1");
  if (url.find("://") == std::string::npos) url.insert(0, "http://");

  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  const CURLUcode error =
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_DISALLOW_USER);
  const std::string scheme = part(CURLUPART_SCHEME);
  if (error != CURLUE_OK || (scheme != "http" && scheme != "https") ||
      part(CURLUPART_PORT).empty() || part(CURLUPART_PATH) != "/") {
    Fail(Exit::kUsage, "the admin server's address must be HOST:PORT, not ", flags::Quote(*given));
  }
  return Text(scheme, "://", part(CURLUPART_HOST), ":", part(CURLUPART_PORT));
}

std::size_t Collect(char* bytes, std::size_t /*one*/, std::size_t size, void* out) {
  auto& answer = *static_cast<std::string*>(out);
  if (answer.size() + size > kMaxAnswerBytes) return 0;
  answer.append(bytes, size);
  return size;
}

struct HttpAnswer {
  CURLcode error = CURLE_OK;
  std::string error_text;
  bool sent = false;
  long status = 0;
  std::string body;
};

HttpAnswer Exchange(CURL* curl, const char* method, const std::string& url,
                    const std::optional<std::string>& body, const std::string& token,
                    milliseconds timeout) {
  HttpAnswer answer;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
  if (body) {
    // On a used connection that breaks, libcurl would send the change a second time.
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  }
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  answer.error = curl_easy_perform(curl);
  answer.error_text = error[0] == '\0' ? curl_easy_strerror(answer.error) : error.data();
  long sent_bytes = 0;
  curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
  answer.sent = sent_bytes > 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  curl_easy_reset(curl);
  return answer;
}

// Discarded if it is no JSON.
Json ParseAnswer(const std::string& body) {
  const auto shallow = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxAnswerDepth) Fail(Exit::kFailed, "the answer is nested too deeply");
    return true;
  };
  return Json::parse(body, shallow, /*allow_exceptions=*/false);
}

Failure FailureOf(const Json& error) {
  return {error.value("outcome_unknown", false) ? Exit::kUnknown : Exit::kFailed,
          error.at("message"), error.at("code")};
}

std::string ShowJobProgress(const Json& job) {
  const Json progress = job.at("progress").is_object() ? job.at("progress") : Json::object();
  const auto number = [&](const char* name) { return progress.value(name, std::uint64_t{0}); };
  if (number("groups") <= 1 && number("bytes") == 0) return "";
  return Text(": ", number("groups_done"), " of ", Counted(number("groups"), "group"),
              number("bytes") == 0 ? "" : ", " + ShowBytes(number("bytes")));
}

}  // namespace

AdminClient::AdminClient(const Arguments& arguments, Console& console, milliseconds timeout)
    : console_(console),
      url_(UrlOf(arguments)),
      token_file_(FlagOr(arguments, "--token_file", "SYNOD_ADMIN_TOKEN_FILE")),
      timeout_(arguments.Time("--timeout").value_or(timeout)),
      deadline_(Clock::now() + timeout_),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (curl_ == nullptr) Fail(Exit::kFailed, "cannot initialise libcurl");
}

Json AdminClient::Get(const std::string& path) { return Request("GET", path, std::nullopt); }

Json AdminClient::Post(const std::string& path, const Json& body) {
  return Request("POST", path, body.dump());
}

Json AdminClient::Patch(const std::string& path, const Json& body) {
  return Request("PATCH", path, body.dump());
}

Json AdminClient::RunJob(const std::string& path, Json body, std::string_view doing) {
  body["timeout_ms"] = timeout_.count();
  Json started = Post(path, body);
  deadline_ = Clock::now() + timeout_ + kJobGrace;
  const Json job = AwaitJob(std::move(started), doing);
  deadline_ -= kJobGrace;
  if (job.at("state") != "succeeded") throw FailureOf(job.at("error"));
  return job.at("result");
}

Json AdminClient::AwaitJob(Json job, std::string_view doing) {
  const std::string id = Text(RequireNumber("the job's id", Show(job.at("job"))));
  Clock::time_point last_seen = Clock::now();
  while (job.at("state") == "running") {
    console_.Progress(Text(doing, ShowJobProgress(job)));
    if (!Pause()) Fail(Exit::kUnknown, "job ", id, " is still running after its timeout");
    try {
      job = Get("jobs/" + id);
      last_seen = Clock::now();
    } catch (const Failure& failure) {
      if (failure.exit == Exit::kUnreachable && Clock::now() < last_seen + kJobGrace) continue;
      Fail(Exit::kUnknown, "lost sight of job ", id, ": ", failure.message);
    }
  }
  return job;
}

bool AdminClient::Pause() {
  if (Clock::now() >= deadline_) return false;
  std::this_thread::sleep_until(std::min(Clock::now() + pause_.Next(), deadline_));
  return true;
}

Json AdminClient::Request(const char* method, const std::string& path,
                          const std::optional<std::string>& body) {
  const std::string token = body || reads_need_token_ ? ReadToken() : "";
  const milliseconds left = std::chrono::ceil<milliseconds>(deadline_ - Clock::now());
  const HttpAnswer answer = Exchange(curl_.get(), method, Text(url_, "/api/v1/", path), body, token,
                                     std::clamp(left, kShortestRequest, kLongestRequest));
  if (answer.error == CURLE_WRITE_ERROR) {
    Fail(Exit::kFailed, "the answer of ", url_, " is larger than ", ShowBytes(kMaxAnswerBytes));
  }
  if (answer.error != CURLE_OK) {
    Fail(body && answer.sent ? Exit::kUnknown : Exit::kUnreachable, "no answer from ", url_, ": ",
         answer.error_text);
  }
  Json parsed = ParseAnswer(answer.body);
  if (answer.status / 100 == 2 && parsed.is_object()) return parsed;
  if (!parsed.contains("error")) {
    Fail(Exit::kFailed, url_, " is no Synod admin server: it answers ", answer.status, " with ",
         flags::Quote(answer.body));
  }
  if (answer.status == 401 && !body && !std::exchange(reads_need_token_, true)) {
    return Request(method, path, body);
  }
  Failure failure = FailureOf(parsed.at("error"));
  if (failure.code == "NotFound" && !path.starts_with("jobs/")) {
    failure.message += "; if the node runs release 1.0, ask one that has been upgraded";
  }
  if (answer.status == 401 || answer.status == 403) failure.exit = Exit::kRefused;
  if (answer.status == 401 && token.empty()) {
    failure.message = Text(body ? "this change" : "a server beyond loopback",
                           " needs the admin token, and none is given: use "
                           "--token_file=PATH, SYNOD_ADMIN_TOKEN_FILE or SYNOD_ADMIN_TOKEN");
  }
  throw Failure(std::move(failure));
}

std::string AdminClient::ReadToken() const {
  const Result<std::string> token =
      token_file_ ? ReadSecretFile(*token_file_, "token")
                  : ParseSecret(Environment("SYNOD_ADMIN_TOKEN").value_or(""), "token");
  if (token.ok()) return token.value();
  const std::string source = token_file_.value_or("SYNOD_ADMIN_TOKEN");
  if (token.status().code() == StatusCode::kIoError) {
    const std::string& why = token.status().message();
    Fail(Exit::kRefused, "cannot read the token in ", source, why.substr(why.find(':')));
  }
  if (token.status().code() == StatusCode::kNotFound) {
    if (!token_file_) return "";
    Fail(Exit::kRefused, source, " holds no token");
  }
  Fail(Exit::kRefused, source,
       " must hold the token alone: one line of printable ASCII, of at most ", kMaxSecretBytes,
       " bytes");
}

std::string Show(const Json& value) {
  if (value.is_string()) return value;
  if (value.empty()) return "-";
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (!value.is_array()) return value.dump();
  std::string list;
  for (const Json& item : value) list += Text(list.empty() ? "" : ",", Show(item));
  return list;
}

}  // namespace synod::ctl
