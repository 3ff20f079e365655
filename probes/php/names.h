// What is known about the functions and files seen so far. A name crosses the ring once; after that, a call
// refers to its slot.
#pragma once

#include "channel.h"
#include "wire/php_queries.h"

namespace hotprobe::extension {

struct KnownFunction {
  // Closures and the methods of traits share their code, and differ in the rest.
  const void* code;
  const zend_string* name;
  const zend_class_entry* scope;
  uint32_t generation;
  uint16_t hidden_arguments;
  bool selected;
  bool announced;
  wire::Asker asker;
};

class Names {
 public:
  // For whenever an address may have come to mean something else.
  void forget() { ++generation_; }

  KnownFunction& find(const zend_function* function, std::string_view filter) {
    const void* code = is_user_code(function) ? static_cast<const void*>(function->op_array.opcodes)
                                              : reinterpret_cast<void*>(function->internal_function.handler);
    const zend_string* name = function->common.function_name;
    const zend_class_entry* scope = function->common.scope;
    KnownFunction& known = functions_[mix(bits(code) + bits(name) * 3 + bits(scope)) % wire::kFunctionSlots];
    if (UNEXPECTED(known.code != code || known.name != name || known.scope != scope ||
                   known.generation != generation_)) {
      known = {code, name, scope, generation_, 0, is_selected(function, filter), false, {}};
    }
    return known;
  }

  // These two may each write a record; the caller has made sure of the room.
  uint16_t slot_of(KnownFunction& known, const zend_function* function) {
    if (UNEXPECTED(!known.announced)) announce(known, function);
    return &known - functions_;
  }

  uint16_t slot_of(const zend_string* file) {
    const uint16_t slot = mix(bits(file)) % wire::kFileSlots;
    if (UNEXPECTED(files_[slot].name != file || files_[slot].generation != generation_)) announce(slot, file);
    return slot;
  }

 private:
  struct KnownFile {
    const zend_string* name;
    uint32_t generation;
  };

  static uint64_t bits(const void* address) { return reinterpret_cast<uintptr_t>(address); }
  static uint32_t mix(uint64_t key) { return key * 0x9E3779B97F4A7C15 >> 44; }
  static bool is_selected(const zend_function* function, std::string_view filter);
  void announce(KnownFunction& known, const zend_function* function);
  void announce(uint16_t slot, const zend_string* file);

  KnownFunction functions_[wire::kFunctionSlots];
  KnownFile files_[wire::kFileSlots];
  uint32_t generation_;
};

inline HOTPROBE_PER_THREAD Names names;

}  // namespace hotprobe::extension
