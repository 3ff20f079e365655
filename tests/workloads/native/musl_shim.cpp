// The musl build of .NET needs a libstdc++, and Debian has one only for glibc. It loads under musl once these
// few symbols exist. This library takes the name of glibc's loader, which libstdc++ asks for anyway.

#include <dlfcn.h>
#include <link.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

struct Search {
  uintptr_t address;
  dl_find_object* result;
};

int find_unwind_table(dl_phdr_info* library, size_t, void* data) {
  const auto* search = static_cast<Search*>(data);
  bool contains = false;
  uintptr_t table = 0;
  for (int i = 0; i < library->dlpi_phnum; ++i) {
    const auto& segment = library->dlpi_phdr[i];
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    contains |= segment.p_type == PT_LOAD && search->address - start < segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME) table = start;
  }
  if (contains) search->result->dlfo_eh_frame = reinterpret_cast<void*>(table);
  return contains;
}

}  // namespace

extern "C" {

char __libc_single_threaded = 0;
unsigned __cpu_model[4];
void __cpu_indicator_init() {}

// The unwinder reads only dlfo_eh_frame.
int _dl_find_object(void* address, dl_find_object* result) noexcept {
  Search search{reinterpret_cast<uintptr_t>(address), result};
  return dl_iterate_phdr(find_unwind_table, &search) ? 0 : -1;
}

// Thread-local destructors never run: a few bytes leak with each thread that ends.
int __cxa_thread_atexit_impl(void (*)(void*), void*, void*) {
  return 0;
}

size_t __strftime_l(char* text, size_t size, const char* format, const tm* time, locale_t locale) {
  return strftime_l(text, size, format, time, locale);
}

uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) abort();
  return value;
}
}
