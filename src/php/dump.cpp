#include "php/dump.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "php/arguments.h"
#include "php/growth.h"
#include "php/heap_usage.h"
#include "php/native_stack.h"
#include "php/pool.h"
#include "php/query_finder.h"
#include "php/route_finder.h"
#include "php/sampler.h"
#include "php/saturation.h"
#include "php/scheduler_files.h"
#include "php/threads.h"
#include "target/children.h"
#include "target/file_locks.h"
#include "target/threads.h"

namespace hotprobe::php {
namespace {

using profile::FrameKind;
using profile::ThreadState;
using State = Stack::State;

constexpr int kLooks = 5;
constexpr int kConfirmingLooks = 16;
constexpr int64_t kLongestTickNs = 10 * kMillisecond;

DumpFrame marker(std::string_view name) {
  return {{.function = std::string(name), .kind = FrameKind::synthetic}};
}

// The states of all threads of some processes.
class StateReader {
 public:
  // It sleeps for a tick. That hands back a core that we have kept from PHP, and lets CPU time give away a
  // running thread whose counts are out of step.
  explicit StateReader(std::span<const pid_t> pids) {
    for (const pid_t pid : pids) {
      const auto process = target::Process::open(pid);
      for (const uint32_t id : process ? target::list_task_ids(*process) : std::vector<uint32_t>()) {
        if (auto watch = watch_thread(*process, id)) watches_.emplace(id, std::move(*watch));
      }
    }
    sleep_ns(kLongestTickNs);
    this_thread_.note_waking();
  }

  ThreadState read(uint32_t id) {
    const auto found = watches_.find(id);
    if (found == watches_.end()) return ThreadState::unknown;
    return found->second.look(this_thread_, CoreWatch::Ask::state).value_or(ThreadState::unknown);
  }

 private:
  ThisThread this_thread_;
  std::map<uint32_t, CoreWatch> watches_;
};

class WorkerReader {
 public:
  WorkerReader(const Worker& worker, const Layout& layout, DumpOptions options)
      : worker_(worker),
        layout_(layout),
        options_(options),
        memory_(worker.process.pid()),
        reader_(make_reader(layout, worker)) {}

  ThreadDump read(const PhpThread& thread, ThreadState state, std::vector<std::string>& notes) {
    const ThreadDump blank{.pid = worker_.process.pid(),
                           .id = thread.id,
                           .ns_id = thread.ns_id,
                           .pool = pool_of(worker_.process.command()),
                           .state = state};
    ThreadDump dump = look(blank, thread.globals);
    if (!options_.native || dump.idle) return dump;
    const auto native =
        read_native_stack(worker_.process, thread.id, [&] { dump = look(blank, thread.globals); });
    if (!native) notes.push_back("no C frames: " + native.error().message);
    if (native && !dump.idle) dump.frames = interleave(*native, std::move(dump.frames));
    return dump;
  }

