#include "php/arguments.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::php {
namespace {

constexpr uint32_t kMostArguments = 16;
constexpr size_t kLongestString = 80;
constexpr uint32_t kMostAttributes = 4096;

std::string render(Snapshot& snapshot, const Layout& layout, uint64_t address) {
  std::string_view value = snapshot.bytes(address, kValueSize);
  if (!value.empty() && Type(value[kValueType]) == Type::reference)
    value = snapshot.bytes(field(value, 0) + kReferenceValue, kValueSize);
  if (value.empty()) return "?";
  const uint64_t content = field(value, 0);
  switch (Type(value[kValueType])) {
    case Type::null:
      return "null";
    case Type::no:
      return "false";
    case Type::yes:
      return "true";
    case Type::integer:
      return std::to_string(field<int64_t>(value, 0));
    case Type::real:
      return fmt::format("{}", field<double>(value, 0));
    case Type::string: {
      const auto text = snapshot.string(content, kLongestString + 1);
      if (!text) return "?";
      return fmt::format("\"{}\"{}", valid_utf8(text->substr(0, kLongestString)),
                         text->size() > kLongestString ? "…" : "");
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
  if (array.empty() || field<uint32_t>(array, layout.array_used) > kMostAttributes) return std::nullopt;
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

}  // namespace

std::vector<std::string> read_arguments(Snapshot& snapshot, const Layout& layout, const Call& call) {
  const Function& function = *call.function;
  const std::string_view frame = snapshot.bytes(call.frame, layout.frame_size);
  if (function.name.empty()) return {};
  if (frame.empty() || field(frame, layout.frame_function) != function.address)
    return {"?"};  // it has returned
  const auto number = [&](uint32_t offset) {
    const std::string_view bytes = snapshot.bytes(function.address + offset, sizeof(uint32_t));
    return bytes.empty() ? 0 : field<uint32_t>(bytes, 0);
  };
  const auto count = field<uint32_t>(frame, layout.frame_argument_count);
  const uint32_t declared = number(layout.function_parameter_count);
  const auto sensitive = sensitive_parameters(snapshot, layout, function.address);

  std::vector<std::string> arguments;
  for (uint32_t i = 0; i < std::min(count, kMostArguments); ++i) {
    // Arguments beyond the declared ones lie behind the variables and the temporaries.
    const uint64_t slot = function.is_internal() || i < declared
                              ? i
                              : uint64_t{number(layout.function_variable_count)} +
                                    number(layout.function_temporary_count) + i - declared;
    // A variadic parameter, which comes after the declared ones, stands for all the rest.
    const bool hidden = !sensitive || std::ranges::count(*sensitive, std::min(i, declared)) > 0;
    arguments.push_back(hidden
                            ? "(sensitive)"
                            : render(snapshot, layout, call.frame + layout.frame_size + slot * kValueSize));
  }
  if (count > kMostArguments) arguments.emplace_back("…");
  return arguments;
}

}  // namespace hotprobe::php
