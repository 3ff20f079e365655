#!/usr/bin/env python3
"""Writes src/php/layouts/MAJOR.MINOR.inc: the offsets and constants that one version's headers give.

HEADERS is what `php-config --include-dir` prints, or a php-src checkout after ./configure."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

LAYOUTS = Path(__file__).resolve().parents[1] / "src/php/layouts"


def offsets(prefix: str, struct: str, **members: str) -> dict[str, str]:
    return {f"{prefix}_{name}": f"offsetof({struct}, {member})" for name, member in members.items()}


# In the order of the fields of php::Layout.
FIELDS = {
    "major": "PHP_MAJOR_VERSION",
    "minor": "PHP_MINOR_VERSION",
    "api": "ZEND_MODULE_API_NO",
    "executor_size": "sizeof(zend_executor_globals)",
    **offsets(
        "executor",
        "zend_executor_globals",
        stack_top="vm_stack_top",
        stack_end="vm_stack_end",
        stack="vm_stack",
        frame="current_execute_data",
        active="active",
        exit_status="exit_status",
        objects="objects_store",
    ),
    **offsets(
        "sapi",
        "sapi_globals_struct",
        method="request_info.request_method",
        uri="request_info.request_uri",
        script="request_info.path_translated",
        request_time="global_request_time",
        status="sapi_headers.http_response_code",
    ),
    **offsets(
        "core",
        "php_core_globals",
        server="http_globals[TRACK_VARS_SERVER]",
        connection="connection_status",
        error_type="last_error_type",
        error_message="last_error_message",
        error_file="last_error_file",
        error_line="last_error_lineno",
    ),
    **offsets("compiler", "zend_compiler_globals", bailed_out="unclean_shutdown"),
    "compiler_map": "SINCE_7_4(offsetof(zend_compiler_globals, map_ptr_base))",
    "map_is_indirect": "PHP_VERSION_ID >= 70400 && PHP_VERSION_ID < 80200",
    "frame_size": "ZEND_CALL_FRAME_SLOT * sizeof(zval)",
    **offsets(
        "frame",
        "zend_execute_data",
        opline="opline",
        function="func",
        this="This",
        call_info="This.u1.type_info",
        argument_count="This.u2.num_args",
        caller="prev_execute_data",
    ),
    "call_top": "CALL_INFO(ZEND_CALL_TOP)",
    **offsets(
        "function",
        "zend_op_array",
        flags="fn_flags",
        name="function_name",
        scope="scope",
        parameter_count="num_args",
        variable_count="last_var",
        temporary_count="T",
        op_count="last",
        ops="opcodes",
        file="filename",
        first_line="line_start",
        variable_names="vars",
    ),
    "function_statics": "offsetof(zend_op_array, STATIC_VARIABLES)",
    "function_attributes": "SINCE_8_2(offsetof(zend_op_array, attributes))",
    "flag_closure": "ZEND_ACC_CLOSURE",
    "flag_static": "ZEND_ACC_STATIC",
    "flag_trampoline": "ZEND_ACC_CALL_VIA_TRAMPOLINE",
    "op_size": "sizeof(zend_op)",
    **offsets("op", "zend_op", line="lineno", code="opcode"),
    "do_fcall": "ZEND_DO_FCALL",
    "do_icall": "ZEND_DO_ICALL",
    "do_ucall": "ZEND_DO_UCALL",
    "do_fcall_by_name": "ZEND_DO_FCALL_BY_NAME",
    "include_or_eval": "ZEND_INCLUDE_OR_EVAL",
    "hooked_fetch": "PHP_VERSION_ID >= 80400 ? ZEND_FETCH_OBJ_R : ZEND_DO_FCALL",
    "hooked_argument_fetch": "PHP_VERSION_ID >= 80400 ? ZEND_FETCH_OBJ_FUNC_ARG : ZEND_DO_FCALL",
    "default_arguments": "ZEND_CHECK_UNDEF_ARGS",
    "frameless_call": "ZEND_FRAMELESS_ICALL_0",
    **offsets("class", "zend_class_entry", name="name", source="info.user.filename"),
    "class_file": "PHP_MAJOR_VERSION == 7 ? offsetof(zend_class_entry, info.user.filename) : 0",
    "class_first_line": "PHP_MAJOR_VERSION == 7 ? offsetof(zend_class_entry, info.user.line_start) : 0",
    **offsets("object", "zend_object", **{"class": "ce"}),
    **offsets(
        "generator",
        "zend_generator",
        frame="execute_data",
        delegate="node.parent",
        placeholder="execute_fake",
    ),
    "generator_ops_ahead": "PHP_VERSION_ID < 80400",
    **offsets("array", "zend_array", data="arData", used="nNumUsed", count="nNumOfElements"),
    "attribute_name": "SINCE_8_2(offsetof(zend_attribute, lcname))",
    "attribute_target": "SINCE_8_2(offsetof(zend_attribute, offset))",
}

# What src/php/layout.h takes to be the same in every version.
INVARIANTS = [
    "offsetof(zend_op, op1) == 8 && offsetof(zend_op, op2) == 12 && offsetof(zend_op, result) == 16",
    "offsetof(zend_op, extended_value) == 20 && offsetof(zend_op, op1_type) == 29",
    "offsetof(zend_op, op2_type) == 30 && IS_UNUSED == 0 && IS_CONST == 1",
    "ZEND_EVAL == 1 && ZEND_INCLUDE == 2 && ZEND_INCLUDE_ONCE == 4 && ZEND_REQUIRE == 8",
    "ZEND_REQUIRE_ONCE == 16",
    "offsetof(zend_executor_globals, exception_op) "
    "== offsetof(zend_executor_globals, opline_before_exception) + 8",
    "sizeof(zval) == 16 && offsetof(zval, u1.type_info) == 8 && offsetof(zend_reference, val) == 8",
    "sizeof(Bucket) == 32 && offsetof(Bucket, h) == 16",
    "offsetof(zend_string, gc.u) == 4",
    "offsetof(zend_string, len) == 16 && offsetof(zend_string, val) == 24",
    "IS_NULL == 1 && IS_FALSE == 2 && IS_TRUE == 3 && IS_LONG == 4 && IS_DOUBLE == 5 && IS_STRING == 6",
    "IS_ARRAY == 7 && IS_OBJECT == 8 && IS_RESOURCE == 9 && IS_REFERENCE == 10",
    "ZEND_INTERNAL_FUNCTION == 1 && ZEND_USER_FUNCTION == 2 && ZEND_EVAL_CODE == 4",
    "offsetof(zend_op_array, type) == 0 && offsetof(sapi_module_struct, name) == 0",
    "offsetof(zend_class_entry, properties_info) == 120 && offsetof(zend_property_info, offset) == 0",
    "offsetof(zend_object, handlers) == offsetof(zend_object, ce) + 8",
    "offsetof(zend_object_handlers, offset) == 0",
    "offsetof(zend_executor_globals, symbol_table) == 304 && TRACK_VARS_POST == 0 && TRACK_VARS_GET == 1",
    "TRACK_VARS_SERVER == 3 && E_ERROR == 1 && PHP_CONNECTION_TIMEOUT == 2",
    # What src/php/heap_roots.cpp and heap_graph.cpp do.
    "offsetof(zend_executor_globals, vm_stack_top) == offsetof(zend_executor_globals, function_table) + 24",
    "offsetof(zend_executor_globals, class_table) == offsetof(zend_executor_globals, function_table) + 8",
    "offsetof(zend_class_entry, default_properties_count) == 32 && ZEND_USER_CLASS == 2",
    "offsetof(zend_class_entry, default_static_members_table) == 48",
    "offsetof(zend_class_entry, function_table) == 64 && offsetof(zend_property_info, flags) == 4",
    "offsetof(zend_object, properties) == 32 && offsetof(zend_object, properties_table) == 40",
    "offsetof(zend_objects_store, top) == 8 && offsetof(struct _zend_vm_stack, prev) == 16",
    "sizeof(zend_array) == 56 && sizeof(zend_compiler_globals) <= 768 && IS_INDIRECT > IS_REFERENCE",
    # What src/php/arguments.cpp does.
    "offsetof(zend_op_array, arg_info) == offsetof(zend_op_array, num_args) + 8",
    "offsetof(zend_arg_info, name) == 0 && sizeof(zend_arg_info) == (PHP_MAJOR_VERSION >= 8 ? 32 : 24)",
    "offsetof(zend_array, u) == 8 && HASH_FLAG_PACKED == 4 && offsetof(Bucket, key) == 24",
]

PROLOGUE = """
#include <php.h>
#include <SAPI.h>
#include <zend_generators.h>
#if PHP_VERSION_ID >= 80200
#include <zend_attributes.h>
#define SINCE_8_2(value) (value)
#else
#define SINCE_8_2(value) 0
#endif
#if PHP_VERSION_ID >= 70400
#define SINCE_7_4(value) (value)
#define STATIC_VARIABLES static_variables_ptr__ptr
#else
#define SINCE_7_4(value) 0
#define STATIC_VARIABLES static_variables
#endif
#if PHP_VERSION_ID < 80000
#define ZEND_CHECK_UNDEF_ARGS ZEND_DO_FCALL
#endif
#if PHP_VERSION_ID < 80400
#define ZEND_FRAMELESS_ICALL_0 0
#else
_Static_assert(ZEND_FRAMELESS_ICALL_3 == ZEND_FRAMELESS_ICALL_0 + 3, "one for each number of arguments");
#endif
#ifdef ZEND_CALL_INFO_SHIFT
#define CALL_INFO(flag) ((flag) << ZEND_CALL_INFO_SHIFT)
#else
#define CALL_INFO(flag) (flag)
#endif
"""


def measure(headers: Path, *defines: str) -> dict[str, int]:
    checks = "".join(f'_Static_assert({condition}, "{condition}");\n' for condition in INVARIANTS)
    prints = "".join(f'printf("%lu\\n", (unsigned long)({value}));\n' for value in FIELDS.values())
    includes = [f"-I{headers / folder}" for folder in ("", "main", "Zend", "TSRM")]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "measure"
        subprocess.run(
            ["gcc", "-xc", "-", "-w", "-O1", "-D_GNU_SOURCE", *defines, *includes, "-o", program],
            input=f"{PROLOGUE}{checks}int main(void) {{\n{prints}}}\n".encode(),
            check=True,
        )
        return dict(zip(FIELDS, map(int, subprocess.check_output([program]).split()), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", metavar="HEADERS", type=Path)
    parser.add_argument("--check", action="store_true", help="compare with the file instead of writing it")
    arguments = parser.parse_args()
    if not (arguments.headers / "main/php_config.h").exists():
        sys.exit(f"{arguments.headers} has no main/php_config.h")

    numbers = measure(arguments.headers)
    threaded = measure(arguments.headers, "-DZTS=1", "-DPTHREADS=1")
    # One table serves both kinds of build. The size only bounds a check.
    if differing := [name for name in FIELDS if numbers[name] != threaded[name] and name != "executor_size"]:
        sys.exit(f"a ZTS build differs in {', '.join(differing)}")

    path = LAYOUTS / f"{numbers['major']}.{numbers['minor']}.inc"
    text = "// Generated by scripts/php_layout.py.\n" + "".join(f".{k} = {v},\n" for k, v in numbers.items())
    if not arguments.check:
        path.write_text(text)
    elif any(
        "executor_size" not in line for line in set(text.split("\n")) ^ set(path.read_text().split("\n"))
    ):
        sys.exit(f"{path} differs from what {arguments.headers} gives")


if __name__ == "__main__":
    main()
