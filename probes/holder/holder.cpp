// A program that only keeps its descriptors open, until its standard input closes. It holds the probe for a
// container that has no place for the file, and has nothing in it that the container could take or misuse.
#include "arch/system_call.h"
#include "probe_arch/entry_point.h"

extern "C" void _start() {
  using hotprobe::probe::system_call;
  char byte = 0;
  system_call(SYS_write, 0, &byte, 1);
  system_call(SYS_read, 0, &byte, 1);
  for (;;) system_call(SYS_exit_group, 0);
}
