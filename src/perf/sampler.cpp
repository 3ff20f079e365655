#include "perf/sampler.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "base/text.h"
#include "target/scheduling.h"
#include "target/threads.h"

namespace hotprobe::perf {
namespace {

constexpr int64_t kRingHoldsNs = 600 * kMillisecond;
constexpr int64_t kRingMustHoldNs = 250 * kMillisecond;
constexpr size_t kSmallestRing = 128 << 10;
constexpr size_t kUnprivilegedRing = 512 << 10;  // what kernel.perf_event_mlock_kb allows by default
constexpr size_t kAllRings = 16 << 20;
constexpr int kMaxListings = 4;
constexpr size_t kSpareDescriptors = 96;  // for ELF files, sockets and parents

// Measured in a virtual machine, where setting a timer is dearer than on hardware.
constexpr int64_t kSampleCostNs = 10 * kMicrosecond;
constexpr int64_t kSwitchCostNs = 2 * kMicrosecond;
constexpr size_t kMaxParents = 32;

// PERF_FORMAT_LOST needs Linux 6.0, and inherit_thread 5.13.
constexpr int kLacksLostCount = 1;
constexpr int kLacksInheritThread = 2;

size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_max;
}

}  // namespace

Result<Sampler> Sampler::start(const target::Process& process, const SamplerOptions& options) {
  HP_TRY(const Reach reach, check_access(process));
  Sampler sampler(process, options, reach);
  sampler.choose_period(options.period_ns);
  sampler.accounted_cpu_ns_ = process.cpu_time_ns().value_or(0);
  HP_CHECK(sampler.map_rings());
  if (sampler.ring_holds_ns() < kRingMustHoldNs) sampler.options_.stack_bytes /= 2;
  HP_CHECK(sampler.open_events());
  return sampler;
}

// A round period would keep its phase to work that starts at a round rate.
void Sampler::choose_period(int64_t wanted_ns) {
  if (options_.faults_per_sample > 0) return;
  options_.period_ns = wanted_ns + std::uniform_int_distribution(wanted_ns / 100, wanted_ns / 50)(random_);
}

// Each ring belongs to an idle event on ourselves, so it outlives any thread of the target and any rate.
Result<> Sampler::map_rings() {
  const std::vector<int> numbers = usable_cpus(*process_);
  if (numbers.empty()) return process_->explain(fail_with_code(ESRCH, "no thread").error());
  const size_t wanted = std::bit_ceil<size_t>(kRingHoldsNs / options_.period_ns * options_.stack_bytes);
  const size_t share = std::bit_floor(kAllRings / numbers.size());
  for (size_t bytes = std::max(std::min(wanted, share), kUnprivilegedRing); bytes >= kSmallestRing;
       bytes /= 2) {
    cpus_.clear();
    for (const int number : numbers) {
      auto owner = open_event(software_event(PERF_COUNT_SW_DUMMY), 0, number);
      if (!owner) return explain_refusal(*process_, owner.error());
      auto ring = Ring::map(std::move(*owner), bytes);
      if (!ring) break;
      cpus_.push_back({number, std::move(*ring)});
    }
    if (cpus_.size() == numbers.size()) return {};
  }
  return fail_with_fix(
      fmt::format("perf events need {} of locked memory for each CPU, and the limit is lower",
                  format_bytes(kSmallestRing)),
      "raise ulimit -l or kernel.perf_event_mlock_kb, or give hotprobe CAP_IPC_LOCK");
}

int64_t Sampler::ring_holds_ns() const {
  return static_cast<int64_t>(cpus_.front().ring.bytes() / options_.stack_bytes) * options_.period_ns;
}

int64_t Sampler::until_next_read_ns() const {
  return std::min(ring_holds_ns() / 4, short_threads_.until_burst_ns());
}

perf_event_attr Sampler::attributes() const {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_CPU_CLOCK);
  attributes.sample_period = options_.period_ns;
  attributes.sample_type = kSampleType;
  if (options_.faults_per_sample > 0) {
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    attributes.sample_period = options_.faults_per_sample;
    attributes.sample_type = kFaultSampleType;
  }
  attributes.sample_regs_user = options_.register_mask;
  attributes.sample_stack_user = options_.stack_bytes;
  attributes.sample_id_all = 1;
  attributes.exclude_kernel = reach_ == Reach::user_code;
  attributes.exclude_callchain_kernel = reach_ == Reach::user_code;
  attributes.exclude_callchain_user = 1;
  attributes.task = 1;
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.exclude_idle = 1;
  attributes.inherit = on_threads_;
  attributes.inherit_thread = on_threads_ && kernel_age_ < kLacksInheritThread;
  attributes.read_format = kernel_age_ < kLacksLostCount ? PERF_FORMAT_LOST : 0;
  return attributes;
}

