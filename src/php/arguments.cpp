#include "php/arguments.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/secrets.h"
#include "base/text.h"
#include "php/names/secret_rules.h"

namespace hotprobe::php {
namespace {

constexpr uint32_t kMaxArguments = 16;
constexpr size_t kLongestString = 80;
constexpr uint32_t kMaxAttributes = 4096;
constexpr uint32_t kMaxEntriesOfArray = 128;
constexpr uint32_t kMaxEntriesOfStack = 4096;
constexpr std::string_view kHidden = "(sensitive)";

struct Argument {
  std::string_view value;  // empty if it cannot be read
  Evidence evidence = Evidence::none;
  bool is_marked = false;
};

struct Arguments {
  std::vector<Argument> first;
  bool has_more = false;
};

std::string_view value_at(Snapshot& snapshot, uint64_t address) {
  const std::string_view value = snapshot.bytes(address, kValueSize);
  if (value.empty() || Type(value[kValueType]) != Type::reference) return value;
  return snapshot.bytes(field(value, 0) + kReferenceValue, kValueSize);
}

Type type_of(std::string_view value) {
  return value.empty() ? Type::undefined : Type(value[kValueType]);
}

// Only strings and integers have one.
std::optional<std::string> text_of(Snapshot& snapshot, std::string_view value) {
  if (type_of(value) == Type::integer) return std::to_string(field<int64_t>(value, 0));
  if (type_of(value) != Type::string) return std::nullopt;
  return std::string(snapshot.string(field(value, 0), KnownSecrets::kLongest).value_or(""));
}

// Whether it must be hidden.
bool take_argument(names::CallSecrets& call, Snapshot& snapshot, const Argument& argument) {
  using Kind = names::CallValue::Kind;
  const std::string text = text_of(snapshot, argument.value).value_or("");
  names::CallValue value{Kind::other, text, text.size() == KnownSecrets::kLongest};
  if (type_of(argument.value) == Type::integer) value.kind = Kind::integer;
  if (type_of(argument.value) == Type::string) value.kind = Kind::string;
  return call.take_argument(value, argument.evidence) || argument.is_marked;
}

std::string render(Snapshot& snapshot, const Layout& layout, std::string_view value,
                   const KnownSecrets& secrets) {
  if (value.empty()) return "?";
  const uint64_t content = field(value, 0);
  switch (Type(value[kValueType])) {
    case Type::null:
      return "null";
    case Type::no:
      return "false";
    case Type::yes:
      return "true";
    case Type::integer: {
      const std::string text = std::to_string(field<int64_t>(value, 0));
      return secrets.contains(text) ? std::string(kHidden) : text;
    }
    case Type::real:
      return fmt::format("{}", field<double>(value, 0));
    case Type::string: {
      const auto text = snapshot.string(content, kLongestString + 1);
      if (!text) return "?";
      const bool is_cut = text->size() > kLongestString;
      const std::string masked = secrets.mask(text->substr(0, kLongestString), is_cut);
      if (masked == kMasked && text != kMasked) return std::string(kHidden);
      return fmt::format("\"{}\"{}", valid_utf8(masked), is_cut ? "…" : "");
    }
    case Type::array: {
      const std::string_view count = snapshot.bytes(content + layout.array_count, sizeof(uint32_t));
      return count.empty() ? "?" : fmt::format("array({})", field<uint32_t>(count, 0));
    }
    case Type::object: {
      const uint64_t type = snapshot.word(content + layout.object_class).value_or(0);
      auto name = snapshot.string(snapshot.word(type + layout.class_name).value_or(0), 2 * kLongestString);
      return name ? valid_utf8(take_until(*name, '\0')) : "?";
    }
    case Type::resource:
      return "resource";
    default:
      return "?";
  }
}

// The positions of the sensitive parameters, from 0. Nothing if that cannot be told.
std::optional<std::vector<uint32_t>> sensitive_parameters(Snapshot& snapshot, const Layout& layout,
                                                          uint64_t function) {
  std::vector<uint32_t> positions;
  const auto table =
      layout.function_attributes == 0 ? 0 : snapshot.word(function + layout.function_attributes);
  if (table == 0U) return positions;
  const std::string_view array = snapshot.bytes(table.value_or(0), layout.array_count);
  if (array.empty() || field<uint32_t>(array, layout.array_used) > kMaxAttributes) return std::nullopt;
  for (uint64_t i = 0; i < field<uint32_t>(array, layout.array_used); ++i) {
    const uint64_t address = snapshot.word(field(array, layout.array_data) + i * kValueSize).value_or(0);
    const std::string_view attribute = snapshot.bytes(address, layout.attribute_target + sizeof(uint32_t));
    const auto name = attribute.empty()
                          ? std::nullopt
                          : snapshot.string(field(attribute, layout.attribute_name), kLongestString);
    if (!name) return std::nullopt;
    if (name == "sensitiveparameter")
      positions.push_back(field<uint32_t>(attribute, layout.attribute_target) - 1);
  }
  return positions;
}

// zend_function.arg_info follows two counts, and its entries begin with the name. A type grew in PHP 8.
std::string_view parameter_name(Snapshot& snapshot, const Layout& layout, const Function& function,
                                uint32_t index) {
  const uint64_t entry_size = layout.major >= 8 ? 32 : 24;
  const uint64_t list = snapshot.word(function.address + layout.function_parameter_count + 8).value_or(0);
  const uint64_t name = list == 0 ? 0 : snapshot.word(list + index * entry_size).value_or(0);
  if (name == 0) return "";
  return function.is_internal() ? snapshot.c_string(name, kLongestString)
                                : snapshot.string(name, kLongestString).value_or("");
}

// Nothing if the call has returned.
std::optional<Arguments> locate_arguments(Snapshot& snapshot, const Layout& layout, const Call& call) {
  const Function& function = *call.function;
  if (function.name.empty()) return Arguments();
  const std::string_view frame = snapshot.bytes(call.frame, layout.frame_size);
  if (frame.empty() || field(frame, layout.frame_function) != function.address) return std::nullopt;
  const auto number = [&](uint32_t offset) {
    const std::string_view bytes = snapshot.bytes(function.address + offset, sizeof(uint32_t));
    return bytes.empty() ? 0 : field<uint32_t>(bytes, 0);
  };
  const auto count = field<uint32_t>(frame, layout.frame_argument_count);
  const uint32_t declared = number(layout.function_parameter_count);
  const auto sensitive = sensitive_parameters(snapshot, layout, function.address);

  Arguments arguments{.has_more = count > kMaxArguments};
  for (uint32_t i = 0; i < std::min(count, kMaxArguments); ++i) {
    // Arguments beyond the declared ones lie behind the variables and the temporaries.
    const uint64_t slot = function.is_internal() || i < declared
                              ? i
                              : uint64_t{number(layout.function_variable_count)} +
                                    number(layout.function_temporary_count) + i - declared;
    // A variadic parameter, which comes after the declared ones, stands for all the rest.
    const uint32_t parameter = std::min(i, declared);
    Argument argument{value_at(snapshot, call.frame + layout.frame_size + slot * kValueSize)};
    argument.is_marked = !sensitive || std::ranges::count(*sensitive, parameter) > 0;
    argument.evidence = argument.is_marked ? Evidence::strong
                                           : names::evidence_of_parameter(
                                                 function.class_name, function.name, i,
                                                 parameter_name(snapshot, layout, function, parameter));
    arguments.first.push_back(argument);
  }
  return arguments;
}

class SecretSearch {
 public:
  SecretSearch(Snapshot& snapshot, const Layout& layout, KnownSecrets& secrets)
      : snapshot_(snapshot), layout_(layout), secrets_(secrets) {}

