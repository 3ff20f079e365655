// Replays the chunks of a real recording as those of many processes, for bench/server.py.
//   server_load fill FILE STORE DATA SERVICE PROCESSES FROM TO   straight into a store, and rolls it up
//   server_load fill-requests ...                                the same, with 500 endpoints and a trace for
//   each sample server_load send FILE URL PROCESSES ROUNDS                   over HTTP, a round every 10 s
#include <algorithm>
#include <ctime>
#include <random>
#include <thread>

#include "base/text.h"
#include "cli/commands/server_parts.h"
#include "formats/input.h"
#include "formats/pprof.h"
#include "profile/file_format.h"
#include "profile/merger.h"
#include "server/client/client.h"
#include "server/packing.h"
#include "server/upload.h"

namespace hotprobe {
namespace {

using namespace profile;

constexpr int64_t kChunkS = 10;
constexpr uint32_t kVariants = 32;
constexpr size_t kEndpoints = 500;
constexpr size_t kProcessesInService = 20;
// Enough that the wait for a batch does not set the pace.
constexpr size_t kSenders = 100;
constexpr size_t kMaxConnections = 4000;

// Replayed as they are, a few chunks would never bring a new stack, and dictionaries and roll-ups would stay
// unrealistically small. So a stack that the whole recording has only once stands for kVariants rare ones.
struct Replayed {
  Recording recording;
  std::vector<Stack> rare;  // as recorded
  size_t first_variant = recording.stacks.size();

  void move_to(int64_t time_s, uint32_t pid, std::mt19937& dice) {
    const int64_t shift_ns = time_s * kSecond - recording.start_ns;
    recording.start_ns += shift_ns;
    recording.end_ns += shift_ns;
    recording.processes.front().pid = pid;
    for (Sample& sample : recording.samples) sample.time_ns += shift_ns;
    for (Thread& thread : recording.threads) thread.end_ns += shift_ns;
    for (Span& span : recording.spans) span.start_ns += shift_ns, span.end_ns += shift_ns;
    for (size_t i = 0; i < rare.size(); ++i)
      recording.stacks[first_variant + i].frame =
          (rare[i].frame + dice() % kVariants) % recording.frames.size();
  }
};

Result<std::vector<Replayed>> load(const std::string& path) {
  std::vector<Replayed> chunks;
  Merger whole;
  HP_CHECK(formats::read_profile(path, {}, [&](const Recording& chunk) -> Result<> {
    if (chunk.end_ns - chunk.start_ns < (kChunkS - 1) * kSecond) return {};
    whole.add(chunk);
    chunks.push_back({chunk});
    return {};
  }));
  if (chunks.empty()) return fail("{} has no chunk of 10 s", path);
  std::vector<uint32_t> seen(whole.merged().stacks.size());
  for (const Sample& sample : whole.merged().samples) ++seen[sample.stack];
  auto merged = whole.merged().samples.begin();
  for (auto& [recording, rare, first_variant] : chunks) {
    for (Sample& sample : recording.samples) {
      if (seen[(merged++)->stack] > 1 || sample.stack == kEmptyStack) continue;
      rare.push_back(recording.stacks[sample.stack]);
      sample.stack = recording.stacks.size();
      recording.stacks.push_back(rare.back());
    }
  }
  return chunks;
}

double cpu_seconds() {
  return static_cast<double>(clock()) / CLOCKS_PER_SEC;
}

Result<double> mean_pprof_bytes(const std::vector<Replayed>& chunks) {
  size_t bytes = 0;
  for (const Replayed& chunk : chunks) {
    HP_CHECK(formats::write_pprof(chunk.recording, std::nullopt, [&](std::string_view piece) -> Result<> {
      bytes += piece.size();
      return {};
    }));
  }
  return static_cast<double>(bytes) / static_cast<double>(chunks.size());
}

void give_requests(Recording& recording, std::mt19937& dice) {
  const size_t first = recording.label_sets.size();
  for (size_t at = 0; at < kEndpoints; ++at)
    recording.label_sets.push_back(
        {{kMethodLabel, "GET"}, {kPathLabel, fmt::format("/page{}", at)}, {kRoutedLabel, "true"}});
  const auto digits = [&] { return fmt::format("{:08x}{:08x}", dice(), dice()); };
  for (Sample& sample : recording.samples) {
    if (sample.event != Event::cpu) continue;
    sample.labels = first + dice() % kEndpoints;
    sample.context = recording.contexts.size();
    recording.contexts.push_back({digits() + digits(), digits()});
  }
}

// Skips only the decoding of each upload, which a week of them has no time for.
Result<> fill(const std::vector<Replayed>& chunks, server::Store& store, const std::string& service,
              int64_t processes, int64_t from_s, int64_t to_s, bool with_requests) {
  HP_TRY(const double pprof_bytes, mean_pprof_bytes(chunks));
  struct Slot {
    server::Profile profile;
    std::vector<Stack> rare;
    size_t first_variant;
  };
  std::mt19937 dice(1);
  std::vector<Slot> slots;
  while (slots.size() < 256) {
    Replayed chunk = chunks[slots.size() % chunks.size()];
    if (with_requests) give_requests(chunk.recording, dice);
    HP_TRY(const std::string file, encode_file(chunk.recording));
    auto prepared = server::prepare({service, {}, file, time(nullptr)}, 1 << 28);
    if (!prepared) return fail("{}", prepared.error().message);
    slots.push_back({std::move(prepared->profiles[0]), chunk.rare, chunk.first_variant});
  }
  const std::string trace_id = slots.front().profile.recording.contexts.back().trace_id;

  std::vector<const server::Profile*> batch;
  const int64_t count = (to_s - from_s) / kChunkS * processes;
  for (int64_t n = 0; n < count; ++n) {
    auto& [profile, rare, first_variant] = slots[batch.size()];
    const auto pid = static_cast<uint32_t>(1 + n % processes);
    profile.time_s = from_s + n / processes * kChunkS;
    Replayed replayed{std::move(profile.recording), std::move(rare), first_variant};
    replayed.move_to(profile.time_s, pid, dice);
    profile.recording = std::move(replayed.recording);
    rare = std::move(replayed.rare);
    profile.labels["pid"] = std::to_string(pid);
    profile.series_id = server::digest_of({service, profile.labels["pid"]});
    profile.id = server::digest_of({service, std::to_string(n)});
    // The ids come again with their slot, but only the first profile is to be found by them.
    if (n > 0) std::ranges::generate(profile.trace_keys, std::ref(dice));
    batch.push_back(&profile);
    if (batch.size() == slots.size() || n == count - 1) HP_CHECK(store.add(std::exchange(batch, {})));
  }

  const double before_s = cpu_seconds();
  for (bool more = true; more;) {
    HP_TRY(more, store.maintain(time(nullptr) + 60, {}));
  }
  fmt::print("{{\"profiles\": {}, \"rollup_cpu_seconds\": {}, \"pprof_bytes\": {}, \"trace_id\": \"{}\"}}\n",
             count, cpu_seconds() - before_s, pprof_bytes * static_cast<double>(count), trace_id);
  return {};
}

// Each process has a connection of its own, up to the server's limit.
Result<> send_share(std::vector<Replayed> chunks, const std::string& url, size_t sender, size_t processes,
                    size_t rounds) {
  std::mt19937 dice(sender);
  std::vector<server::Client> clients;
  const int64_t start_ns = monotonic_ns();
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t process = sender; process < processes; process += kSenders) {
      const size_t place = process % kMaxConnections / kSenders;
      if (place == clients.size()) {
        HP_TRY(server::Client client, server::Client::create(url, {}));
        clients.push_back(std::move(client));
      }
      sleep_ns(start_ns +
               static_cast<int64_t>((round * processes + process) * (kChunkS * kSecond / processes)) -
               monotonic_ns());
      Replayed& chunk = chunks[dice() % chunks.size()];
      chunk.move_to(time(nullptr) - kChunkS, static_cast<uint32_t>(1 + process), dice);
      HP_TRY(const std::string file, encode_file(chunk.recording));
      const server::UploadOutcome outcome =
          clients[place].upload(fmt::format("live-{}", process / kProcessesInService),
                                {{"pod", fmt::format("pod-{}", process)}}, file);
      if (outcome.kind != server::UploadOutcome::Kind::stored) return Failure(outcome.error);
    }
  }
  return {};
}

