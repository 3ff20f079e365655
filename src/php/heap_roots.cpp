#include "php/heap_roots.h"

#include <fmt/format.h>

#include <unordered_set>

#include "base/text.h"

namespace hotprobe::php {
namespace {

constexpr uint64_t kClassDefaultStatics = 48, kClassStatics = 56, kClassFunctions = 64;
constexpr uint64_t kPropertyFlags = 4;
constexpr uint8_t kUserClass = 2;
constexpr size_t kMaxRootFrames = 100'000;
constexpr size_t kMaxRoots = 1'000'000;
constexpr uint32_t kMaxFrameVariables = 1 << 16;
constexpr size_t kMaxRootSteps = 50'000'000;  // a target can make the tables endless

class RootFinder {
 public:
  explicit RootFinder(HeapCopy& copy)
      : copy_(copy), layout_(*copy.owner().layout), globals_(copy.owner().globals) {}

  std::vector<NamedRoot> find() {
    for_each_entry(copy_.entries_of(HeapCopy::Table::classes),
                   [&](uint64_t entry) { add_class(copy_.read(entry)); });
    for_each_entry(copy_.entries_of(HeapCopy::Table::functions),
                   [&](uint64_t entry) { add_statics(copy_.read(entry)); });
    for_each_entry(copy_.entries_of(globals_.executor + kExecutorSymbols), [&](uint64_t entry) {
      // It points at the variable of the script's frame, if that has one.
      add(type_at(entry) > Type::reference ? copy_.read(entry) : entry, [&] { return '$' + key_of(entry); });
    });
    uint64_t frame = copy_.read(globals_.executor + layout_.executor_frame);
    for (size_t count = 0; frame != 0 && count < kMaxRootFrames;
         ++count, frame = copy_.read(frame + layout_.frame_caller))
      add_frame(frame);
    return std::move(roots_);
  }

 private:
  Type type_at(uint64_t value) { return Type(copy_.read<uint8_t>(value + kValueType)); }
  std::string key_of(uint64_t entry) { return copy_.text(copy_.read(entry + kBucketKey)); }
  std::string name_of_class(uint64_t type) { return copy_.text(copy_.read(type + layout_.class_name)); }

  void for_each_entry(Range entries, const auto& visit) {
    if (copy_.bytes(entries.address, entries.size).empty()) return;
    for (uint64_t at = 0; at + kBucketSize <= entries.size && ++steps_ < kMaxRootSteps; at += kBucketSize) {
      if (type_at(entries.address + at) != Type::undefined) visit(entries.address + at);
    }
  }

  void add(uint64_t value, const auto& name) {
    const Type type = type_at(value);
    if (type >= Type::string && type <= Type::reference && roots_.size() < kMaxRoots &&
        seen_.insert(value).second)
      roots_.push_back({name(), value});
  }

  // Code that processes share keeps an odd offset into the map of each.
  uint64_t follow_map(uint64_t member) {
    const uint64_t pointer = copy_.read(member);
    if (pointer % 2 == 1) return copy_.read(copy_.pointer_map().address + pointer - 1);
    return layout_.map_is_indirect != 0 ? copy_.read(pointer) : pointer;
  }

  std::string name_of_function(uint64_t function) {
    const std::string name = copy_.text(copy_.read(function + layout_.function_name));
    if (name.empty()) return std::string(base_name(copy_.text(copy_.read(function + layout_.function_file))));
    const uint64_t scope = copy_.read(function + layout_.function_scope);
    return fmt::format("{}{}()", scope != 0 ? name_of_class(scope) + "::" : "", name);
  }

  bool is_of_user(uint64_t function) {
    const auto type = FunctionType(copy_.read<uint8_t>(function));
    return type == FunctionType::user || type == FunctionType::evaluated;
  }

  void add_statics(uint64_t function) {
    if (!is_of_user(function)) return;
    if (const uint64_t table = follow_map(function + layout_.function_statics); table != 0) {
      for_each_entry(copy_.entries_of(table), [&](uint64_t entry) {
        add(entry,
            [&] { return fmt::format("static ${} in {}", key_of(entry), name_of_function(function)); });
      });
    }
  }

  // An inherited static property only points at its parent's, and so is no root.
  void add_class(uint64_t type) {
    if (copy_.read<uint8_t>(type) != kUserClass || !seen_.insert(type).second) return;
    const uint64_t statics =
        copy_.read(type + kClassDefaultStatics) != 0 ? follow_map(type + kClassStatics) : 0;
    for_each_entry(statics != 0 ? copy_.entries_of(type + kClassProperties) : Range(), [&](uint64_t entry) {
      const uint64_t property = copy_.read(entry);
      if ((copy_.read<uint32_t>(property + kPropertyFlags) & layout_.flag_static) == 0) return;
      add(statics + uint64_t{copy_.read<uint32_t>(property)} * kValueSize,
          [&] { return fmt::format("{}::${}", name_of_class(type), key_of(entry)); });
    });
    for_each_entry(copy_.entries_of(type + kClassFunctions),
                   [&](uint64_t entry) { add_statics(copy_.read(entry)); });
  }

  void add_frame(uint64_t frame) {
    const uint64_t function = copy_.read(frame + layout_.frame_function);
    if (function == 0) return;
    if (type_at(frame + layout_.frame_this) == Type::object)
      add(frame + layout_.frame_this, [&] { return "$this in " + name_of_function(function); });
    if (!is_of_user(function)) return;
    const uint64_t names = copy_.read(function + layout_.function_variable_names);
    const uint32_t count =
        std::min(copy_.read<uint32_t>(function + layout_.function_variable_count), kMaxFrameVariables);
    for (uint64_t index = 0; index < count && ++steps_ < kMaxRootSteps; ++index) {
      add(frame + layout_.frame_size + index * kValueSize, [&] {
        return fmt::format("${} in {}", copy_.text(copy_.read(names + index * sizeof(uint64_t))),
                           name_of_function(function));
      });
    }
  }

  HeapCopy& copy_;
  const Layout& layout_;
  Globals globals_;
  std::vector<NamedRoot> roots_;
  std::unordered_set<uint64_t> seen_;
  size_t steps_ = 0;
};

}  // namespace

std::vector<NamedRoot> find_named_roots(HeapCopy& copy) {
  return RootFinder(copy).find();
}

}  // namespace hotprobe::php
