#include "dotnet/live/memory_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "arch/kernel_registers.h"
#include "dotnet/context/sample_context.h"
#include "dotnet/live/perf_stacks.h"
#include "dotnet/objects/heap_scan.h"
#include "perf/sampler.h"
#include "profile/memory.h"
#include "profile/runtime_spans.h"
#include "target/threads.h"

namespace hotprobe::dotnet::live {
namespace {

// A prime, so that it falls into step with no size of buffer.
constexpr uint32_t kFaultsPerSample = 61;
constexpr int64_t kBetweenFaultSamplesNs = 5 * kMillisecond;
constexpr uint32_t kFaultStackBytes = 32 << 10;
constexpr size_t kMaxTouchedPages = 100'000;

// A page that is touched and freed again is no growth. So a fault waits for the next cut, and counts only if
// its page is still there and no later sample has touched it anew.
class FaultFeed : public hotprobe::runtime::EventSource {
 public:
  FaultFeed(const Context& context, perf::Sampler sampler, MemoryReader::HeapTest is_heap)
      : process_(context.subject.process),
        builder_(context.builder),
        sampler_(std::move(sampler)),
        is_heap_(std::move(is_heap)),
        page_map_(openat(process_.folder(), "pagemap", O_RDONLY | O_CLOEXEC)),
        find_pdb_(clr::pdbs_of(process_, context.subject.maps, builder_)),
        context_(process_, *runtime_of(context.subject), find_pdb_, builder_),
        code_(process_, find_pdb_, context_.code_finder() != nullptr ? &found_code_ : nullptr,
              context_.code_finder(), builder_),
        stacks_(process_, *runtime_of(context.subject), code_, builder_) {
    code_.set_knowledge(PerfCode::Knowledge::partial);
    std::vector<profile::Event>& events = builder_.chunk().events;
    if (std::ranges::count(events, profile::Event::alloc) == 0) events.push_back(profile::Event::alloc);
  }

  std::string_view name() const override { return "perf"; }
  Result<> start() override { return {}; }
  Result<> list_code() override { return {}; }
  void list_code_late() override {}
  int64_t delay_ns() const override { return next_read_.remaining_ns(); }
  profile::Interruption interruption() const override { return {}; }
  size_t waiting() const override { return touched_.size(); }
  void request_stop() override { sampler_.stop(); }

  void poll(int64_t /*sampling_ns*/) override {
    if (next_read_.passed()) read_faults();
  }

  int64_t account() override {
    const int64_t cost_ns = sampler_.take_cost_ns();
    builder_.chunk().usage.cost_ns = builder_.chunk().usage.cost_ns.value_or(0) + cost_ns;
    return cost_ns;
  }

  void flush() override {
    read_faults();
    const bool is_alive = process_.alive();
    if (is_alive) maps_ = process_.maps().value_or(maps_);
    std::vector<const Touch*> in_order;
    for (const auto& [page, touch] : touched_) {
      if (!is_alive || is_resident(page)) in_order.push_back(&touch);
    }
    std::ranges::sort(in_order, {}, &Touch::time_ns);
    for (const Touch* touch : in_order) add_sample(*touch);
    touched_.clear();
    found_code_.forget_before(unix_ns() - kSecond);
  }

  bool finish(int64_t /*end_ns*/) override {
    flush();
    account();
    return true;
  }

 private:
  struct Touch {
    uint64_t address = 0;
    int64_t time_ns = 0;
    int64_t bytes = 0;
    profile::RecordingBuilder::ThreadKey thread = 0;
    std::vector<profile::FrameRef> frames;
  };

  void read_faults() {
    const int64_t now_ns = unix_ns();
    double offered = 0;  // the samples that there would be without rests
    std::vector<uint64_t> pages;
    for (perf::Record& record : sampler_.read()) {
      if (record.kind == perf::Record::Kind::lost)
        builder_.add_loss("the ring of page faults was full", read_ns_, now_ns, record.lost);
      offered += static_cast<double>(record.lost);
      if (record.kind != perf::Record::Kind::sample) continue;
      const double stands_for = static_cast<double>(record.period_ns) / kBetweenFaultSamplesNs;
      offered += stands_for;
      pages.push_back(record.address / page_bytes_);
      take(record, std::llround(stands_for * kFaultsPerSample * static_cast<double>(page_bytes_)));
    }
    // Soon, since other code may get the same pages. The last reading's have had the time to be freed.
    for (const uint64_t page : std::exchange(unchecked_, std::move(pages))) {
      if (!is_resident(page)) touched_.erase(page);
    }
    // In a storm of faults it takes turns with rests.
    const double wanted =
        static_cast<double>(now_ns - std::exchange(read_ns_, now_ns)) / kBetweenFaultSamplesNs;
    excess_ = 0.9 * excess_ + 0.1 * offered / std::max(wanted, 1.0);
    std::ignore = sampler_.set_period(std::llround(kBetweenFaultSamplesNs * std::clamp(excess_, 1.0, 20.0)));
    next_read_ = Deadline::after(std::min(sampler_.until_next_read_ns(), 100 * kMillisecond));
  }

