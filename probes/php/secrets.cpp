#include "secrets.h"

#include "values.h"
#include "wire/php_secrets.h"

namespace hotprobe::extension::secrets {
namespace {

constexpr uint32_t kMostParameters = 32;
constexpr uint32_t kMostEntries = 128;  // of one value, so that a large array costs no more
constexpr int kMostLevels = 4;
// The last eighth of the ring is for calls.
constexpr uint64_t kRoomToReport = wire::kRingBytes / 8;

// Bit N stands for argument N.
struct Parameters {
  const void* names;
  const void* attributes;
  uint32_t generation;
  uint32_t suspect;
  uint32_t sensitive;
};

constexpr size_t kCacheSlots = 1024;
Parameters known_parameters[kCacheSlots];
zend_ulong plain_keys[kCacheSlots];  // hashes
zend_ulong reported[kCacheSlots];    // hashes of name, value and generation
uint32_t generation = 1;

// A variadic parameter comes after the declared ones, and stands for all the rest.
std::string_view parameter_name(const zend_function* function, uint32_t index) {
  const auto& common = function->common;
  if (common.arg_info == nullptr) return "";
  if (index >= common.num_args) {
    if ((common.fn_flags & ZEND_ACC_VARIADIC) == 0) return "";
    index = common.num_args;
  }
  if (is_user_code(function) || (common.fn_flags & ZEND_ACC_USER_ARG_INFO) != 0)
    return view(common.arg_info[index].name);
  return view(function->internal_function.arg_info[index].name);
}

HashTable* attributes_of([[maybe_unused]] const zend_function* function) {
#if PHP_VERSION_ID >= 80000
  return function->common.attributes;
#else
  return nullptr;
#endif
}

bool is_sensitive([[maybe_unused]] const zend_function* function, [[maybe_unused]] uint32_t index) {
#if PHP_VERSION_ID >= 80000
  const uint32_t declared = function->common.num_args;
  return zend_get_parameter_attribute_str(attributes_of(function), ZEND_STRL("sensitiveparameter"),
                                          index < declared ? index : declared) != nullptr;
#else
  return false;
#endif
}

[[gnu::noinline]] Parameters examine(const zend_function* function) {
  Parameters parameters{function->common.arg_info, attributes_of(function), generation, 0, 0};
  for (uint32_t index = 0; index < kMostParameters && index <= function->common.num_args; ++index) {
    const uint32_t bits = index < function->common.num_args ? 1U << index : ~0U << index;
    if (is_sensitive(function, index)) parameters.sensitive |= bits;
    if (wire::may_name_a_secret(parameter_name(function, index))) parameters.suspect |= bits;
  }
  parameters.suspect |= parameters.sensitive;
  return parameters;
}

const zval* dereferenced(const zval* value) {
  return Z_TYPE_P(value) == IS_REFERENCE ? Z_REFVAL_P(value) : value;
}

bool is_text_or_integer(const zval* value) {
  return Z_TYPE_P(value) == IS_STRING || Z_TYPE_P(value) == IS_LONG;
}

void report(std::string_view name, const zval* value, bool sensitive) {
  if (!is_text_or_integer(value) || !channel.has_room(kRoomToReport)) return;
  char* start = channel.cursor() + sizeof(wire::Record);
  const char* end = put_value(put_text(start, name), value);
  const zend_ulong hash = zend_hash_func(start, end - start) ^ (zend_ulong{generation} << 32) ^ sensitive;
  if (reported[hash % kCacheSlots] == hash) return;
  reported[hash % kCacheSlots] = hash;
  channel.commit(wire::Type::named_value, sensitive ? 1 : 0, end);
}

bool is_suspect(const Bucket& entry) {
  zend_ulong& plain = plain_keys[entry.h % kCacheSlots];
  if (plain == entry.h) return false;
  if (wire::may_name_a_secret(view(entry.key))) return true;
  plain = entry.h;
  return false;
}

void report_entries_of(const zend_array* array, int levels, uint32_t& entries_left) {
  if ((HT_FLAGS(array) & HASH_FLAG_PACKED) != 0) return;  // a list has no names
  for (uint32_t index = 0; index < array->nNumUsed && entries_left > 0; ++index) {
    --entries_left;
    const Bucket& entry = array->arData[index];
    const zval* value = dereferenced(&entry.val);
    if (Z_TYPE_P(value) == IS_ARRAY && levels > 1) {
      report_entries_of(Z_ARRVAL_P(value), levels - 1, entries_left);
    } else if (is_text_or_integer(value) && entry.key != nullptr && is_suspect(entry)) {
      report(view(entry.key), value, false);
    }
  }
}

}  // namespace

void forget() {
  ++generation;
}

void announce_parameters(uint16_t slot, const zend_function* function) {
  char* out = put(channel.cursor(), wire::Definition{{}, slot});
  for (uint32_t index = 0; index < wire::kMaxArguments; ++index)
    out = put_text(out, wire::first(parameter_name(function, index), wire::kMaxValueBytes));
  channel.commit(wire::Type::parameters, 0, out);
}

void report_arguments(zend_execute_data* frame) {
  const zend_function* function = frame->func;
  const uint32_t passed = ZEND_CALL_NUM_ARGS(frame);
  if (passed == 0 || function->common.function_name == nullptr) return;
  const void* names = function->common.arg_info;
  Parameters& known = known_parameters[reinterpret_cast<uintptr_t>(names) / 32 % kCacheSlots];
  if (UNEXPECTED(known.names != names || known.attributes != attributes_of(function) ||
                 known.generation != generation)) {
    known = examine(function);
  }
  for (uint32_t left = known.suspect; left != 0; left &= left - 1) {
    const uint32_t index = __builtin_ctz(left);
    if (index >= passed) break;
    report(parameter_name(function, index), dereferenced(argument_of(frame, index)),
           (known.sensitive >> index & 1) != 0);
  }
}

void report_running_calls() {
  zend_execute_data* frame = EG(current_execute_data);
  for (uint32_t depth = 0; frame != nullptr && depth < wire::kMaxDepth; ++depth) {
    if (is_user_code(frame->func)) report_arguments(frame);
    frame = frame->prev_execute_data;
  }
}

void report_entries(const zval* value) {
  value = dereferenced(value);
  if (Z_TYPE_P(value) != IS_ARRAY) return;
  uint32_t entries_left = kMostEntries;
  report_entries_of(Z_ARRVAL_P(value), kMostLevels, entries_left);
}

}  // namespace hotprobe::extension::secrets
