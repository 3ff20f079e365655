#pragma once

#include "base/text.h"
#include "dotnet/requests/happenings.h"

namespace hotprobe::testing {

// An event as DiagnosticSource forwards it.
inline std::optional<dotnet::requests::Happening> read_diagnostic(
    std::string_view source, std::string_view name,
    const std::vector<std::pair<std::string, std::string>>& arguments) {
  using dotnet::nettrace::Field;
  using dotnet::nettrace::FieldType;
  const auto text = [](const char* field) { return Field{.name = field, .type = FieldType::string}; };

  const dotnet::nettrace::EventType type{.provider = "Microsoft-Diagnostics-DiagnosticSource",
                                         .name = "Event",
                                         .fields = {text("SourceName"),
                                                    text("EventName"),
                                                    {.name = "Arguments",
                                                     .type = FieldType::array,
                                                     .element_type = FieldType::structure,
                                                     .members = {text("Key"), text("Value")}}}};
  std::string payload;
  const auto add = [&](std::string_view value) {
    const std::u16string units = utf16_from_utf8(value);
    payload.append(reinterpret_cast<const char*>(units.c_str()), (units.size() + 1) * sizeof(char16_t));
  };
  add(source);
  add(name);
  payload += {static_cast<char>(arguments.size()), 0};
  for (const auto& [key, value] : arguments) {
    add(key);
    add(value);
  }
  return dotnet::requests::read_happening({.type = &type, .payload = payload}, 0);
}

}  // namespace hotprobe::testing