  void take(perf::Record& record, int64_t bytes) {
    if (touched_.size() >= kMaxTouchedPages)
      return builder_.add_loss("too many page faults in one chunk", read_ns_, read_ns_, 1);
    const int64_t time_ns = unix_from_monotonic(record.time_ns);
    record.kernel_stack.clear();
    unwind::Walk walk = stacks_.stack_of(record, time_ns);
    const auto thread = thread_of(record.tid, time_ns);
    context_.name_runtime(walk, thread, std::nullopt);
    touched_[record.address / page_bytes_] = {record.address, time_ns, bytes, thread,
                                              context_.describe(walk.frames, walk.places).frames};
  }

  profile::RecordingBuilder::ThreadKey thread_of(uint32_t tid, int64_t time_ns) {
    const auto task = target::read_task(process_, tid);
    const uint32_t ns_id = task ? task->ns_id : 0;
    if (const auto known = builder_.thread_with_ns_id(ns_id); known != 0) return known;
    return builder_.add_thread(
        {.os_id = task ? tid : 0, .ns_id = ns_id, .start_ns = time_ns, .end_ns = time_ns});
  }

  bool is_resident(uint64_t page) const {
    constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
    uint64_t entry = kPresentOrSwapped;
    std::ignore = pread(page_map_.get(), &entry, sizeof entry, static_cast<off_t>(page * sizeof entry));
    return (entry & kPresentOrSwapped) != 0;
  }

  void add_sample(const Touch& touch) {
    const auto mapping = std::ranges::upper_bound(maps_, touch.address, {}, &target::Mapping::end);
    const bool is_mapped = mapping != maps_.end() && mapping->start <= touch.address;
    if (is_mapped && mapping->inode != 0) return;
    const bool is_gc = is_mapped && is_heap_ && is_heap_(*mapping);
    std::vector<profile::FrameRef> frames = touch.frames;
    frames.push_back(
        builder_.intern_frame({.function = is_gc ? "[new pages of the GC heap]" : "[new native pages]",
                               .module = std::string(profile::kTypeModule),
                               .kind = profile::FrameKind::synthetic}));
    builder_.add_sample(profile::Event::alloc, touch.thread, touch.time_ns, touch.bytes, frames,
                        {{{profile::kHeapLabel, is_gc ? profile::kNewGcPages : profile::kNewNativePages}}});
  }

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  perf::Sampler sampler_;
  MemoryReader::HeapTest is_heap_;  // may be empty
  Fd page_map_;
  clr::FindPdb find_pdb_;
  context::SampleContext context_;
  CodeMap found_code_;
  PerfCode code_;
  PerfStacks stacks_;
  std::vector<target::Mapping> maps_;
  std::map<uint64_t, Touch> touched_;  // by page
  std::vector<uint64_t> unchecked_;
  uint64_t page_bytes_ = sysconf(_SC_PAGESIZE);
  int64_t read_ns_ = unix_ns();
  Deadline next_read_ = Deadline::after(0);
  double excess_ = 0;  // of faults over what the rings are made for; it fades
};

}  // namespace

Result<MemoryReader::HeapTest> MemoryReader::open_heap_test(const Subject& subject) const {
  HP_TRY(const std::shared_ptr<const objects::Clr> clr,
         objects::Clr::open(subject.process, *runtime_of(subject)));
  return
      [clr, has_segments = objects::has_heap_segments(*clr, subject.maps)](const target::Mapping& mapping) {
        return objects::is_heap_mapping(*clr, mapping, has_segments);
      };
}

Result<std::unique_ptr<hotprobe::runtime::EventSource>> MemoryReader::open_growth(
    const Context& context) const {
  HP_TRY(perf::Sampler sampler,
         perf::Sampler::start(context.subject.process, {.period_ns = kBetweenFaultSamplesNs,
                                                        .register_mask = arch::perf_register_mask(),
                                                        .stack_bytes = kFaultStackBytes,
                                                        .faults_per_sample = kFaultsPerSample}));
  return std::make_unique<FaultFeed>(context, std::move(sampler),
                                     open_heap_test(context.subject).value_or(nullptr));
}

}  // namespace hotprobe::dotnet::live
