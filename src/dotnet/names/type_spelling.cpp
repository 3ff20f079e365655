#include "dotnet/names/type_spelling.h"

#include <algorithm>

namespace hotprobe::dotnet::names {

std::string display_type_name(std::string_view runtime_name) {
  std::string name;
  name.reserve(runtime_name.size());
  const auto next_not_of = [&](const char* characters, size_t from) {
    return std::min(runtime_name.find_first_not_of(characters, from), runtime_name.size());
  };
  for (size_t at = 0; at < runtime_name.size();) {
    const char c = runtime_name[at];
    size_t next = at + 1;
    if (c == '`' && next_not_of("0123456789", next) > next) {
      next = next_not_of("0123456789", next);
    } else if (c == '[') {
      const size_t end = next_not_of(",*", next);
      const bool is_array = end < runtime_name.size() && runtime_name[end] == ']';
      if (is_array) next = end + 1;
      name += is_array ? runtime_name.substr(at, next - at) : "<";
    } else {
      name += c == ']' ? '>' : c;
    }
    at = next;
  }
  return name;
}

}  // namespace hotprobe::dotnet::names
