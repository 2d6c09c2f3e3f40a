#include "web/exchange.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>
#include <vector>

#include "ascii.h"

namespace web {
namespace {

constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxFormBytes = std::size_t{64} << 10;

// A parsed "{}," or "a=&" takes about this many times its text.
constexpr std::size_t kParsedBytesPerByte = 32;

// A stranger's form may hold the password, so it is read. It takes nothing from the pools.
static_assert(kMaxFormBytes <= MemoryShare::kAllowanceBytes);

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::string Unescape(std::string text) {
  std::ranges::replace(text, '+', ' ');
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

}  // namespace

Exchange::Exchange(const Site& site, MHD_Connection* connection, const char* method,
                   const char* path)
    : site_(site),
      connection_(connection),
      credentials_(site.port.password),
      body_memory_(site.bodies, SocketOf(connection)),
      work_memory_(site.work, SocketOf(connection)),
      request_{.method = method, .path = path, .memory = work_memory_} {
  if (request_.path.ends_with('/')) request_.path.pop_back();
}

// An answer before the body ends the connection, so only a body that is not taken gets one.
void Exchange::OnHeaders() {
  credentials_.TakeHeaders(connection_);
  VisitQuery([&](std::string_view name, std::string_view value) {
    if (IsCredential(name)) credentials_.Take(value);
  });
  const std::size_t most = credentials_.admitted() ? kMaxBodyBytes : kMaxFormBytes;
  const std::size_t length = std::strtoull(Header("Content-Length").c_str(), nullptr, 10);
  if (length > most) {
    RequirePassword();
    throw Refusal("the body is larger than 1 MiB", 413);
  }
  body_limit_ = Header("Transfer-Encoding").empty() ? length : most;
  if (!body_memory_.TryAdd(body_limit_)) body_memory_.AwaitRoom(site_.port.timeout);
  body_memory_.set_waits_for_client(true);
  request_.body.reserve(std::min(length, body_limit_));
}

// The library cannot answer in the middle of a body, so the rest of a large one is dropped.
void Exchange::OnBody(std::string_view piece) {
  body_bytes_ += piece.size();
  if (body_bytes_ <= body_limit_) request_.body += piece;
}

Response Exchange::Answer() {
  body_memory_.set_waits_for_client(false);
  body_memory_.Set(request_.body.size());
  RefuseBrowsers();
  if (HasForm() && body_bytes_ <= kMaxFormBytes) {
    VisitForm([&](std::string_view name, std::string_view value) {
      if (IsCredential(name)) credentials_.Take(value);
    });
  }
  RequirePassword();
  if (body_bytes_ > body_limit_) throw Refusal("the body is larger than 1 MiB", 413);
  if (HasForm() && body_bytes_ > kMaxFormBytes)
    throw Refusal("the form is larger than 64 KiB", 413);

  std::size_t text_bytes = body_bytes_;
  VisitQuery([&](std::string_view name, std::string_view value) {
    text_bytes += name.size() + value.size() + 2;
  });
  if (!work_memory_.TryAdd(text_bytes * kParsedBytesPerByte)) {
    work_memory_.AwaitRoom(site_.port.timeout);
    work_memory_.Add(text_bytes * kParsedBytesPerByte);
  }
  ParseParameters();
  request_.access_token = credentials_.AccessToken();
  request_.arrived = Clock::now();
  while (true) {
    try {
      return site_.handler.Answer(request_);
    } catch (const NeedsMemory&) {
      work_memory_.AwaitRoom(site_.port.timeout);
    }
  }
}

MHD_Result Exchange::Reply(Response response) {
  const bool is_text = response.body.is_string();
  reply_ = is_text ? response.body.get<std::string>()
                   : response.body.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  response.body = Json();
  request_.parameters = {};
  std::string().swap(request_.body);
  body_memory_.Set(0);
  work_memory_.Set(reply_.size());
  work_memory_.set_waits_for_client(true);

  MHD_Response* reply =
      MHD_create_response_from_buffer(reply_.size(), reply_.data(), MHD_RESPMEM_PERSISTENT);
  if (reply == nullptr) return MHD_NO;
  MHD_add_response_header(reply, "Content-Type",
                          is_text ? "text/plain; charset=utf-8" : "application/json");
  MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
  if (response.code == MHD_HTTP_UNAUTHORIZED) {
    MHD_add_response_header(reply, "WWW-Authenticate", "Basic realm=\"synod\"");
  }
  const MHD_Result queued = MHD_queue_response(connection_, response.code, reply);
  MHD_destroy_response(reply);
  return queued;
}

// In lower case.
std::string Exchange::Header(const char* name) const {
  const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
  return samples::Lowercase(value != nullptr ? value : "");
}

// `visit` may throw, so it is not called from inside the library.
void Exchange::VisitQuery(const PairVisitor& visit) const {
  using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;
  Pairs pairs;
  const auto add = [](void* into, MHD_ValueKind, const char* name, std::size_t name_size,
                      const char* value, std::size_t value_size) {
    static_cast<Pairs*>(into)->emplace_back(std::string_view(name, name_size),
                                            std::string_view(value, value_size));
    return MHD_YES;
  };
  MHD_get_connection_values_n(connection_, MHD_GET_ARGUMENT_KIND, add, &pairs);
  for (const auto& [name, value] : pairs) visit(name, value);
}

void Exchange::VisitForm(const PairVisitor& visit) const {
  std::istringstream in(request_.body);
  for (std::string pair; std::getline(in, pair, '&');) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) continue;
    visit(Unescape(pair.substr(0, equals)), Unescape(pair.substr(equals + 1)));
  }
}

// curl calls any body a form.
bool Exchange::HasForm() const {
  const std::string& body = request_.body;
  const std::size_t start = body.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string::npos && body[start] != '{' && body[start] != '[' &&
         Header("Content-Type").starts_with(MHD_HTTP_POST_ENCODING_FORM_URLENCODED);
}

bool Exchange::IsCredential(std::string_view name) const {
  return site_.handler.TakesCredentialsAsParameters() && Credentials::IsCredential(name);
}

// These APIs change things on a GET, so a page in the user's browser must not reach them. Browsers
// say who asked only to loopback and HTTPS addresses. "none" is the address bar.
void Exchange::RefuseBrowsers() const {
  const std::string site = Header("Sec-Fetch-Site");
  const bool is_browser = !site.empty() || Header("User-Agent").starts_with("mozilla/");
  if ((is_browser && site != "none") || !Header("Origin").empty()) {
    throw Refusal("a web page may have made this request; use a client that is no browser", 403);
  }
}

void Exchange::RequirePassword() const {
  if (credentials_.admitted()) return;
  throw Refusal(
      "the password is missing or wrong; send it as a bearer token, or by basic authentication "
      "with any user name",
      MHD_HTTP_UNAUTHORIZED);
}

// The handler never sees a credential, so it can neither store nor quote one.
void Exchange::ParseParameters() {
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!IsCredential(name)) request_.parameters.Add(name, value);
  };
  VisitQuery(add);
  if (!HasForm()) return;
  VisitForm(add);
  std::string().swap(request_.body);
}

}  // namespace web
