// When a caller ignores a result, the interpreter frees it before the function's variables, and the hook
// never sees it. Asking for it frees it after them instead, which is allowed only where no destructor could
// tell.
#pragma once

#include "zend.h"

namespace hotprobe::extension {

inline bool declares_scalar_result(const zend_op_array& code) {
  if ((code.fn_flags & ZEND_ACC_HAS_RETURN_TYPE) == 0) return false;
  const zend_type type = code.arg_info[-1].type;
#if PHP_VERSION_ID >= 80000
  constexpr uint32_t kScalars = MAY_BE_NULL | MAY_BE_BOOL | MAY_BE_LONG | MAY_BE_DOUBLE | MAY_BE_STRING;
  return ZEND_TYPE_IS_ONLY_MASK(type) && (ZEND_TYPE_PURE_MASK(type) & ~kScalars) == 0;
#else
  if (ZEND_TYPE_IS_CLASS(type)) return false;
  const auto kind = ZEND_TYPE_CODE(type);
  return kind == _IS_BOOL || kind == IS_LONG || kind == IS_DOUBLE || kind == IS_STRING;
#endif
}

// Its only variables are parameters that arrived as scalars and that it only reads.
inline bool holds_only_scalars(zend_execute_data* frame) {
  constexpr uint32_t kMaxOperations = 32;  // this is looked at for every call
  const zend_op_array& code = frame->func->op_array;
  if (code.last > kMaxOperations || code.num_args != ZEND_CALL_NUM_ARGS(frame) ||
      code.num_args != static_cast<uint32_t>(code.last_var)) {
    return false;
  }
  for (uint32_t index = 0; index < code.num_args; ++index) {
    const uint8_t type = Z_TYPE_P(ZEND_CALL_VAR_NUM(frame, index));
    if (type == IS_UNDEF || type > IS_STRING) return false;
  }
  for (const zend_op* operation = code.opcodes; operation < code.opcodes + code.last; ++operation) {
    switch (operation->opcode) {
      case ZEND_RETURN:
      case ZEND_QM_ASSIGN:
        if (operation->op1_type == IS_VAR) return false;  // a callee's result may be an object
        break;
      case ZEND_RECV:
      case ZEND_RECV_INIT:
      case ZEND_ADD:
      case ZEND_SUB:
      case ZEND_MUL:
      case ZEND_DIV:
      case ZEND_MOD:
      case ZEND_CONCAT:
      case ZEND_FAST_CONCAT:
      case ZEND_ROPE_INIT:
      case ZEND_ROPE_ADD:
      case ZEND_ROPE_END:
      case ZEND_IS_SMALLER:
      case ZEND_IS_SMALLER_OR_EQUAL:
      case ZEND_IS_EQUAL:
      case ZEND_IS_IDENTICAL:
      case ZEND_JMP:
      case ZEND_JMPZ:
      case ZEND_JMPNZ:
      case ZEND_INIT_FCALL:
      case ZEND_INIT_FCALL_BY_NAME:
      case ZEND_INIT_NS_FCALL_BY_NAME:
      case ZEND_SEND_VAL:
      case ZEND_SEND_VAL_EX:
      case ZEND_SEND_VAR:
      case ZEND_DO_FCALL:
      case ZEND_FREE:
        break;
      default:
        return false;
    }
  }
  return true;
}

inline bool can_keep_unused_result(zend_execute_data* frame) {
  const zend_op_array& code = frame->func->op_array;
  constexpr uint32_t kSpecial = ZEND_ACC_GENERATOR | ZEND_ACC_RETURN_REFERENCE;
  if (code.function_name == nullptr || (code.fn_flags & kSpecial) != 0) return false;
  if (declares_scalar_result(code)) return true;
  return (code.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_HAS_RETURN_TYPE)) == 0 && holds_only_scalars(frame);
}

}  // namespace hotprobe::extension
