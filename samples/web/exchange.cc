#include "web/exchange.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "ascii.h"
#include "synod/internal/parse_number.h"

namespace web {
namespace {

constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxFormBytes = std::size_t{64} << 10;

// A parsed "{}," or "a=&" takes about this many times its text.
constexpr std::size_t kParsedBytesPerByte = 32;

// A stranger's form may hold the password, so it is read. It takes nothing from the pools.
static_assert(kMaxFormBytes <= MemoryShare::kAllowanceBytes);

constexpr unsigned kUnauthorized = 401;

}  // namespace

Exchange::Exchange(const Site& site, const synod::HttpConnection& connection,
                   std::string_view method, std::string_view path)
    : site_(site),
      connection_(connection),
      credentials_(site.port.password),
      body_memory_(site.bodies, connection.socket()),
      work_memory_(site.work, connection.socket()),
      request_{.method = std::string(method), .path = std::string(path), .memory = work_memory_} {
  if (request_.path.ends_with('/')) request_.path.pop_back();
}

// An answer before the body ends the connection, so only a body that is not taken gets one.
std::optional<synod::HttpResponse> Exchange::OnHeaders() {
  try {
    PrepareForBody();
    return std::nullopt;
  } catch (const std::exception& error) {
    return Explain(error);
  }
}

std::optional<synod::HttpResponse> Exchange::OnEnd() {
  try {
    return Reply(Answer());
  } catch (const std::exception& error) {
    return Explain(error);
  }
}

void Exchange::PrepareForBody() {
  credentials_.TakeHeaders(connection_);
  for (const auto& [name, value] : connection_.query()) {
    if (IsCredential(name)) credentials_.Take(value);
  }
  const std::size_t most = credentials_.admitted() ? kMaxBodyBytes : kMaxFormBytes;
  std::string_view announced = connection_.Header("Content-Length");
  const std::size_t length = synod::TakeNumber<std::size_t>(announced).value_or(0);
  if (length > most) {
    RequirePassword();
    throw Refusal("the body is larger than 1 MiB", 413);
  }
  body_limit_ = Header("Transfer-Encoding").empty() ? length : most;
  if (!body_memory_.TryAdd(body_limit_)) body_memory_.AwaitRoom(site_.port.timeout);
  body_memory_.set_waits_for_client(true);
  request_.body.reserve(std::min(length, body_limit_));
}

// The rest of a body that is too large is dropped, and Answer refuses the request.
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
  for (const auto& [name, value] : connection_.query()) {
    text_bytes += name.size() + value.size() + 2;
  }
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

synod::HttpResponse Exchange::Reply(Response response) {
  const bool is_text = response.body.is_string();
  synod::HttpResponse reply{
      response.code, is_text ? "text/plain; charset=utf-8" : "application/json",
      is_text ? response.body.get<std::string>()
              : response.body.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'};
  response.body = Json();
  request_.parameters = {};
  std::string().swap(request_.body);
  body_memory_.Set(0);
  work_memory_.Set(reply.body.size());
  work_memory_.set_waits_for_client(true);

  if (response.code == kUnauthorized) {
    reply.headers.emplace_back("WWW-Authenticate", "Basic realm=\"synod\"");
  }
  return reply;
}

synod::HttpResponse Exchange::Explain(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return Reply(site_.handler.Explain(refusal != nullptr ? *refusal : Refusal(error.what(), 500)));
}

// In lower case.
std::string Exchange::Header(const char* name) const {
  return samples::Lowercase(connection_.Header(name));
}

void Exchange::VisitForm(const PairVisitor& visit) const {
  std::istringstream in(request_.body);
  for (std::string pair; std::getline(in, pair, '&');) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) continue;
    visit(synod::UnescapeFormField(pair.substr(0, equals)),
          synod::UnescapeFormField(pair.substr(equals + 1)));
  }
}

// curl calls any body a form.
bool Exchange::HasForm() const {
  const std::string& body = request_.body;
  const std::size_t start = body.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string::npos && body[start] != '{' && body[start] != '[' &&
         Header("Content-Type").starts_with("application/x-www-form-urlencoded");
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
      kUnauthorized);
}

// The handler never sees a credential, so it can neither store nor quote one.
void Exchange::ParseParameters() {
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!IsCredential(name)) request_.parameters.Add(name, value);
  };
  for (const auto& [name, value] : connection_.query()) add(name, value);
  if (!HasForm()) return;
  VisitForm(add);
  std::string().swap(request_.body);
}

}  // namespace web
