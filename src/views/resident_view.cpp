#include "views/resident_view.h"

#include "base/text.h"

namespace hotprobe::views {

using namespace profile;

namespace {

struct PartName {
  const char* words;
  const char* key;
};
constexpr std::array<PartName, kMemoryParts> kPartNames{{{"GC heap", "gc_heap_bytes"},
                                                         {"native heap", "native_heap_bytes"},
                                                         {"code", "code_bytes"},
                                                         {"stacks", "stack_bytes"},
                                                         {"files", "file_bytes"}}};

// The GC heap has no pages where it cannot be told from the native one.
bool is_known(const ResidentMemory& memory, size_t part) {
  return memory.parts.size() == kMemoryParts && (part > kNativeHeap || memory.parts[kGcHeap] > 0);
}

}  // namespace

void add_resident_lines(Page& page, const ResidentMemory& memory) {
  const std::string limit = memory.limit_bytes ? fmt::format("; its container uses {} of {}",
                                                             format_bytes(memory.container_bytes.value_or(0)),
                                                             format_bytes(*memory.limit_bytes))
                                               : ", with no limit";
  page.line({{"Memory: ", Style::strong}, format_bytes(memory.bytes) + " resident" + limit});
  if (memory.parts.size() != kMemoryParts) return;
  std::string parts =
      is_known(memory, kGcHeap) ? "" : "GC and native heap " + format_bytes(memory.parts[kNativeHeap]);
  for (size_t part = 0; part < kMemoryParts; ++part) {
    if (is_known(memory, part))
      parts += fmt::format("{}{} {}", parts.empty() ? "" : ", ", kPartNames[part].words,
                           format_bytes(memory.parts[part]));
  }
  page.line({parts}, 2);
}

Json resident_json(const ResidentMemory& memory) {
  Json json{{"resident_bytes", memory.bytes}};
  for (size_t part = 0; part < kMemoryParts; ++part)
    json[kPartNames[part].key] = is_known(memory, part) ? Json(memory.parts[part]) : Json();
  json["container_bytes"] = memory.container_bytes ? Json(*memory.container_bytes) : Json();
  json["limit_bytes"] = memory.limit_bytes ? Json(*memory.limit_bytes) : Json();
  return json;
}

}  // namespace hotprobe::views