Result<> send(const std::vector<Replayed>& chunks, const std::string& url, size_t processes, size_t rounds) {
  std::vector<Result<>> results(kSenders);
  {
    std::vector<std::jthread> senders;
    senders.reserve(kSenders);
    for (size_t i = 0; i < kSenders; ++i)
      senders.emplace_back([&, i] { results[i] = send_share(chunks, url, i, processes, rounds); });
  }
  for (const Result<>& result : results) HP_CHECK(result);
  return {};
}

Result<> run(const std::vector<std::string>& words) {
  const bool sends = words.size() == 5 && words[0] == "send";
  if (!sends && !(words.size() == 8 && words[0].starts_with("fill")))
    return fail("see the top of server_load.cpp for its usage");
  const auto number = [&](size_t place) { return parse_number<int64_t>(words[place]).value_or(1); };
  HP_TRY(const std::vector<Replayed> chunks, load(words[1]));
  if (sends) return send(chunks, words[2], number(3), number(4));
  HP_TRY(const auto store, cli::open_store(words[2], words[3]));
  return fill(chunks, *store, words[4], number(5), number(6), number(7), words[0] != "fill");
}

}  // namespace
}  // namespace hotprobe

int main(int argc, char** argv) try {
  const hotprobe::Result<> result = hotprobe::run({argv + 1, argv + argc});
  if (!result) fmt::print(stderr, "server_load: {}\n", result.error().message);
  return result ? 0 : 1;
} catch (const std::exception& exception) {
  std::fprintf(stderr, "server_load: %s\n", exception.what());
  return 1;
}
