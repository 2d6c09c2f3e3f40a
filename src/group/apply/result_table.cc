#include "group/apply/result_table.h"

#include <memory>

namespace synod {

void ResultTable::Expire(WallTime time) {
  ids_.Expire(time);
  routed_.Expire(time);
}

std::string ResultTable::Encode(InstanceId trimmed) {
  std::string out;
  ids_.Encode(trimmed, out);
  routed_.Encode(out);
  return out;
}

bool ResultTable::Decode(std::string_view bytes, InstanceId instance) {
  Clear();
  Decoder in(bytes);
  ids_.Decode(in, instance);
  routed_.Decode(in);
  return in.finished();
}

void ResultTable::Clear() {
  ids_.Clear();
  routed_.Clear();
}

ResultTable& LazyResultTable::Get() {
  ResultTable* table = Find();
  if (table != nullptr) return *table;
  auto fresh = std::make_unique<ResultTable>();
  return table_.compare_exchange_strong(table, fresh.get()) ? *fresh.release() : *table;
}

}  // namespace synod
