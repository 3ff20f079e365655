#pragma once

// The kernel starts a program with the stack aligned as before a call, not as after one.
extern "C" [[noreturn, gnu::force_align_arg_pointer]] void _start();
