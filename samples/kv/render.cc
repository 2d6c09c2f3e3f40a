#include "kv/render.h"

#include <algorithm>
#include <string_view>

#include "kv/resp.h"

namespace kv {
namespace {

constexpr std::string_view kNullReply = "_\r\n";
constexpr std::string_view kTextFormat = "txt:";

std::string_view TakeBytes(std::string_view& input, std::size_t count) {
  const std::string_view taken = input.substr(0, count);
  input.remove_prefix(taken.size());
  return taken;
}

// Moves one value from `input` to `out`, or only the header of an array. Returns how many elements
// follow that.
std::int64_t RenderHead(std::string_view& input, Protocol protocol, Form form, std::string& out) {
  const std::string_view line = input.substr(0, input.find("\r\n"));
  const std::string_view head = TakeBytes(input, line.size() + 2);
  const bool bulk = line.starts_with('$');
  const bool array = line.starts_with('*');
  const std::int64_t size = bulk || array ? ParseInteger(line.substr(1)).value_or(0) : 0;
  const bool resp3 = protocol == Protocol::kResp3;
  if (form == Form::kType && line.starts_with(':')) {
    out += line == ":0" ? "+none\r\n" : "+string\r\n";
  } else if (resp3 && size < 0) {
    out += kNullReply;
  } else if (resp3 && array && form == Form::kMap) {
    out += '%' + std::to_string(size / 2) + "\r\n";
  } else if (resp3 && bulk && form == Form::kText) {
    out += '=' + std::to_string(kTextFormat.size() + size) + "\r\n";
    out += kTextFormat;
  } else {
    out += head;
  }
  if (bulk && size >= 0) out += TakeBytes(input, static_cast<std::size_t>(size) + 2);
  return array ? std::clamp<std::int64_t>(size, 0, std::ssize(input)) : 0;
}

// The forms of its own elements are plain.
void RenderValue(std::string_view& input, Protocol protocol, Form form, std::string& out) {
  for (std::int64_t left = RenderHead(input, protocol, form, out); left > 0 && !input.empty();) {
    left += RenderHead(input, protocol, Form::kPlain, out) - 1;
  }
}

}  // namespace

std::string Render(std::string reply, const Style& style) {
  const auto is_plain = [](Form form) { return form == Form::kPlain; };
  const bool may_hold_nil = reply.starts_with('*') || reply == kNilReply;
  if (is_plain(style.form) && std::ranges::all_of(style.elements, is_plain) &&
      (style.protocol == Protocol::kResp2 || !may_hold_nil)) {
    return reply;
  }
  std::string out;
  out.reserve(reply.size());
  std::string_view input = reply;
  RenderHead(input, style.protocol, style.form, out);
  for (std::size_t i = 0; !input.empty(); ++i) {
    const Form form = i < style.elements.size() ? style.elements[i] : Form::kPlain;
    RenderValue(input, style.protocol, form, out);
  }
  return out;
}

}  // namespace kv
