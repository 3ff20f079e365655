#include "php/heap_taking.h"

#include <unistd.h>

#include <utility>

#include "base/text.h"
#include "php/heap_graph.h"
#include "php/pause.h"
#include "php/pool.h"
#include "php/threads.h"
#include "php/trace/ring_budget.h"
#include "profile/endpoint_path.h"
#include "target/scheduling.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kRequestPollNs = 10 * kMillisecond;
// A pool is watched for so long, and then waited for, lest one of its many small requests be taken.
constexpr int64_t kSurveyNs = 1500 * kMillisecond;
constexpr int64_t kAwaitLargestNs = 5 * kSecond;
constexpr int kMaxAttempts = 5;
constexpr double kCopiedBytesPerNs = 1;    // at least, on a machine that is not short of CPU
constexpr uint64_t kBytesPerHeapByte = 4;  // the copy, and the graph of small objects with its dominators

struct Candidate {
  Worker worker;
  PhpThread thread;
  HeapOwner owner;
  uint64_t bytes = 0;
  std::string request;
};

std::string describe_request(const Endpoint& asked) {
  return asked.method.empty() ? "" : fmt::format(" in {} {}", asked.method, profile::fold_path(asked.path));
}

// Counts all threads in `threads`. One that waits in its script for the next request still has its heap.
Result<std::optional<Candidate>> choose_worker(const target::Process& process, const Runtime& runtime,
                                               bool is_master, size_t& threads) {
  std::optional<Candidate> largest;
  threads = 0;
  for (const pid_t pid : list_members(process, runtime, is_master)) {
    auto worker = open_worker(pid, runtime);
    const auto layout = worker ? check_readable(worker->process, worker->runtime) : fail("gone");
    if (!layout) continue;
    ProcessMemory memory(pid);
    Snapshot snapshot;
    for (const PhpThread& thread : ThreadFinder().find(worker->process, worker->runtime)) {
      ++threads;
      snapshot.begin(memory);
      if (snapshot.word(thread.globals.executor + (*layout)->executor_frame).value_or(0) == 0) continue;
      const std::optional<HeapPlace> place = find_heap(snapshot, **layout, thread.globals);
      const auto usage = read_heap_usage(snapshot, **layout, thread.globals);
      if (!place && runtime.sapi == "cli" && !is_master)
        return fail_with_fix(fmt::format("process {} does not use PHP's own allocator", pid),
                             "start it without USE_ZEND_ALLOC=0");
      if (!place || !usage || (largest && usage->bytes <= largest->bytes)) continue;
      const Endpoint asked = read_endpoint(snapshot, **layout, thread.globals);
      auto again = open_worker(pid, runtime);
      if (!again) continue;
      largest =
          Candidate{std::move(*again),
                    thread,
                    {*layout, thread.globals, *place, {worker->runtime.bss_start, worker->runtime.bss_size}},
                    usage->bytes,
                    describe_request(asked)};
    }
  }
  return largest;
}

bool copy_if_still(const Candidate& chosen, HeapCopy& copy, uint64_t most_bytes) {
  const target::Process& process = chosen.worker.process;
  const auto times = target::read_run_times(process, chosen.thread.id);
  const auto position = target::read_position(process, chosen.thread.id);
  return times && position && position->blocked && copy.copy(most_bytes) &&
         target::read_run_times(process, chosen.thread.id) == times;
}

// Whether it is still in that request, or as far in another of its kind.
bool is_as_chosen(const Candidate& chosen, Memory& memory) {
  const auto& [layout, globals] = std::tie(*chosen.owner.layout, chosen.owner.globals);
  Snapshot snapshot;
  snapshot.begin(memory);
  const auto usage = read_heap_usage(snapshot, layout, globals);
  return usage && usage->bytes >= chosen.bytes / 4 * 3 &&
         snapshot.word(globals.executor + layout.executor_frame).value_or(0) != 0 &&
         describe_request(read_endpoint(snapshot, layout, globals)) == chosen.request;
}

