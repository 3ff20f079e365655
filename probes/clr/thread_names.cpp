#include "clr/thread_names.h"

#include <string_view>

#include "clr/os.h"
#include "clr/output.h"
#include "clr/unload_guard.h"

namespace hotprobe::probe::thread_names {
namespace {

constexpr uint32_t kMaxNameUnits = 256;

struct Layout {
  ClassId thread_class;
  uint64_t domain;
  Token current_thread_field;
  uint32_t name_offset;  // 0 if any of this could not be found
  uint32_t length_offset;
  uint32_t text_offset;
};
constinit Layout layout{};

template <typename T>
T read_or_zero(uint64_t address) {
  return is_readable(address, sizeof(T)) ? *reinterpret_cast<const T*>(address) : T{};
}

// It is the first module that a runtime loads, and is never unloaded.
ModuleId find_core_library(Runtime& runtime) {
  const unload_guard::Lookup guard;
  ComPointer<IdEnumerator> modules;
  ModuleId module = 0;
  if (!guard || runtime.modules(modules.out()) != kOk || !modules->next(module)) return 0;
  uint64_t assembly = 0;
  uint32_t flags = 0;
  std::array<char16_t, 64> name{};
  const bool found = runtime.module_info(module, nullptr, 0, &assembly, &flags) >= kOk &&
                     runtime.assembly_info(assembly, name.data(), name.size(), &layout.domain) == kOk;
  return found && std::u16string_view(name.data()) == u"System.Private.CoreLib" ? module : 0;
}

}  // namespace

void prepare(Runtime& runtime) {
  layout = {};
  const ModuleId core = find_core_library(runtime);
  ComPointer<Metadata> metadata;
  Token type = 0;
  Token name_field = 0;
  std::array<FieldOffset, 64> fields{};
  uint32_t field_count = 0;
  if (core == 0 || runtime.metadata(core, metadata.out()) != kOk ||
      metadata->find_type(u"System.Threading.Thread", &type) != kOk ||
      metadata->find_field(type, u"t_currentThread", &layout.current_thread_field) != kOk ||
      metadata->find_field(type, u"_name", &name_field) != kOk ||
      runtime.class_from_token(core, type, &layout.thread_class) != kOk ||
      runtime.class_layout(layout.thread_class, fields.data(), fields.size(), &field_count) != kOk ||
      runtime.string_layout(&layout.length_offset, &layout.text_offset) != kOk) {
    return;
  }
  for (const FieldOffset& field : fields) {
    if (field.field == name_field) layout.name_offset = field.offset;
  }
}

bool report(Runtime& runtime, ThreadId managed_id, uint32_t thread) {
  if (layout.name_offset == 0) return true;
  uint64_t field = 0;
  if (runtime.thread_static_address(layout.thread_class, layout.current_thread_field, layout.domain,
                                    managed_id, &field) != kOk) {
    return false;
  }
  const auto object = read_or_zero<uint64_t>(field);
  if (object == 0) return false;
  const auto name = read_or_zero<uint64_t>(object + layout.name_offset);
  uint32_t length = name != 0 ? read_or_zero<uint32_t>(name + layout.length_offset) : 0;
  if (length > kMaxNameUnits) length = kMaxNameUnits;
  if (length > 0 && is_readable(name + layout.text_offset, length * sizeof(char16_t))) {
    report_change(managed_id, thread, reinterpret_cast<const char16_t*>(name + layout.text_offset), length);
  }
  return true;
}

void report_change(ThreadId managed_id, uint32_t thread, const char16_t* name, uint32_t length) {
  const uint32_t units = name == nullptr ? 0 : length < kMaxNameUnits ? length : kMaxNameUnits;
  output::write(wire::ThreadName{{now_ns(), managed_id, thread, true}}, name, units * sizeof(char16_t));
}

}  // namespace hotprobe::probe::thread_names
