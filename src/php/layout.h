// Where one version of PHP keeps things. scripts/php_layout.py generates the numbers from its headers.
#pragma once

#include <cstdint>
#include <span>

namespace hotprobe::php {

struct Layout {
  uint32_t major, minor, api;
  // zend_executor_globals, sapi_globals_struct and php_core_globals
  uint32_t executor_size, executor_stack_top, executor_stack_end, executor_stack, executor_frame,
      executor_active, executor_exit_status, executor_objects;
  uint32_t sapi_method, sapi_uri, sapi_script, sapi_request_time, sapi_status;
  uint32_t core_server, core_connection, core_error_type, core_error_message, core_error_file,
      core_error_line;
  // zend_compiler_globals. Its map holds what each process keeps for shared code; 0 before there was one.
  uint32_t compiler_bailed_out, compiler_map;
  uint32_t map_is_indirect;  // a pointer that is no offset into the map points at its value too
  // zend_execute_data
  uint32_t frame_size, frame_opline, frame_function, frame_this, frame_call_info, frame_argument_count,
      frame_caller;
  uint32_t call_top;
  // zend_op_array, whose start an internal function shares
  uint32_t function_flags, function_name, function_scope, function_parameter_count, function_variable_count,
      function_temporary_count, function_op_count, function_ops, function_file, function_first_line,
      function_variable_names, function_statics;
  uint32_t function_attributes;  // 0 before #[SensitiveParameter]
  uint32_t flag_closure, flag_static, flag_trampoline;
  // zend_op, and the opcodes that enter a function without leaving the interpreter's loop
  uint32_t op_size, op_line, op_code;
  uint32_t do_fcall, do_icall, do_ucall, do_fcall_by_name, include_or_eval, hooked_fetch,
      hooked_argument_fetch, default_arguments;
  uint32_t frameless_call;  // 0 before there were any
  uint32_t class_name, class_source;
  uint32_t class_file, class_first_line;  // 0 where the name of an anonymous class holds them
  uint32_t object_class;
  uint32_t generator_frame, generator_delegate, generator_placeholder;
  uint32_t generator_ops_ahead;  // of the `yield` in which it waits
  uint32_t array_data, array_used, array_count;
  uint32_t attribute_name, attribute_target;
};

// The script checks that these are the same in every version.
constexpr uint32_t kValueSize = 16, kValueType = 8, kReferenceValue = 8;
constexpr uint32_t kBucketSize = 32, kBucketHash = 16, kBucketKey = 24;
constexpr uint32_t kArrayFlags = 8, kPackedFlag = 4;
constexpr uint32_t kClassProperties = 120, kExecutorSymbols = 304;
constexpr uint32_t kStringType = 4, kStringLength = 16, kStringText = 24;
constexpr uint32_t kOpFirst = 8, kOpSecond = 12, kOpResult = 16, kOpExtended = 20, kOpFirstKind = 29,
                   kOpSecondKind = 30;
constexpr uint8_t kOperandUnused = 0, kOperandConstant = 1;
enum class Type : uint8_t {
  undefined,
  null,
  no,
  yes,
  integer,
  real,
  string,
  array,
  object,
  resource,
  reference
};
enum class FunctionType : uint8_t { internal = 1, user = 2, evaluated = 4 };

// Oldest first.
std::span<const Layout> known_layouts();

}  // namespace hotprobe::php
