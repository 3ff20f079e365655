// A start-up profiler that does nothing but occupy the runtime's one profiler slot, as a monitoring agent
// does. It answers to any CORECLR_PROFILER class id.

#include <cstdint>

namespace {

using Method = int (*)();

// The first field of each interface id. Version 2 of the callback is the oldest that the runtime accepts.
constexpr uint32_t kUnknown = 0;
constexpr uint32_t kClassFactory = 1;
constexpr uint32_t kCallback = 0x176FBED1;
constexpr uint32_t kCallback2 = 0x8A8CC829;
constexpr int kCallback2Methods = 80;
constexpr int kNoInterface = static_cast<int>(0x80004002);

struct Object {
  Method methods[kCallback2Methods];
  Method* table;  // a COM pointer points here

  template <class Function>
  void set(int slot, Function* function) {
    methods[slot] = reinterpret_cast<Method>(reinterpret_cast<uintptr_t>(function));
  }
};

Object factory;
Object profiler;

int succeed() {
  return 0;
}

int query_interface(void* self, const uint32_t* id, void** result) {
  const bool known = *id == kUnknown || *id == kClassFactory || *id == kCallback || *id == kCallback2;
  *result = known ? self : nullptr;
  return known ? 0 : kNoInterface;
}

void* make(Object& object) {
  for (Method& method : object.methods) method = succeed;
  object.set(0, query_interface);
  object.table = object.methods;
  return static_cast<void*>(&object.table);
}

int create_instance(void*, void*, const uint32_t* id, void** result) {
  return query_interface(make(profiler), id, result);
}

}  // namespace

extern "C" int DllGetClassObject(const void*, const void*, void** result) {
  *result = make(factory);
  factory.set(3, create_instance);
  return 0;
}