// Nothing if its request has ended before it was paused.
Result<std::optional<heap::Graph>> take_from(const Candidate& chosen, Memory& memory, HeapCopy& copy,
                                             const HeapOptions& options, int64_t& pause_ns) {
  const uint64_t bytes = copy.measure().value_or(chosen.bytes);
  const uint64_t most_bytes = options.force ? UINT64_MAX : largest_affordable_heap();
  if (bytes > most_bytes) {
    return fail_with_fix(
        fmt::format("a heap of {} needs more memory than hotprobe may take", format_bytes(bytes)),
        "run hotprobe where it has more, or accept the risk with --force");
  }
  copy.reserve(bytes);
  if (!is_as_chosen(chosen, memory)) return std::nullopt;
  options.notice(
      fmt::format("Copying {} from pid {}{}; unless it sleeps, that pauses it for about {}.",
                  format_bytes(bytes), chosen.worker.process.pid(), printable(chosen.request),
                  format_duration(static_cast<int64_t>(static_cast<double>(bytes) / kCopiedBytesPerNs))));
  if (!copy_if_still(chosen, copy, most_bytes)) {
    const auto copy_chosen = [&] {
      return is_as_chosen(chosen, memory) ? copy.copy(most_bytes)
                                          : fail("its request ended before the heap was copied");
    };
    const int64_t before_ns = monotonic_ns();
    const Result<> copied = chosen.worker.process.alive()
                                ? while_paused(chosen.thread.id, copy_chosen)
                                : fail("process {} has exited", chosen.worker.process.pid());
    pause_ns += monotonic_ns() - before_ns;
    HP_CHECK(copied);
  }
  if (copy.read(chosen.owner.globals.executor + chosen.owner.layout->executor_frame) == 0)
    return std::nullopt;
  HP_TRY(heap::Graph graph, build_heap_graph(copy));
  if (!chosen.worker.process.alive())
    graph.notes.emplace_back("the process ended meanwhile, so names may be missing");
  return graph;
}

}  // namespace

uint64_t largest_affordable_heap() {
  const auto self = target::Process::open(getpid());
  // Spare bytes are a quarter of what is free.
  return self ? 2 * trace::spare_bytes(target::Cgroup(*self)) / kBytesPerHeapByte : 0;
}

Result<TakenHeap> take_heap(const target::Process& process, const Runtime& runtime, bool is_master,
                            const HeapOptions& options, int64_t& pause_ns) {
  HP_CHECK(check_readable(process, runtime));
  bool has_told = false;
  int attempts = 0;
  std::string buffer;
  // The first request may be the only one, so it is taken at once. A much larger one replaces it.
  std::optional<TakenHeap> best;
  uint64_t best_bytes = 0, largest_bytes = 0;
  const Deadline survey_end = Deadline::after(is_master ? kSurveyNs : 0);
  const Deadline patience = Deadline::after(kAwaitLargestNs);
  const auto has_largest = [&] { return best_bytes >= largest_bytes / 2; };
  for (const Deadline end = Deadline::after(options.timeout_ns); !end.passed(); sleep_ns(kRequestPollNs)) {
    const bool must_end = !process.alive() || options.cancelled();
    if (best && (must_end || patience.passed() || (survey_end.passed() && has_largest()))) break;
    if (!process.alive()) return fail("process {} has exited", process.pid());
    if (must_end) return fail("stopped before a heap was taken");
    size_t threads = 0;
    HP_TRY(const std::optional<Candidate> chosen, choose_worker(process, runtime, is_master, threads));
    if (!chosen) {
      if (!best && !std::exchange(has_told, true))
        options.notice("Waiting for a request, since an idle worker has no heap; Ctrl-C stops.");
      continue;
    }
    largest_bytes = std::max(largest_bytes, chosen->bytes);
    if (best && (!survey_end.passed() || has_largest() || chosen->bytes < largest_bytes / 2)) continue;
    ProcessMemory memory(chosen->worker.process.pid());
    HeapCopy copy(memory, chosen->owner);
    copy.swap_buffer(buffer);
    Result<std::optional<heap::Graph>> taken = take_from(*chosen, memory, copy, options, pause_ns);
    copy.swap_buffer(buffer);
    // A pause can fall into a moment in which the allocator's lists do not add up.
    if (!taken && taken.error().fix.empty() && ++attempts < kMaxAttempts) continue;
    HP_TRY(std::optional<heap::Graph> graph, std::move(taken));
    if (!graph) continue;
    best_bytes = chosen->bytes;
    best = {std::move(*graph), threads > 1 || is_master
                                   ? fmt::format("pid {}{}", chosen->worker.process.pid(), chosen->request)
                                   : ""};
  }
  if (!best) {
    return fail_with_fix(fmt::format("no worker of process {} was in a request for {}", process.pid(),
                                     format_duration(options.timeout_ns)),
                         "PHP frees its heap after each request, so send it one");
  }
  if (!has_largest())
    best->graph.notes.push_back(
        fmt::format("a request that used {} was seen, but did not come again", format_bytes(largest_bytes)));
  return std::move(*best);
}

}  // namespace hotprobe::php
