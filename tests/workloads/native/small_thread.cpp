// A thread of a native library, with the smallest stack there is and no room on it for a signal.

#include <alloca.h>
#include <pthread.h>

#include <cstddef>

namespace {

constexpr size_t kStackBytes = 16 << 10;
constexpr size_t kBytesLeft = 600;

[[noreturn]] void* compute(void* /*unused*/) {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &lowest, &size);
  const size_t room = reinterpret_cast<char*>(&size) - static_cast<char*>(lowest);
  auto* counter = static_cast<volatile char*>(alloca(room - kBytesLeft));
  for (*counter = 0;;) *counter = static_cast<char>(*counter + 1);
}

}  // namespace

extern "C" void start_small_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  pthread_create(&thread, &attributes, compute, nullptr);
}