Result<> Sampler::open_on(int subject) {
  for (const Cpu& cpu : cpus_) {
    auto event = open_event(attributes(), subject, cpu.number);
    while (!event && event.error().error_number == EINVAL && kernel_age_ < kLacksInheritThread) {
      ++kernel_age_;
      event = open_event(attributes(), subject, cpu.number);
    }
    if (!event) return Failure(event.error());
    if (ioctl(event->get(), PERF_EVENT_IOC_SET_OUTPUT, cpu.ring.fd()) != 0 ||
        ioctl(event->get(), PERF_EVENT_IOC_ENABLE, 0) != 0)
      return fail_errno("cannot connect an event to its ring");
    events_.push_back(std::move(*event));
  }
  return {};
}

std::vector<Fd> Sampler::open_for_bursts(uint32_t tid) const {
  if (events_.empty()) return {};  // it has been stopped
  perf_event_attr fine = attributes();
  fine.sample_period = ShortThreads::kPeriodNs;
  fine.task = fine.comm = fine.comm_exec = 0;
  std::vector<Fd> events;
  for (const Cpu& cpu : cpus_) {
    auto event = open_event(fine, static_cast<int>(tid), cpu.number);
    if (!event || ioctl(event->get(), PERF_EVENT_IOC_SET_OUTPUT, cpu.ring.fd()) != 0) return {};
    events.push_back(std::move(*event));
  }
  return events;
}

Result<> Sampler::open_events() {
  // Other processes' faults would each pay for a sample.
  if (options_.faults_per_sample == 0 && open_on(-1)) return {};
  on_threads_ = true;
  kernel_age_ = 0;
  events_.clear();
  return open_on_threads();
}

// A thread that has no event yet can start another, so the list is read until it holds nothing new.
Result<> Sampler::open_on_threads() {
  const size_t limit = raise_descriptor_limit();
  std::unordered_set<uint32_t> seen;
  for (int listing = 0; listing < kMaxListings; ++listing) {
    std::vector<uint32_t> tids = target::list_task_ids(*process_);
    std::erase_if(tids, [&](uint32_t tid) { return !seen.insert(tid).second; });
    if (tids.empty()) break;
    const size_t needed = events_.size() + (tids.size() + 1) * cpus_.size() + kSpareDescriptors;
    if (needed > limit) {
      return fail_with_fix(
          fmt::format("perf events need {} descriptors for {} threads on {} CPUs, and the limit is {}",
                      needed, seen.size(), cpus_.size(), limit),
          fmt::format("raise the hard limit: ulimit -n {}", std::bit_ceil(needed)));
    }
    for (const uint32_t tid : tids) {
      const Result<> opened = open_on(static_cast<int>(tid));
      if (!opened && opened.error().error_number != ESRCH) return explain_refusal(*process_, opened.error());
    }
  }
  if (events_.empty()) return process_->explain(fail_with_code(ESRCH, "no thread").error());
  return {};
}

// A new thread starts with a copy of its parent's events, and the kernel swaps equal copies when the two take
// turns on a CPU. A short thread then takes its parent's progress towards a sample with it. An event that is
// not inherited makes them unequal.
void Sampler::keep_apart_from_children(uint32_t tid) {
  if (parents_.contains(tid) || parents_.size() >= kMaxParents) return;
  auto event = open_event(software_event(PERF_COUNT_SW_DUMMY), static_cast<int>(tid), -1);
  if (event) parents_[tid] = std::move(*event);
}

Result<> Sampler::set_period(int64_t period_ns) {
  if (on_threads_) {
    for (Cpu& cpu : cpus_) drain(cpu);
    working_share_ = std::min(1.0, static_cast<double>(options_.period_ns) / static_cast<double>(period_ns));
    work_or_rest();
    return {};
  }
  stop();
  choose_period(period_ns);
  return open_events();
}

