#pragma once

extern "C" [[noreturn]] void _start();