 private:
  ThreadDump look(ThreadDump dump, const Globals& globals) {
    Interpreter interpreter{globals};
    Stack stack;
    for (int looks = 0; looks < kLooks; ++looks) {
      stack = reader_.read(memory_, interpreter, unix_ns());
      if (stack.state != State::changing && stack.state != State::unreadable) break;
    }
    dump.idle = stack.state == State::idle || (dump.state == ThreadState::waiting && awaits_request(stack));
    if (dump.idle) return dump;

    snapshot_.begin(memory_);
    if (options_.arguments) find_secrets(snapshot_, layout_, stack.calls, secrets_);
    if (stack.state == State::too_deep) dump.frames.push_back(marker(profile::kTruncatedName));
    for (const Call& call : stack.calls) {
      DumpFrame frame{call.function->frame_at(call.line, dump.frames.empty()), std::nullopt,
                      call.entered_from_c && !call.function->is_internal()};
      if (options_.arguments && !call.function->name.empty())
        frame.arguments = read_arguments(snapshot_, layout_, call, secrets_);
      dump.frames.push_back(std::move(frame));
    }
    if (options_.arguments)
      hide_unsteady_arguments(interpreter, stack.calls, std::span(dump.frames).last(stack.calls.size()));
    if (stack.state == State::changing || stack.state == State::unreadable)
      dump.frames.push_back(marker(kChangingName));
    if (dump.frames.empty()) dump.frames.push_back(marker(kBetweenScriptsName));
    snapshot_.begin(memory_);
    const std::optional<Work> work =
        stack.endpoint.method.empty()
            ? read_work(stack, snapshot_, layout_, globals, is_roadrunner_worker(worker_.process))
            : Work{stack.endpoint};
    if (work) {
      dump.method = work->endpoint.method;
      dump.path = secrets_.mask(work->endpoint.path);
      if (!stack.calls.empty())
        dump.route = secrets_.mask(routes_.read(stack, work->endpoint, memory_, layout_, interpreter));
    }
    dump.query = secrets_.mask(QueryFinder().query_of(stack, memory_, layout_));
    dump.memory = read_heap_usage(snapshot_, layout_, globals);
    dump.script = read_script(snapshot_, layout_, globals);
    if (const auto start_ns =
            work && work->endpoint != stack.endpoint ? work->start_ns : request_start_ns(globals))
      dump.elapsed_ns = std::max<int64_t>(0, unix_ns() - *start_ns);
    return dump;
  }

  // A frame's memory passes from call to call while we read it, so values that do not stay may be those of
  // another function, and its secrets. So may those of a call that is being prepared and is on no stack yet.
  void hide_unsteady_arguments(Interpreter& interpreter, std::span<const Call> calls,
                               std::span<DumpFrame> frames) {
    for (int looks = 0; looks < kConfirmingLooks; ++looks) {
      const Stack& now = reader_.read(memory_, interpreter, unix_ns());
      std::set<uint64_t> running;
      for (const Call& call : now.calls) running.insert(call.frame);
      snapshot_.begin(memory_);
      for (size_t i = 0; i < calls.size(); ++i) {
        auto& shown = frames[i].arguments;
        if (!shown || shown->empty()) continue;
        const std::vector<std::string> again = read_arguments(snapshot_, layout_, calls[i], secrets_);
        const bool returned = now.state != State::unreadable && !running.contains(calls[i].frame);
        for (size_t at = 0; at < shown->size(); ++at) {
          if (returned || at >= again.size() || again[at] != (*shown)[at]) (*shown)[at] = "?";
        }
      }
    }
  }

  std::optional<int64_t> request_start_ns(const Globals& globals) {
    if (const auto start_ns = read_request_start_ns(snapshot_, layout_, globals)) return start_ns;
    if (worker_.runtime.sapi == "cli") return worker_.process.start_unix_ns();
    if (worker_.runtime.sapi != "fpm-fcgi") return std::nullopt;
    return read_fpm_request_start_ns(snapshot_, worker_.maps, worker_.process.ns_pid());
  }