void Sampler::work_or_rest() {
  const bool works = std::bernoulli_distribution(working_share_)(random_);
  if (std::exchange(is_working_, works) == works) return;
  for (const Fd& event : events_)
    ioctl(event.get(), works ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int64_t Sampler::count_switches() {
  int64_t switches = 0;
  for (const uint32_t tid : target::list_task_ids(*process_))
    switches += target::read_run_times(*process_, tid).value_or(target::RunTimes()).turns;
  return switches;
}

int64_t Sampler::take_cost_ns() {
  // Only a timer has to be set at each context switch.
  if (on_threads_ && options_.faults_per_sample == 0 && next_switch_count_.passed()) {
    next_switch_count_ = Deadline::after(500 * kMillisecond);
    const int64_t before = std::exchange(switches_, count_switches());
    const int64_t switches = before != 0 ? std::max<int64_t>(0, switches_ - before) : 0;
    cost_ns_ += std::llround(static_cast<double>(switches * kSwitchCostNs) * working_share_);
  }
  return std::exchange(cost_ns_, 0);
}

void Sampler::stop() {
  for (const Fd& event : events_) {
    ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
    // A ring tells of a loss only before its next record, and none will come.
    std::array<uint64_t, 2> count_and_lost{};
    if (::read(event.get(), count_and_lost.data(), sizeof count_and_lost) > 0)
      lost_by_events_ += count_and_lost[1];
  }
  events_.clear();
  short_threads_.close_events();
  for (Cpu& cpu : cpus_) {
    drain(cpu);
    cpu.event_of_thread.clear();
  }
}

void Sampler::drain(Cpu& cpu) {
  cpu.ring.drain([&](std::string_view bytes) {
    if (const uint32_t pid = pid_of_sample(bytes); pid != 0 && std::cmp_not_equal(pid, process_->pid()))
      return;
    auto record = parse_record(bytes, std::popcount(options_.register_mask), attributes().sample_type);
    if (!record || record->kind == Record::Kind::other) return;
    lost_by_rings_ += record->lost;
    if (record->kind != Record::Kind::throttled && std::cmp_not_equal(record->pid, process_->pid())) return;
    if (record->kind == Record::Kind::thread_start && on_threads_)
      keep_apart_from_children(record->parent_tid);
    if (record->kind == Record::Kind::sample) cost_ns_ += kSampleCostNs;
    if (record->kind == Record::Kind::sample && !short_threads_.owns(*record)) {
      if (on_threads_ &&
          cpu.event_of_thread.try_emplace(record->tid, record->event_id).first->second != record->event_id)
        return;
      if (options_.faults_per_sample > 0) record->period_ns = options_.period_ns;
      record->period_ns = std::llround(static_cast<double>(record->period_ns) / working_share_);
      accounted_cpu_ns_ += record->period_ns;
    }
    records_.push_back(std::move(*record));
  });
}

// The kernel's count includes other processes' samples; the CPU time that ours lack tells how many were ours.
uint64_t Sampler::count_lost() {
  const uint64_t by_kernel = std::max(lost_by_events_, lost_by_rings_);
  const uint64_t lost = by_kernel - std::exchange(lost_reported_, by_kernel);
  const auto cpu_ns = lost > 0 && !on_threads_ ? process_->cpu_time_ns() : std::nullopt;
  if (!cpu_ns) return lost;
  const int64_t ours =
      std::clamp<int64_t>((*cpu_ns - accounted_cpu_ns_) / options_.period_ns, 0, static_cast<int64_t>(lost));
  accounted_cpu_ns_ += ours * options_.period_ns;
  return ours;
}

std::vector<Record> Sampler::read() {
  short_threads_.take_burst(working_share_);
  for (Cpu& cpu : cpus_) drain(cpu);
  work_or_rest();
  if (const uint64_t lost = count_lost(); lost > 0)
    records_.push_back({.kind = Record::Kind::lost, .time_ns = monotonic_ns(), .lost = lost});
  std::ranges::stable_sort(records_, {}, &Record::time_ns);
  if (on_threads_ && options_.faults_per_sample == 0)
    short_threads_.sort_out(records_, [this](uint32_t tid) { return open_for_bursts(tid); });
  for (const Record& record : records_) {
    if (record.kind != Record::Kind::thread_end) continue;
    parents_.erase(record.tid);
    for (Cpu& cpu : cpus_) cpu.event_of_thread.erase(record.tid);
  }
  return std::exchange(records_, {});
}

}  // namespace hotprobe::perf
