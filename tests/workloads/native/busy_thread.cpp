// Preloaded, it keeps a thread busy in a function that only its symbol table names.

#include <atomic>
#include <thread>

namespace {

[[gnu::noinline]] void count_for_ever() {
  for (std::atomic<unsigned> count;;) ++count;
}

[[gnu::constructor]] void start() {
  std::thread(count_for_ever).detach();
}

}  // namespace
