// large_recording FILE SAMPLES STACKS: writes a made-up recording of a large service, for bench/report.py.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/builder.h"
#include "profile/file_format.h"
#include "profile/request_spans.h"

namespace hotprobe {
namespace {

using namespace profile;
using Path = std::vector<profile::FrameRef>;

constexpr uint32_t kMethods = 20'000;
constexpr uint32_t kCallees = 6;
constexpr size_t kPipelineDepth = 20;
constexpr size_t kDeepest = 120;
constexpr size_t kThreads = 32;
constexpr int64_t kPeriodNs = kSecond / 99;
constexpr int64_t kChunkNs = 10 * kSecond;
constexpr int64_t kStartNs = 1'700'000'000 * kSecond;

class Service {
 public:
  Result<> write(const std::string& path, size_t samples, size_t stacks) {
    add_methods();
    add_stacks(stacks);
    HP_TRY(AtomicFile file, AtomicFile::create(path));
    HP_CHECK(file.write(encode_file_header()));
    HP_CHECK(write_chunks(file, pick_stacks(samples)));
    HP_CHECK(file.write(encode_file_end()));
    return file.commit();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Few values are frequent and many are rare.
  size_t skewed_below(size_t limit) {
    return std::min(limit - 1, static_cast<size_t>(std::pow(std::generate_canonical<double, 53>(random_), 3) *
                                                   static_cast<double>(limit)));
  }

  std::string word() {
    constexpr std::array kWords{"Order",  "Price",  "Cache",  "Stream",  "Query",  "Token",
                                "Buffer", "Route",  "Filter", "Session", "Reader", "Writer",
                                "Policy", "Schema", "Index",  "Queue"};
    return kWords[below(kWords.size())];
  }

  void add_methods() {
    constexpr std::array kOwners{"Shop", "Shop", "System", "Microsoft.AspNetCore"};
    for (uint32_t i = 0; i < kMethods; ++i) {
      const std::string module = fmt::format("{}.{}", kOwners[below(kOwners.size())], word());
      const std::string type = word() + word() + word();
      const bool has_lines = module.starts_with("Shop");
      methods_.push_back(builder_.intern_frame({.function = fmt::format("Get{}{}", word(), i),
                                                .class_name = fmt::format("{}.{}", module, type),
                                                .module = module,
                                                .file = has_lines ? fmt::format("/src/{}.cs", type) : "",
                                                .line = has_lines ? static_cast<uint32_t>(1 + below(900)) : 0,
                                                .kind = FrameKind::managed}));
    }
    for (const auto& method : methods_) {
      for (uint32_t i = 0; i < kCallees; ++i) callees_[method].push_back(methods_[below(kMethods)]);
    }
  }

  // Each stack leaves an earlier one somewhere below the request pipeline, and goes on through the call
  // graph.
  void add_stacks(size_t count) {
    stacks_.emplace_back(methods_.begin(), methods_.begin() + kPipelineDepth);
    std::set<Path> known{stacks_.front()};
    while (stacks_.size() < count) {
      Path path = stacks_[below(stacks_.size())];
      path.resize(path.size() - skewed_below(path.size() - kPipelineDepth + 1));
      for (size_t more = 1 + below(20); more > 0 && path.size() < kDeepest; --more) {
        path.push_back(callees_[path.back()][below(kCallees)]);
      }
      if (known.insert(path).second) stacks_.push_back(std::move(path));
    }
  }

  // Every stack at least once, in no order: a real thread repeats itself, which would compress better.
  std::vector<size_t> pick_stacks(size_t samples) {
    std::vector<size_t> picks(samples);
    for (size_t i = 0; i < samples; ++i) picks[i] = i < stacks_.size() ? i : skewed_below(stacks_.size());
    std::ranges::shuffle(picks, random_);
    return picks;
  }

  Result<> write_chunks(AtomicFile& file, std::vector<size_t> picks) {
    std::vector<RecordingBuilder::ThreadKey> threads(kThreads);
    for (uint32_t i = 0; i < kThreads; ++i) {
      threads[i] = builder_.add_thread({.os_id = 100 + i, .name = ".NET TP Worker", .start_ns = kStartNs});
    }
    std::array<Tags, kThreads> serving;
    int64_t chunk_end_ns = kStartNs + kChunkNs;
    for (int64_t tick = 0; !picks.empty(); ++tick) {
      const int64_t now_ns = kStartNs + tick * kPeriodNs;
      const bool is_wall_tick = tick % 10 == 0;
      for (size_t i = 0; i < kThreads && !picks.empty(); ++i, picks.pop_back()) {
        const int64_t time_ns = now_ns + static_cast<int64_t>(below(kPeriodNs));
        const Path& path = stacks_[picks.back()];
        if (is_wall_tick) {
          serving[i] = begin_request(now_ns);
          builder_.observe_wall(threads[i], time_ns, path,
                                below(4) == 0 ? ThreadState::waiting : ThreadState::running);
        } else {
          builder_.add_sample(Event::cpu, threads[i], time_ns, kPeriodNs, path, serving[i]);
        }
      }
      if (is_wall_tick) builder_.count_wall_tick();
      if (tick % 50 == 0) builder_.add_process_span(kGcPauseSpan, now_ns, now_ns + kMillisecond);
      if (now_ns < chunk_end_ns && !picks.empty()) continue;
      HP_TRY(const std::string chunk, encode_chunk(builder_.cut(now_ns + kPeriodNs)));
      HP_CHECK(file.write(chunk));
      chunk_end_ns += kChunkNs;
    }
    return {};
  }

  // It has the thread's next nine samples, and one query.
  Tags begin_request(int64_t start_ns) {
    const Tags tags{
        {{kMethodLabel, "GET"}, {kPathLabel, fmt::format("/page{}", below(50))}},
        {{fmt::format("{:016x}{:016x}", random_(), random_()), fmt::format("{:016x}", random_())}}};
    const int64_t end_ns = start_ns + 9 * kPeriodNs + static_cast<int64_t>(below(kPeriodNs));
    Labels labels = tags.labels;
    labels[kActivity] = kQueryActivity;
    builder_.add_span(0, "select ?", start_ns, start_ns + kPeriodNs, labels, tags.contexts);
    labels[kActivity] = kRequestActivity;
    builder_.add_span(0, "GET " + labels[kPathLabel], start_ns, end_ns, labels, tags.contexts);
    return tags;
  }

  std::mt19937_64 random_{1};
  RecordingBuilder builder_{kStartNs,
                            "probe",
                            {Event::cpu, Event::wall},
                            Process{.pid = 100, .command = "dotnet Shop.dll", .runtime = "dotnet"}};
  Path methods_;
  std::map<profile::FrameRef, Path> callees_;
  std::vector<Path> stacks_;
};

}  // namespace
}  // namespace hotprobe

int main(int count, char** arguments) {
  using hotprobe::parse_number;
  const auto samples = count == 4 ? parse_number<size_t>(arguments[2]) : std::nullopt;
  const auto stacks = count == 4 ? parse_number<size_t>(arguments[3]) : std::nullopt;
  const hotprobe::Result<> written = samples && stacks
                                         ? hotprobe::Service().write(arguments[1], *samples, *stacks)
                                         : hotprobe::fail("usage: large_recording FILE SAMPLES STACKS");
  if (!written) fmt::print(stderr, "{}\n", written.error().message);
  return written ? 0 : 1;
}
