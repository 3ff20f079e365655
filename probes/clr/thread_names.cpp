#include "clr/thread_names.h"

#include <algorithm>
#include <string_view>

#include "clr/os.h"
#include "clr/output.h"
#include "clr/own_memory.h"
#include "clr/pauses.h"
#include "clr/thread_table.h"
#include "clr/unload_guard.h"

namespace hotprobe::probe::thread_names {
namespace {

using own_memory::value_at;

constexpr uint32_t kMaxNameUnits = 256;
constexpr uint64_t kThreadObjectBytes = 1024;
constexpr size_t kThreadsToSearch = 32;

struct Layout {
  ClassId thread_class;
  uint32_t name_offset;  // 0 if any of this could not be found
  uint32_t native_thread_offset;
  uint32_t length_offset;
  uint32_t text_offset;
  uint32_t handle_offset;  // in the runtime's own Thread object
};
constinit Layout layout{};
constinit size_t next_index = 0;
constinit size_t existing_count = 0;

// The managed object of a thread, if this field of the native one is a handle to it.
uint64_t object_behind(ThreadId id, uint64_t offset) {
  const uint64_t object = value_at(value_at(id + offset));
  const bool is_its_own =
      value_at(object) == layout.thread_class && value_at(object + layout.native_thread_offset) == id;
  return is_its_own ? object : 0;
}

uint32_t find_handle_offset() {
  for (size_t index = 0; index < existing_count && index < kThreadsToSearch; ++index) {
    const ThreadId id = thread_table::entries()[index].managed_id;
    for (uint64_t offset = 8; id != 0 && offset < kThreadObjectBytes; offset += 8) {
      if (object_behind(id, offset) != 0) return offset;
    }
  }
  return 0;
}

// False if a collection came in between.
bool report(const thread_table::Entry& entry) {
  const uint64_t edges_before = pauses::edges();
  const uint32_t thread = entry.thread;
  const ThreadId id = entry.managed_id;
  const uint64_t object = id != 0 ? object_behind(id, layout.handle_offset) : 0;
  const uint64_t name = object != 0 ? value_at(object + layout.name_offset) : 0;
  std::array<char16_t, kMaxNameUnits> text{};
  const uint32_t length =
      name != 0 ? std::min(value_at<uint32_t>(name + layout.length_offset), kMaxNameUnits) : 0;
  const size_t bytes = own_memory::read(name + layout.text_offset, text.data(), length * sizeof(char16_t));
  if (!pauses::none_since(edges_before)) return false;
  if (bytes > 0 && entry.thread == thread) report_change(id, thread, text.data(), bytes / sizeof(char16_t));
  return true;
}

// It is the first module that a runtime loads, and is never unloaded.
ModuleId find_core_library(Runtime& runtime) {
  const unload_guard::Lookup guard;
  ComPointer<IdEnumerator> modules;
  ModuleId module = 0;
  if (!guard || runtime.modules(modules.out()) != kOk || !modules->next(module)) return 0;
  uint64_t assembly = 0;
  uint64_t domain = 0;
  uint32_t flags = 0;
  std::array<char16_t, 64> name{};
  const bool found = runtime.module_info(module, nullptr, 0, &assembly, &flags) >= kOk &&
                     runtime.assembly_info(assembly, name.data(), name.size(), &domain) == kOk;
  return found && std::u16string_view(name.data()) == u"System.Private.CoreLib" ? module : 0;
}

}  // namespace

void prepare(Runtime& runtime) {
  layout = {};
  next_index = 0;
  existing_count = thread_table::entries().size();
  const ModuleId core = find_core_library(runtime);
  ComPointer<Metadata> metadata;
  Token type = 0;
  Token name_field = 0;
  Token native_thread_field = 0;
  std::array<FieldOffset, 64> fields{};
  uint32_t field_count = 0;
  if (core == 0 || runtime.metadata(core, metadata.out()) != kOk ||
      metadata->find_type(u"System.Threading.Thread", &type) != kOk ||
      metadata->find_field(type, u"_DONT_USE_InternalThread", &native_thread_field) != kOk ||
      metadata->find_field(type, u"_name", &name_field) != kOk ||
      runtime.class_from_token(core, type, &layout.thread_class) != kOk ||
      runtime.class_layout(layout.thread_class, fields.data(), fields.size(), &field_count) != kOk ||
      runtime.string_layout(&layout.length_offset, &layout.text_offset) != kOk) {
    return;
  }
  for (const FieldOffset& field : fields) {
    if (field.field == name_field) layout.name_offset = field.offset;
    if (field.field == native_thread_field) layout.native_thread_offset = field.offset;
  }
}

void report_existing() {
  if (layout.name_offset == 0 || next_index == existing_count) return;
  const uint64_t edges_before = pauses::edges();
  if (layout.handle_offset == 0) layout.handle_offset = find_handle_offset();
  if (layout.handle_offset == 0) {
    if (pauses::none_since(edges_before)) next_index = existing_count;
    return;
  }
  while (next_index < existing_count && !output::is_half_full() &&
         report(thread_table::entries()[next_index]))
    ++next_index;
}

void report_change(ThreadId managed_id, uint32_t thread, const char16_t* name, uint32_t length) {
  const uint32_t units = name == nullptr ? 0 : length < kMaxNameUnits ? length : kMaxNameUnits;
  output::write(wire::ThreadName{{now_ns(), managed_id, thread, true}}, name, units * sizeof(char16_t));
}

}  // namespace hotprobe::probe::thread_names