  void look_at(const Arguments& arguments) {
    names::CallSecrets call(&secrets_);
    for (const Argument& argument : arguments.first) {
      take_argument(call, snapshot_, argument);
      if (type_of(argument.value) == Type::array && seen_.insert(field(argument.value, 0)).second)
        arrays_.push_back(field(argument.value, 0));
    }
  }

  // Those that look_at() has come across, and the ones in them.
  void look_into_arrays() {
    uint32_t entries_left = kMaxEntriesOfStack;
    for (size_t next = 0; next < arrays_.size() && entries_left > 0; ++next) {
      const std::string_view array = snapshot_.bytes(arrays_[next], layout_.array_count);
      if (array.empty() || (array[kArrayFlags] & kPackedFlag) != 0) continue;  // a list has no names
      const uint32_t count =
          std::min({field<uint32_t>(array, layout_.array_used), kMaxEntriesOfArray, entries_left});
      entries_left -= count;
      const uint64_t first = field(array, layout_.array_data);
      const std::string_view entries = count == 0 ? "" : snapshot_.bytes(first, count * kBucketSize);
      for (size_t at = 0; at < entries.size(); at += kBucketSize) {
        const uint64_t key = field(entries, at + kBucketKey);
        const Evidence evidence =
            names::evidence_of_name(key == 0 ? "" : snapshot_.string(key, kLongestString).value_or(""));
        look_at({.first = {{value_at(snapshot_, first + at), evidence}}});
      }
    }
  }

 private:
  Snapshot& snapshot_;
  const Layout& layout_;
  KnownSecrets& secrets_;
  std::set<uint64_t> seen_;
  std::vector<uint64_t> arrays_;
};

}  // namespace

void find_secrets(Snapshot& snapshot, const Layout& layout, std::span<const Call> calls,
                  KnownSecrets& secrets) {
  SecretSearch search(snapshot, layout, secrets);
  for (const Call& call : std::views::reverse(calls))
    search.look_at(locate_arguments(snapshot, layout, call).value_or(Arguments()));
  search.look_into_arrays();
}

std::vector<std::string> read_arguments(Snapshot& snapshot, const Layout& layout, const Call& call,
                                        const KnownSecrets& secrets) {
  const std::optional<Arguments> arguments = locate_arguments(snapshot, layout, call);
  if (!arguments) return {"?"};
  std::vector<std::string> texts;
  names::CallSecrets rules(nullptr);
  for (const Argument& argument : arguments->first) {
    texts.push_back(take_argument(rules, snapshot, argument)
                        ? std::string(kHidden)
                        : render(snapshot, layout, argument.value, secrets));
  }
  if (arguments->has_more) texts.emplace_back("…");
  return texts;
}

}  // namespace hotprobe::php