  const Worker& worker_;
  const Layout& layout_;
  DumpOptions options_;
  ProcessMemory memory_;
  StackReader reader_;
  Snapshot snapshot_;
  KnownSecrets secrets_;
  RouteFinder routes_;
};

void find_lock_holders(std::span<ThreadDump> threads, std::span<const pid_t> pids) {
  for (ThreadDump& thread : threads) {
    if (thread.idle || thread.frames.empty() || thread.state != ThreadState::waiting) continue;
    const auto leaf = std::ranges::find(thread.frames | std::views::reverse, FrameKind::script,
                                        [](const DumpFrame& each) { return each.frame.kind; });
    if (leaf.base() == thread.frames.begin()) continue;
    const std::string_view lock =
        wire::php::name_of_lock(wire::php::asker_of(leaf->frame.class_name, leaf->frame.function).ask);
    if (!lock.empty()) thread.lock_holder = target::find_lock_holder(thread.pid, thread.id, pids);
    if (thread.lock_holder) thread.query = lock;
  }
}

// A script is a pool only if it serves, and then without the processes that lead the others.
void mark_workers(std::span<ThreadDump> threads) {
  target::ChildLister lister(false);
  for (ThreadDump& thread : threads)
    thread.is_worker = !thread.method.empty() || (thread.idle && lister.children_of(thread.pid).empty());
}

std::vector<Saturation> find_full_pools(const target::Process& master, const Runtime& runtime,
                                        const Dump& dump) {
  std::vector<ThreadDump> threads;
  std::ranges::copy(dump.groups | std::views::join, std::back_inserter(threads));
  std::vector<Saturation> full;
  for (Saturation& pool : find_saturation(dump)) {
    const pid_t worker = std::ranges::find(threads, pool.pool, &ThreadDump::pool)->pid;
    const bool can_grow = runtime.sapi == "fpm-fcgi"
                              ? !is_at_fpm_limit(master, worker, pool)
                              : runtime.sapi == "apache2handler" && apache_can_grow(master, runtime, threads);
    if (!can_grow) full.push_back(std::move(pool));
  }
  return full;
}

}  // namespace

Result<Dump> take_dump(const target::Process& process, const Runtime& runtime, bool is_master,
                       DumpOptions options) {
  HP_CHECK(check_readable(process, runtime));
  Dump dump;
  std::vector<ThreadDump> threads;
  const std::vector<pid_t> pids = list_members(process, runtime, is_master);
  StateReader states(pids);
  for (const pid_t pid : pids) {
    const auto worker = open_worker(pid, runtime);
    if (!worker) continue;
    const auto layout = check_readable(worker->process, worker->runtime);
    if (!layout) {
      dump.notes.push_back("a worker is left out: " + layout.error().message);
      continue;
    }
    WorkerReader reader(*worker, **layout, options);
    for (const PhpThread& thread : ThreadFinder().find(worker->process, worker->runtime)) {
      ThreadDump read = reader.read(thread, states.read(thread.id), dump.notes);
      if (worker->process.alive()) threads.push_back(std::move(read));
    }
  }
  if (!process.alive()) return fail("process {} has exited", process.pid());
  if (threads.empty() && !is_master)
    return fail("found no thread that runs PHP in process {}", process.pid());
  find_lock_holders(threads, pids);
  if (runtime.sapi == "cli") mark_workers(threads);
  dump.groups = group_by_stack(std::move(threads));
  dump.saturated_pools = find_full_pools(process, runtime, dump);
  return dump;
}

std::vector<std::vector<ThreadDump>> group_by_stack(std::vector<ThreadDump> threads) {
  std::ranges::stable_sort(threads, std::greater(), [](const ThreadDump& thread) {
    return std::pair(!thread.idle, thread.elapsed_ns.value_or(-1));
  });
  std::vector<std::vector<ThreadDump>> groups;
  for (ThreadDump& thread : threads) {
    const auto same = std::ranges::find_if(groups, [&](const std::vector<ThreadDump>& group) {
      return std::ranges::equal(group.front().frames, thread.frames, {}, &DumpFrame::frame,
                                &DumpFrame::frame);
    });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(std::move(thread));
  }
  return groups;
}

std::vector<DumpFrame> interleave(std::span<const profile::Frame> native, std::vector<DumpFrame> script) {
  // From the leaf, because the C stack may lack its root: it ends at a fiber's start, or at compiled code.
  std::vector<DumpFrame> frames;
  const auto take = [&] {
    frames.push_back(std::move(script.back()));
    script.pop_back();
    return frames.back().entered_from_c;
  };
  for (const profile::Frame& frame : std::views::reverse(native)) {
    if (frame.function == "execute_ex") {
      while (!script.empty() && !take()) {
      }
    }
    frames.push_back({frame});
  }
  while (!script.empty()) take();
  std::ranges::reverse(frames);
  return frames;
}

std::vector<Saturation> find_saturation(const Dump& dump) {
  PoolTally tally;
  for (const ThreadDump& thread : dump.groups | std::views::join) {
    std::vector<const profile::Frame*> frames;
    frames.reserve(thread.frames.size());
    for (const DumpFrame& each : thread.frames) frames.push_back(&each.frame);
    if (thread.is_worker) tally.add(thread.pool, frames, thread.state == ThreadState::waiting);
  }
  return tally.busy_pools();
}

}  // namespace hotprobe::php
