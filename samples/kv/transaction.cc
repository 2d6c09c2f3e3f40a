#include "kv/transaction.h"

#include <vector>

#include "kv/record.h"

namespace kv {
namespace {

std::string EncodeStep(const Step& step) {
  if (const auto* write = std::get_if<Write>(&step)) return write->record;
  const auto* read = std::get_if<Read>(&step);
  if (read == nullptr) return Encode({Kind::kReply, {std::get<Answer>(step).reply}});
  const std::string probe = std::to_string(static_cast<int>(read->probe));
  Record record{read->as_array ? Kind::kReadArray : Kind::kRead, {probe}};
  record.fields.insert(record.fields.end(), read->keys.begin(), read->keys.end());
  return Encode(record);
}

}  // namespace

void WatchSet::Add(const Watch& watch, synod::GroupId group, std::string_view result) {
  const Record answer = Decode(result).value();
  group_ = group;
  for (std::size_t i = 0; i < watch.keys.size(); ++i) {
    const auto [entry, added] = tokens_.try_emplace(watch.keys[i], answer.fields.at(i));
    if (added)
      bytes_ += 2 * sizeof(Tokens::value_type) + entry->first.size() + entry->second.size();
  }
}

std::string EncodeWatch(const Watch& watch) {
  return Encode({Kind::kWatch, {watch.keys.begin(), watch.keys.end()}});
}

std::string EncodeExec(const Exec& exec, const WatchSet& watches, std::size_t reply_limit) {
  std::vector<std::string> fields{std::to_string(reply_limit)};
  for (const auto& [key, token] : watches.tokens()) {
    fields.push_back(Encode({Kind::kWatched, {key, token}}));
  }
  for (const Step& step : exec.steps) fields.push_back(EncodeStep(step));
  return Encode({Kind::kExec, {fields.begin(), fields.end()}});
}

std::string ReplyWithoutKeys(const Exec& exec) {
  std::string reply = ArrayHeader(exec.steps.size());
  for (const Step& step : exec.steps) reply += std::get<Answer>(step).reply;
  return reply;
}

}  // namespace kv
