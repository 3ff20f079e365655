// The library's entry point, and the profiler object that the runtime calls.
#include <string_view>

#include "clr/dynamic_name.h"
#include "clr/fault_shield.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/pauses.h"
#include "clr/session.h"
#include "clr/thread_names.h"
#include "clr/thread_table.h"
#include "clr/unload_guard.h"

namespace hotprobe::probe {
namespace {

// IUnknown and ICorProfilerCallback 1 to 11. Each extends the one before, so one vtable serves for all.
constexpr std::array<uint32_t, 12> kInterfaceIdPrefixes{0x00000000, 0x176FBED1, 0x8A8CC829, 0x4FD2ED52,
                                                        0x7B63B2E3, 0x8DFBA405, 0xFC13DF4B, 0xF76A2DBA,
                                                        0x5BED9B15, 0x27583EC3, 0xCEC5B60E, 0x42350846};
constexpr size_t kCallbackSlots = 98;

enum SuspendReason : uint32_t { kForGc = 1, kForUnload = 2, kForGcPreparation = 7 };

// Both callbacks that use these come under the runtime's thread store lock.
constinit uint32_t suspend_reason = 0;
constinit int64_t suspend_start_ns = 0;

struct Object {
  void* const* vtable;
};
constinit std::array<void*, kCallbackSlots> profiler_vtable{};
constinit std::array<void*, 5> factory_vtable{};
constinit Object profiler{profiler_vtable.data()};
constinit Object factory{factory_vtable.data()};

HResult do_nothing() {
  return kOk;
}
// The objects are static, so references need no counting.
uint32_t keep_alive() {
  return 1;
}

HResult query_profiler(Object* self, const Guid* id, void** object) {
  *object = nullptr;
  for (const uint32_t prefix : kInterfaceIdPrefixes) {
    if (id->first == prefix) *object = self;
  }
  return *object != nullptr ? kOk : kNoInterface;
}

HResult query_factory(Object* self, const Guid* /*id*/, void** object) {
  *object = self;
  return kOk;
}

HResult create_profiler(Object* /*self*/, void* /*outer*/, const Guid* id, void** object) {
  return query_profiler(&profiler, id, object);
}

// Beside a profiler that is already there, and without keeping out a later one. .NET Core 3.1 does not ask.
HResult load_as_notification_only(Object* /*self*/, int32_t* answer) {
  *answer = 1;
  return kOk;
}

HResult initialize_for_attach(Object* /*self*/, ComObject* runtime, const void* client_data, uint32_t size) {
  wire::AttachData data{};
  if (size != sizeof data) return kFailed;
  std::memcpy(&data, client_data, sizeof data);
  data.socket_path.back() = data.library_path.back() = '\0';
  suspend_reason = 0;
  pauses::set(false);
  return session::open(*runtime, data);
}

template <void (*Step)()>
HResult session_step() {
  Step();
  return kOk;
}

HResult thread_assigned(Object* /*self*/, ThreadId managed_id, uint32_t thread) {
  if (const output::Visit visit; visit) thread_table::add_managed(managed_id, thread);
  return kOk;
}

HResult thread_destroyed(Object* /*self*/, ThreadId managed_id) {
  if (const output::Visit visit; visit) thread_table::remove_managed(managed_id);
  return kOk;
}

HResult thread_name_changed(Object* /*self*/, ThreadId managed_id, uint32_t length, const char16_t* name) {
  if (const output::Visit visit; visit) {
    thread_names::report_change(managed_id, thread_table::thread_of(managed_id), name, length);
  }
  return kOk;
}

HResult suspend_started(Object* /*self*/, uint32_t reason) {
  pauses::set(true);
  suspend_reason = reason;
  suspend_start_ns = now_ns();
  return kOk;
}

HResult resume_started() {
  pauses::set(false);
  const output::Visit visit;
  if (visit && (suspend_reason == kForGc || suspend_reason == kForGcPreparation)) {
    output::write(wire::GcPause{suspend_start_ns, now_ns()});
  }
  if (suspend_reason == kForUnload) unload_guard::module_code_freed();
  suspend_reason = 0;
  return kOk;
}

HResult suspend_aborted() {
  pauses::set(false);
  return kOk;
}

HResult module_load_finished(Object* /*self*/, ModuleId module) {
  if (const output::Visit visit; visit) output::write(wire::ModuleLoaded{{now_ns(), module}});
  return kOk;
}

HResult module_unload_started(Object* /*self*/, ModuleId module) {
  if (const output::Visit visit; visit) {
    unload_guard::module_unload_started();
    output::write(wire::ModuleUnloaded{{now_ns(), module}});
  }
  return kOk;
}

HResult dynamic_method_unloaded(Object* /*self*/, FunctionId function) {
  const output::Visit visit;
  if (CodeRange code; visit && session::runtime().first_code_range(function, &code) == kOk) {
    unload_guard::dynamic_method_unloading(code);
    std::array<char16_t, 256> name{};
    read_dynamic_name(session::runtime(), function, name.data(), name.size());
    const size_t units = std::u16string_view(name.data()).size();
    output::write(wire::CodeUnloaded{now_ns(), code.start, code.size}, name.data(), units * sizeof(char16_t));
  }
  return kOk;
}

template <typename Function>
void* slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

void fill_vtables() {
  factory_vtable = {slot(query_factory), slot(keep_alive), slot(keep_alive), slot(create_profiler),
                    slot(do_nothing)};
  // The caller cleans up the arguments, so one function can stand for all that we do not use.
  profiler_vtable.fill(slot(do_nothing));
  profiler_vtable[0] = slot(query_profiler);
  profiler_vtable[1] = profiler_vtable[2] = slot(keep_alive);
  profiler_vtable[4] = slot(session_step<session::finish_at_exit>);  // Shutdown
  profiler_vtable[14] = slot(module_load_finished);
  profiler_vtable[15] = slot(module_unload_started);
  profiler_vtable[30] = slot(thread_destroyed);
  profiler_vtable[31] = slot(thread_assigned);
  profiler_vtable[42] = slot(suspend_started);
  profiler_vtable[44] = slot(suspend_aborted);
  profiler_vtable[45] = slot(resume_started);
  profiler_vtable[54] = slot(fault_shield::exception_thrown);
  profiler_vtable[72] = slot(thread_name_changed);
  profiler_vtable[80] = slot(initialize_for_attach);
  profiler_vtable[81] = slot(session_step<session::start_thread>);         // ProfilerAttachComplete
  profiler_vtable[82] = slot(session_step<session::finish_after_detach>);  // ProfilerDetachSucceeded
  profiler_vtable[94] = slot(dynamic_method_unloaded);
  profiler_vtable[97] = slot(load_as_notification_only);
}

}  // namespace
}  // namespace hotprobe::probe

extern "C" [[gnu::visibility("default")]] int32_t DllGetClassObject(const void* /*class_id*/,
                                                                    const void* /*id*/, void** object) {
  using namespace hotprobe::probe;
  if (factory_vtable[0] == nullptr) fill_vtables();
  *object = &factory;
  return kOk;
}
