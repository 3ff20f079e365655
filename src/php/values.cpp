#include "php/values.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::php {
namespace {

constexpr uint32_t kMaxBuckets = 4096;

std::string_view running_frame(Snapshot& snapshot, const Layout& layout, const Call& call) {
  const std::string_view frame = snapshot.bytes(call.frame, layout.frame_size);
  return !frame.empty() && field(frame, layout.frame_function) == call.function->address ? frame : "";
}

}  // namespace

Value::Value(Snapshot& snapshot, const Layout& layout, uint64_t address)
    : snapshot_(&snapshot), layout_(&layout) {
  std::string_view bytes = snapshot.bytes(address, kValueSize);
  // A table of symbols points at the variables of a frame.
  if (!bytes.empty() && Type(bytes[kValueType]) > Type::reference)
    bytes = snapshot.bytes(field(bytes, 0), kValueSize);
  if (!bytes.empty() && Type(bytes[kValueType]) == Type::reference)
    bytes = snapshot.bytes(field(bytes, 0) + kReferenceValue, kValueSize);
  if (bytes.empty()) return;
  type_ = Type(bytes[kValueType]);
  content_ = field(bytes, 0);
}

Value Value::this_of(Snapshot& snapshot, const Layout& layout, const Call& call) {
  return {snapshot, layout,
          running_frame(snapshot, layout, call).empty() ? 0 : call.frame + layout.frame_this};
}

Value Value::argument_of(Snapshot& snapshot, const Layout& layout, const Call& call, uint32_t index) {
  const std::string_view frame = running_frame(snapshot, layout, call);
  const bool is_passed = !frame.empty() && index < field<uint32_t>(frame, layout.frame_argument_count);
  return {snapshot, layout, is_passed ? call.frame + layout.frame_size + uint64_t{index} * kValueSize : 0};
}

Value Value::global(Snapshot& snapshot, const Layout& layout, const Globals& globals, std::string_view name) {
  const Value nothing(snapshot, layout, 0);
  return nothing.at(nothing.find_bucket(globals.executor + kExecutorSymbols, name));
}

std::string Value::class_name() const {
  constexpr size_t kLongestClass = 400;
  const uint64_t type =
      type_ == Type::object ? snapshot_->word(content_ + layout_->object_class).value_or(0) : 0;
  std::string_view name =
      snapshot_->string(snapshot_->word(type + layout_->class_name).value_or(0), kLongestClass).value_or("");
  return valid_utf8(take_until(name, '\0'));  // that of an anonymous class goes on
}

std::string Value::text(size_t limit) const {
  if (type_ == Type::integer) return std::to_string(static_cast<int64_t>(content_));
  return type_ == Type::string ? valid_utf8(snapshot_->string(content_, limit).value_or("")) : "";
}

Range Value::buckets_of(uint64_t array) const {
  const std::string_view head = snapshot_->bytes(array, layout_->array_count);
  if (head.empty() || (head[kArrayFlags] & kPackedFlag) != 0) return {};
  return {field(head, layout_->array_data),
          uint64_t{std::min(field<uint32_t>(head, layout_->array_used), kMaxBuckets)} * kBucketSize};
}

uint64_t Value::find_bucket(uint64_t array, std::string_view name) const {
  const auto [first, size] = buckets_of(array);
  const std::string_view buckets = snapshot_->bytes(first, size);
  const uint64_t hash = hash_of(name);
  for (size_t at = 0; at < buckets.size(); at += kBucketSize) {
    if (field(buckets, at + kBucketHash) == hash && Type(buckets[at + kValueType]) != Type::undefined)
      return first + at;
  }
  return 0;
}

Value Value::operator[](std::string_view name) const {
  if (type_ == Type::array) return at(find_bucket(content_, name));
  const uint64_t type =
      type_ == Type::object ? snapshot_->word(content_ + layout_->object_class).value_or(0) : 0;
  // What a class knows of a property begins with its offset in the object.
  const uint64_t property =
      snapshot_->word(type == 0 ? 0 : find_bucket(type + kClassProperties, name)).value_or(0);
  const auto offset = static_cast<uint32_t>(snapshot_->word(property).value_or(0));
  return at(offset == 0 ? 0 : content_ + offset);
}

Value Value::first() const {
  const std::string_view head = type_ == Type::array ? snapshot_->bytes(content_, layout_->array_count) : "";
  return at(
      head.empty() || field<uint32_t>(head, layout_->array_used) == 0 ? 0 : field(head, layout_->array_data));
}

std::vector<std::pair<std::string, Value>> Value::entries() const {
  constexpr size_t kLongestKey = 400;
  std::vector<std::pair<std::string, Value>> found;
  const auto [first, size] = type_ == Type::array ? buckets_of(content_) : Range();
  const std::string_view buckets = snapshot_->bytes(first, size);
  for (size_t offset = 0; offset < buckets.size(); offset += kBucketSize) {
    const Value value = at(first + offset);
    const auto key = value.type_ != Type::undefined
                         ? snapshot_->string(field(buckets, offset + kBucketKey), kLongestKey)
                         : std::nullopt;
    if (key) found.emplace_back(valid_utf8(*key), value);
  }
  return found;
}

}  // namespace hotprobe::php
