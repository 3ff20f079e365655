// Copies the outline of a value into a record. Nothing here converts, allocates, or calls an object's
// handlers, so no user code can run.
#pragma once

#include "channel.h"

namespace hotprobe::extension {

inline char* put_string(char* out, std::string_view text) {
  out = put(out, static_cast<uint32_t>(text.size() < UINT32_MAX ? text.size() : UINT32_MAX));
  text = wire::first(text, wire::kMaxValueBytes);
  // g++ would inline a copy of bounded size as `rep movs`, which takes longer to start than libc to finish.
  size_t size = text.size();
  asm("" : "+r"(size));
  memcpy(out, text.data(), size);
  return out + size;
}

inline char* put_object(char* out, zend_object* object) {
#if PHP_VERSION_ID >= 80100
  if ((object->ce->ce_flags & ZEND_ACC_ENUM) != 0 && Z_TYPE_P(OBJ_PROP_NUM(object, 0)) == IS_STRING) {
    out = put_string(put(out, wire::Tag::enum_case), name_of(object->ce));
    return put_string(out, view(Z_STR_P(OBJ_PROP_NUM(object, 0))));
  }
#endif
  return put(put_string(put(out, wire::Tag::object), name_of(object->ce)), uint32_t{object->handle});
}

constexpr size_t kMaxEncodedValue = 1 + 2 * (4 + wire::kMaxValueBytes);

// What must stay free for the exits of all open calls, the end of the request, and the next start.
constexpr uint64_t kRoomToEnd =
    wire::kMaxDepth * (sizeof(wire::Exit) + kMaxEncodedValue + 8) + 2 * wire::kMaxRecordBytes;

inline char* put_value(char* out, const zval* value) {
  using wire::Tag;
  if (Z_TYPE_P(value) == IS_REFERENCE) value = Z_REFVAL_P(value);
  switch (Z_TYPE_P(value)) {
    case IS_NULL:
      return put(out, Tag::null);
    case IS_FALSE:
      return put(out, Tag::no);
    case IS_TRUE:
      return put(out, Tag::yes);
    case IS_LONG:
      return put(put(out, Tag::integer), int64_t{Z_LVAL_P(value)});
    case IS_DOUBLE:
      return put(put(out, Tag::real), Z_DVAL_P(value));
    case IS_STRING:
      return put_string(put(out, Tag::string), view(Z_STR_P(value)));
    case IS_ARRAY:
      return put(put(out, Tag::array), uint32_t{zend_hash_num_elements(Z_ARRVAL_P(value))});
    case IS_OBJECT:
      return put_object(out, Z_OBJ_P(value));
    case IS_RESOURCE:
      return put(put(out, Tag::resource), static_cast<uint32_t>(Z_RES_HANDLE_P(value)));
    default:
      return put(out, Tag::omitted);
  }
}

inline const zval* argument_of(zend_execute_data* frame, uint32_t index) {
  const zend_function* function = frame->func;
  if (EXPECTED(index < function->common.num_args) || !is_user_code(function))
    return ZEND_CALL_ARG(frame, index + 1);
  // Those that a user function does not declare have been moved behind its variables.
  const zend_op_array& code = function->op_array;
  return ZEND_CALL_VAR_NUM(frame, code.last_var + code.T + index - code.num_args);
}

inline uint32_t shown_arguments(const zend_execute_data* frame) {
  const uint32_t passed = ZEND_CALL_NUM_ARGS(frame);
  return passed < wire::kMaxArguments ? passed : wire::kMaxArguments;
}

// Bit N of `hidden` stands for argument N.
inline char* put_arguments(char* out, zend_execute_data* frame, uint32_t hidden) {
  const uint32_t passed = ZEND_CALL_NUM_ARGS(frame);
  const uint32_t shown = shown_arguments(frame);
  for (uint32_t index = 0; index < shown; ++index) {
    out = UNEXPECTED((hidden >> index & 1) != 0) ? put(out, wire::Tag::hidden)
                                                 : put_value(out, argument_of(frame, index));
  }
  uint32_t more = passed - shown;
#if PHP_VERSION_ID >= 80000
  if (UNEXPECTED((ZEND_CALL_INFO(frame) & ZEND_CALL_HAS_EXTRA_NAMED_PARAMS) != 0))
    more += zend_hash_num_elements(frame->extra_named_params);
#endif
  return more == 0 ? out : put(put(out, wire::Tag::more), more);
}
static_assert(sizeof(wire::Enter) + wire::kMaxArguments * kMaxEncodedValue + 16 <= wire::kMaxRecordBytes);

inline char* put_exception(char* out, zend_object* exception, bool with_message) {
  out = put_string(put(out, wire::Tag::label), name_of(exception->ce));
  // The first property of both Exception and Error.
  if (with_message && exception->ce->default_properties_count > 0 &&
      Z_TYPE_P(OBJ_PROP_NUM(exception, 0)) == IS_STRING) {
    out = put_value(out, OBJ_PROP_NUM(exception, 0));
  }
  return out;
}

}  // namespace hotprobe::extension
