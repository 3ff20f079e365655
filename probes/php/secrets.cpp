#include "secrets.h"

#include "values.h"
#include "wire/php_secrets.h"

namespace hotprobe::extension::secrets {
namespace {

constexpr uint32_t kMaxParameters = 32;
constexpr uint32_t kMaxEntries = 128;  // of one value, so that a large array costs no more
constexpr int kMaxLevels = 4;
// Less than a call needs: the last calls that fit must not lose their secrets. An enter may follow, with the
// name of its file.
constexpr uint64_t kRoomToReport = kRoomToEnd + 4 * wire::kMaxRecordBytes;

using wire::Secrecy;

// Bit N stands for argument N.
struct Parameters {
  const void* names;
  const void* attributes;
  const void* function_name;
  const void* scope;
  uint32_t generation;
  uint32_t suspect;
  uint32_t certain;
  uint32_t likely;
  bool sets_secret;
};

struct Key {
  zend_ulong hash;
  bool is_suspect;
};

constexpr size_t kCacheSlots = 1024;
HOTPROBE_PER_THREAD Parameters known_parameters[kCacheSlots];
HOTPROBE_PER_THREAD Key known_keys[kCacheSlots];
HOTPROBE_PER_THREAD zend_ulong reported[kCacheSlots];  // hashes of name, value and generation
HOTPROBE_PER_THREAD uint32_t generation = 1;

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

std::string_view short_name(const zend_function* function) {
  return wire::without_namespace(view(function->common.function_name));
}

[[gnu::noinline]] Parameters examine(const zend_function* function) {
  const auto& common = function->common;
  Parameters parameters{common.arg_info,
                        attributes_of(function),
                        common.function_name,
                        common.scope,
                        generation,
                        0,
                        0,
                        0,
                        false};
  for (uint32_t index = 0; index < kMaxParameters && index <= common.num_args; ++index) {
    const uint32_t bits = index < common.num_args ? 1U << index : ~0U << index;
    const std::string_view name = parameter_name(function, index);
    const Secrecy key = wire::secrecy_of_key(name_of(common.scope), view(common.function_name), name);
    if (key == Secrecy::certain || is_sensitive(function, index)) parameters.certain |= bits;
    if (key == Secrecy::likely) parameters.likely |= bits;
    if (wire::may_name_a_secret(name)) parameters.suspect |= bits;
  }
  parameters.suspect |= parameters.certain | parameters.likely;
  parameters.sets_secret =
      wire::is_setter(short_name(function)) && wire::may_name_a_secret(short_name(function));
  return parameters;
}

const zval* dereferenced(const zval* value) {
  return Z_TYPE_P(value) == IS_REFERENCE ? Z_REFVAL_P(value) : value;
}

bool is_text_or_integer(const zval* value) {
  return Z_TYPE_P(value) == IS_STRING || Z_TYPE_P(value) == IS_LONG;
}

void report(std::string_view name, const zval* value, Secrecy secrecy) {
  if (!is_text_or_integer(value)) return;
  char bytes[sizeof(uint16_t) + wire::kMaxNameBytes + kMaxEncodedValue];
  const size_t size = put_value(put_text(bytes, name), value) - bytes;
  const auto detail = static_cast<uint8_t>(secrecy);
  const zend_ulong hash =
      zend_hash_func(bytes, size) ^ (zend_ulong{generation} << 32) ^ (zend_ulong{detail} << 30);
  if (reported[hash % kCacheSlots] == hash) return;
  if (!channel.has_room(kRoomToReport)) {
    if (!any_lost) wire::store(channel.header()->lost_secrets, channel.header()->lost_secrets + 1);
    any_lost = true;
    return;
  }
  reported[hash % kCacheSlots] = hash;
  char* start = channel.cursor() + sizeof(wire::Record);
  memcpy(start, bytes, size);
  channel.commit(wire::Type::named_value, detail, start + size);
}

bool is_suspect(const Bucket& entry) {
  Key& known = known_keys[entry.h % kCacheSlots];
  if (known.hash != entry.h) known = {entry.h, wire::may_name_a_secret(view(entry.key))};
  return known.is_suspect;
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
      report(view(entry.key), value, Secrecy::unknown);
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
  const auto& common = function->common;
  // Built-ins with one signature share their parameters, and so do the users of a trait.
  const uintptr_t slot = reinterpret_cast<uintptr_t>(common.arg_info) / 32 +
                         reinterpret_cast<uintptr_t>(common.function_name) / 8 +
                         reinterpret_cast<uintptr_t>(common.scope) / 64;
  Parameters& known = known_parameters[slot % kCacheSlots];
  if (UNEXPECTED(known.names != common.arg_info || known.attributes != attributes_of(function) ||
                 known.function_name != common.function_name || known.scope != common.scope ||
                 known.generation != generation)) {
    known = examine(function);
  }
  if (known.sets_secret) report(short_name(function), dereferenced(argument_of(frame, 0)), Secrecy::unknown);
  for (uint32_t left = known.suspect; left != 0; left &= left - 1) {
    const uint32_t index = __builtin_ctz(left);
    if (index >= passed) break;
    Secrecy secrecy = (known.likely >> index & 1) != 0 ? Secrecy::likely : Secrecy::unknown;
    if ((known.certain >> index & 1) != 0) secrecy = Secrecy::certain;
    report(parameter_name(function, index), dereferenced(argument_of(frame, index)), secrecy);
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
  uint32_t entries_left = kMaxEntries;
  report_entries_of(Z_ARRVAL_P(value), kMaxLevels, entries_left);
}

}  // namespace hotprobe::extension::secrets
