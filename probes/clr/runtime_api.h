// The parts of CoreCLR's profiling and metadata interfaces that the probe calls, by their slot in the vtable.
#pragma once

#include <array>
#include <cstdint>

#include "wire/clr_protocol.h"

namespace hotprobe::probe {

using HResult = int32_t;
constexpr HResult kOk = 0;
constexpr HResult kFailed = static_cast<HResult>(0x80004005);
constexpr HResult kNoInterface = static_cast<HResult>(0x80004002);

struct Guid {
  uint32_t first;
  uint16_t second;
  uint16_t third;
  std::array<uint8_t, 8> rest;
  bool operator==(const Guid&) const = default;
};

using ThreadId = uint64_t;
using FunctionId = uint64_t;
using ModuleId = uint64_t;
using ClassId = uint64_t;
using Token = uint32_t;

class ComObject {
 public:
  HResult query_interface(const Guid& id, void* object) { return call<0>(&id, object); }
  void release() { call<2>(); }

 protected:
  template <int Slot, typename... Arguments>
  HResult call(Arguments... arguments) {
    return reinterpret_cast<HResult (*)(ComObject*, Arguments...)>(vtable_[Slot])(this, arguments...);
  }

 private:
  void* const* vtable_;
};

template <typename T>
class ComPointer {
 public:
  ComPointer() = default;
  ComPointer(const ComPointer&) = delete;
  ComPointer& operator=(const ComPointer&) = delete;
  ~ComPointer() {
    if (object_ != nullptr) object_->release();
  }
  T** out() { return &object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

// ICorProfilerThreadEnum and ICorProfilerModuleEnum
class IdEnumerator : public ComObject {
 public:
  bool next(uint64_t& id) {
    uint32_t fetched = 0;
    return call<7>(uint32_t{1}, &id, &fetched) == kOk && fetched == 1;
  }
};

// IMetaDataImport2. A name that does not fit is cut.
class Metadata : public ComObject {
 public:
  static constexpr Guid kId{0xFCE5EFA0, 0x8BBA, 0x4F8E, {0xA0, 0x36, 0x8F, 0x20, 0x22, 0xB0, 0x84, 0x66}};

  void close_enum(void* enumerator) { call<3>(enumerator); }
  HResult find_type(const char16_t* name, Token* type) { return call<9>(name, Token{0}, type); }
  HResult type_name(Token type, char16_t* name, uint32_t capacity) {
    uint32_t length = 0;
    uint32_t flags = 0;
    Token base = 0;
    return call<12>(type, name, capacity, &length, &flags, &base);
  }
  HResult find_field(Token type, const char16_t* name, Token* field) {
    return call<28>(type, name, nullptr, uint32_t{0}, field);
  }
  HResult method_name(Token method, Token* type, char16_t* name, uint32_t capacity) {
    uint32_t length = 0;
    return call<30>(method, type, name, capacity, &length, nullptr, nullptr, nullptr, nullptr, nullptr);
  }
  HResult enclosing_type(Token type, Token* enclosing) { return call<62>(type, enclosing); }
  HResult generic_parameters(void** enumerator, Token owner, Token* parameters, uint32_t capacity,
                             uint32_t* count) {
    return call<65>(enumerator, owner, parameters, capacity, count);
  }
  HResult generic_parameter_name(Token parameter, char16_t* name, uint32_t capacity) {
    uint32_t length = 0;
    return call<66>(parameter, nullptr, nullptr, nullptr, nullptr, name, capacity, &length);
  }
};

struct CodeRange {
  uint64_t start = 0;
  uint64_t size = 0;
};

struct FieldOffset {
  Token field;
  uint32_t offset;
};

// ICorProfilerInfo10
class Runtime : public ComObject {
 public:
  static constexpr Guid kId{0x2F1B5152, 0xC869, 0x40C9, {0xAA, 0x5F, 0x3A, 0xBE, 0x02, 0x6B, 0xD7, 0x20}};

  static constexpr uint32_t kMonitorModuleLoads = 0x4;
  static constexpr uint32_t kMonitorExceptions = 0x40;
  static constexpr uint32_t kMonitorThreads = 0x200;
  static constexpr uint32_t kMonitorSuspends = 0x10000;
  static constexpr uint32_t kHighMonitorDynamicUnloads = 0x4;
  static constexpr uint32_t kCollectibleModule = 0x8;

  HResult class_from_token(ModuleId module, Token type, ClassId* id) { return call<4>(module, type, id); }
  HResult os_thread(ThreadId thread, uint32_t* os_id) { return call<12>(thread, os_id); }
  HResult function_info(FunctionId function, ModuleId* module, Token* token) {
    ClassId unused = 0;
    return call<15>(function, &unused, module, token);
  }
  HResult metadata(ModuleId module, Metadata** import) {
    constexpr uint32_t kReadOnly = 0;
    return call<21>(module, kReadOnly, &Metadata::kId, import);
  }
  HResult assembly_info(uint64_t assembly, char16_t* name, uint32_t capacity, uint64_t* domain) {
    uint32_t length = 0;
    return call<26>(assembly, capacity, &length, name, domain, nullptr);
  }
  HResult class_layout(ClassId id, FieldOffset* fields, uint32_t capacity, uint32_t* count) {
    uint32_t size = 0;
    return call<40>(id, fields, capacity, count, &size);
  }
  HResult first_code_range(FunctionId function, CodeRange* range) {
    uint32_t count = 0;
    return call<42>(function, uint32_t{1}, &count, range);
  }
  HResult request_detach(uint32_t expected_ms) { return call<58>(expected_ms); }
  HResult string_layout(uint32_t* length_offset, uint32_t* text_offset) {
    return call<60>(length_offset, text_offset);
  }
  HResult modules(IdEnumerator** enumerator) { return call<66>(enumerator); }
  HResult module_info(ModuleId module, char16_t* path, uint32_t capacity, uint64_t* assembly,
                      uint32_t* flags) {
    uint32_t length = 0;
    return call<70>(module, nullptr, capacity, &length, path, assembly, flags);
  }
  HResult threads(IdEnumerator** enumerator) { return call<71>(enumerator); }
  HResult initialize_current_thread() { return call<72>(); }
  HResult set_event_mask(uint32_t low, uint32_t high) { return call<82>(low, high); }
  HResult is_dynamic(FunctionId function, int32_t* dynamic) { return call<87>(function, dynamic); }
  HResult function_at(uint64_t ip, FunctionId* function, uint64_t* rejit) {
    return call<88>(ip, function, rejit);
  }
  HResult dynamic_name(FunctionId function, char16_t* name, uint32_t capacity, uint32_t* needed) {
    return call<89>(function, nullptr, nullptr, nullptr, capacity, needed, name);
  }
  HResult code_starts(FunctionId function, uint64_t rejit, uint64_t* starts, uint32_t capacity,
                      uint32_t* count) {
    return call<90>(function, rejit, capacity, count, starts);
  }
  HResult il_map(uint64_t start, wire::IlRange* ranges, uint32_t capacity, uint32_t* count) {
    return call<91>(start, capacity, count, ranges);
  }
  HResult code_range_from(uint64_t start, CodeRange* range) {
    uint32_t count = 0;
    return call<92>(start, uint32_t{1}, &count, range);
  }
};

}  // namespace hotprobe::probe
