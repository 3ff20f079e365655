#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::testing {

using TextFields = std::vector<std::pair<std::string, std::string>>;

// Gives the handler an event whose fields are all text, as those of meters are.
inline void send_text_event(dotnet::nettrace::Handler& handler, std::string_view provider,
                            std::string_view name, const TextFields& fields) {
  dotnet::nettrace::EventType type{.provider = std::string(provider), .name = std::string(name)};
  std::string payload;
  for (const auto& [field, text] : fields) {
    type.fields.push_back({.name = field, .type = dotnet::nettrace::FieldType::string});
    const std::u16string units = utf16_from_utf8(text);
    payload.append(reinterpret_cast<const char*>(units.c_str()), (units.size() + 1) * sizeof(char16_t));
  }
  handler.on_event({.type = &type, .payload = payload});
}

}  // namespace hotprobe::testing
