#include "group/format/request.h"

#include "base/coding.h"
#include "group/format/stored_time.h"

namespace synod {

std::string EncodeRequest(const ClientRequest& request) {
  std::string out;
  out.reserve(5 * kMaxVarintBytes + request.id.size() + request.value.size());
  PutVarint(out, request.smid.value());
  PutVarint(out, request.keep.count());
  PutVarint(out, request.max_bytes);
  PutVarint(out, request.id.size() << 1 | (request.first_tried ? 1 : 0));
  if (request.first_tried) PutWallTime(out, *request.first_tried);
  out += request.id;
  out += request.value;
  return out;
}

std::optional<ClientRequest> ParseRequest(std::string_view bytes) {
  Decoder in(bytes);
  ClientRequest request{Smid{in.Varint()}, {}, Duration(in.Varint()), in.Varint()};
  const std::uint64_t size_and_flag = in.Varint();
  if ((size_and_flag & 1) != 0) request.first_tried = TakeWallTime(in);
  request.id = in.Take(size_and_flag >> 1);
  request.value = in.rest();
  if (!in.ok() || request.keep < Duration::zero()) return std::nullopt;
  return request;
}

}  // namespace synod
