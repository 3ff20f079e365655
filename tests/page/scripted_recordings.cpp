// Writes recordings with known contents into the current folder. web/tests/scenarios.ts expects these
// figures.
#include <algorithm>

#include "base/file.h"
#include "profile/file_format.h"
#include "profile/marks.h"
#include "profile/request_spans.h"
#include "support/recordings.h"

namespace hotprobe::testing {
namespace {

using namespace profile;

constexpr uint64_t kRandomRecordings = 12;

// Ten seconds, with 15 s of CPU time.
Recording shop() {
  Script script;
  const ThreadIndex web = script.thread("web");
  script.cpu(web, "Shop.Main;Shop.Search:10;Shop.Score:21", 300);
  script.cpu(web, "Shop.Main;Shop.Search:10;Shop.Score:22", 100);
  script.cpu(web, "Shop.Main;Shop.Search:11;System.Text.Encode;memcpy", 200);
  script.cpu(web, "Shop.Main;Shop.Pay;Shop.Score:21", 100);
  script.cpu(web, "Shop.Main;Shop.Pay", 300);
  script.wall(web, "Shop.Main;Shop.Search:10", 60, ThreadState::running);
  script.wall(web, "Shop.Main;Shop.Pay", 40, ThreadState::running);

  const ThreadIndex jobs = script.thread("jobs");
  script.cpu(jobs, "Jobs.Run;Jobs.Walk;Jobs.Walk;Jobs.Even;Jobs.Odd;Jobs.Even;Jobs.Odd;Jobs.Leaf", 500);
  script.wall(jobs, "Jobs.Run;Jobs.Walk", 50, ThreadState::running);
  script.wall(jobs, "Jobs.Run;Jobs.Nap", 50);
  script.wall(script.thread("pool"), "System.Threading.LowLevelLifoSemaphore.Wait", 100);

  Recording& recording = script.recording;
  std::ranges::find(recording.frames, "memcpy", &Frame::function)->kind = FrameKind::native;
  const int64_t start = recording.start_ns;
  recording.processes.front().labels["container"] = "0123456789abcdef0123";
  recording.spans.push_back(
      {.start_ns = start + 5 * kSecond, .end_ns = start + 5'200 * kMillisecond, .name = "GC pause"});
  recording.losses.push_back({start + kSecond, start + 2 * kSecond, "the ring was full", 7});
  recording.notes.emplace_back("The rate was lowered to 49 Hz.");
  return recording;
}

// The second lasts twice as long, so that equal rates have unequal sums.
Recording side(bool after) {
  Script script;
  const ThreadIndex thread = script.thread("web");
  script.cpu(thread, "Shop.Main;Shop.Steady", after ? 810 : 400);
  script.cpu(thread, "Shop.Main;Shop.Grows", after ? 800 : 100);
  script.cpu(thread, "Shop.Main;Shop.Shrinks", after ? 90 : 300);
  script.cpu(thread, after ? "Shop.Main;Shop.Added" : "Shop.Main;Shop.Removed", after ? 300 : 200);
  return script.recording;
}

Recording starved() {
  Script script;
  for (int i = 0; i < 200; ++i) {
    script.wall(
        script.thread(".NET TP Worker"),
        "System.Threading.ThreadPoolWorkQueue.Dispatch;Shop.Checkout;System.Threading.Tasks.Task.Wait", 50);
  }
  return script.recording;
}

// Ten seconds of a thread that runs, then waits for a core, and then sleeps.
Recording crowded() {
  Script script;
  const ThreadIndex web = script.thread("web");
  script.wall(web, "Shop.Main;Shop.Search", 20, ThreadState::running);
  script.wall(web, "Shop.Main;Shop.Search", 30, ThreadState::runnable);
  script.wall(web, "Shop.Main;Shop.Nap", 50);
  script.recording.label_sets.push_back({{kMethodLabel, "GET"}, {kPathLabel, "/search"}});
  for (Sample& sample : script.recording.samples) sample.labels = 1;
  return script.recording;
}

// Ten seconds in which GET /orders runs a slow query five times, and GET /cart awaits a semaphore. The
// slowest request also computes and calls a server, and one thread waits for a lock throughout.
Recording served() {
  Script script;
  Recording& recording = script.recording;
  const int64_t start_ns = recording.start_ns;
  const auto labelled = [&](Labels labels) {
    labels.insert({{kMethodLabel, "GET"}, {kPathLabel, "/orders"}});
    recording.label_sets.push_back(std::move(labels));
    return static_cast<LabelSetId>(recording.label_sets.size() - 1);
  };
  const auto add_span = [&](std::string name, std::string_view activity, int64_t from_ms, int64_t to_ms) {
    recording.spans.push_back({kNoThread, start_ns + from_ms * kMillisecond, start_ns + to_ms * kMillisecond,
                               std::move(name),
                               labelled({{kActivity, std::string(activity)}, {kStatus, "200"}}),
                               static_cast<ContextId>(recording.contexts.size() - 1)});
  };
  for (int64_t number = 0; number < 5; ++number) {
    recording.contexts.push_back(
        {fmt::format("{:032x}", 0xabc0 + number), fmt::format("{:016x}", number + 1)});
    const int64_t from_ms = 2000 * number;
    add_span("GET /orders", kRequestActivity, from_ms, from_ms + (number == 0 ? 1000 : 500));
    add_span("select * from orders where id = ?", kQueryActivity, from_ms + (number == 0 ? 200 : 50),
             from_ms + (number == 0 ? 600 : 450));
    if (number == 0) add_span("HTTP carrier/quote", kQueryActivity, 700, 900);
  }
  const ThreadIndex web = script.thread("web");
  script.cpu(web, "Shop.Main;Shop.Orders:5", 10);
  for (Sample& sample : recording.samples)
    std::tie(sample.labels, sample.context) = std::pair(labelled({}), 1);
  script.cpu(web, "Shop.Main;Shop.Report:9", 30);
  script.wall(script.thread("waiter"), "Shop.Main;Shop.Count:3;System.Threading.Monitor.Enter", 100);
  recording.label_sets.push_back({{kHolderLabel, "Shop.Refresh (Shop.cs:8)"}});
  recording.samples.back().labels = recording.label_sets.size() - 1;
  recording.events.push_back(Event::alloc);
  recording.samples.push_back({.time_ns = start_ns + kSecond,
                               .weight = 1 << 20,
                               .thread = web,
                               .stack = script.stack("Shop.Main;Shop.Report:9;System.String"),
                               .event = Event::alloc});
  add_mark(recording, kAwaitSearchSpan, start_ns, {});
  add_mark(recording, kAwaitSpan, start_ns,
           {{"function", "Shop.Reserve"},
            {"file", "Shop.cs"},
            {"line", "7"},
            {"endpoint", "GET /cart"},
            {"call", "WaitAsync"},
            {"count", "12"}});
  add_mark(recording, kTriggerSpan, start_ns + kSecond,
           {{kTriggerRule, "request>900ms"}, {kTriggerCause, "GET /orders took 1.00 s"}});
  return recording;
}

// Its collections pause it for that many of its 100 tenths of a second.
Recording paused(int64_t tenths) {
  Script script;
  script.wall(script.thread("web"), "Shop.Main;Shop.Nap", 100);
  for (int64_t at = 0; at < tenths; ++at) {
    const int64_t start_ns = script.recording.start_ns + at * 400 * kMillisecond;
    script.recording.spans.push_back(
        {.start_ns = start_ns, .end_ns = start_ns + 100 * kMillisecond, .name = "GC pause"});
  }
  return script.recording;
}

// Markup in every text that a target can choose.
Recording hostile() {
  const std::string markup = "</script><img src=x onerror=alert(1)><!--@PAYLOAD@";
  Script script;
  const ThreadIndex thread = script.thread(markup);
  script.cpu(thread, "Shop.Evil:1", 100);
  script.wall(thread, "Shop.Evil:1", 10);
  Recording& recording = script.recording;
  recording.frames.front() = {
      .function = markup, .module = markup, .file = "<img src=x>", .line = 1, .kind = FrameKind::managed};
  recording.processes.front() = {.pid = 7,
                                 .command = markup,
                                 .runtime = markup,
                                 .version = markup,
                                 .labels = {{"container", markup}, {markup, markup}}};
  recording.spans.push_back({.start_ns = recording.start_ns, .end_ns = recording.end_ns, .name = markup});
  recording.losses.push_back({recording.start_ns, recording.end_ns, markup, 1});
  recording.notes.emplace_back(markup);
  recording.partial_reason = markup;
  return recording;
}

// Ten minutes in chunks of 10 s, as an agent sends them. The second release follows the first, and is slower.
Result<std::string> release(int number) {
  constexpr int64_t kChunks = 60;
  std::string bytes = encode_file_header();
  for (int64_t chunk = 0; chunk < kChunks; ++chunk) {
    Script script(Script::kStartNs + ((number - 1) * kChunks + chunk) * 10 * kSecond);
    script.recording.processes.front().pid += number;
    const ThreadIndex web = script.thread("web");
    script.cpu(web, "Shop.Main;Shop.Search", 60);
    script.cpu(web, "Shop.Main;Shop.Render", 40);
    script.cpu(web, "Shop.Main;Shop.Pay", number == 1 ? 100 : 50);
    if (number == 2) script.cpu(web, "Shop.Main;Shop.Search;Shop.Rank", 250);
    script.wall(script.thread("jobs"), "Jobs.Run;Jobs.Nap", 100);
    HP_TRY(const std::string encoded, encode_chunk(script.recording));
    bytes += encoded;
  }
  return bytes + encode_file_end();
}

Result<> save_bytes(const std::string& name, Result<std::string> encoded) {
  HP_TRY(const std::string bytes, std::move(encoded));
  HP_TRY(AtomicFile file, AtomicFile::create(name + ".hotprobe"));
  HP_CHECK(file.write(bytes));
  return file.commit();
}

Result<> save(const std::string& name, const Recording& recording) {
  return save_bytes(name, encode_file(recording));
}

Result<> save_all() {
  for (const int number : {1, 2}) HP_CHECK(save_bytes(fmt::format("release-{}", number), release(number)));
  HP_CHECK(save("shop", shop()));
  HP_CHECK(save("before", side(false)));
  HP_CHECK(save("after", side(true)));
  HP_CHECK(save("starved", starved()));
  HP_CHECK(save("crowded", crowded()));
  HP_CHECK(save("served", served()));
  for (const int tenths : {6, 20}) HP_CHECK(save(fmt::format("paused-{}", tenths), paused(tenths)));
  HP_CHECK(save("hostile", hostile()));
  HP_CHECK(save("empty", Script().recording));
  for (uint64_t seed = 0; seed < kRandomRecordings; ++seed) {
    Random random(seed);
    HP_CHECK(save(fmt::format("random-{}", seed), random_recording(random)));
  }
  return {};
}

}  // namespace
}  // namespace hotprobe::testing

int main() {
  const hotprobe::Result<> saved = hotprobe::testing::save_all();
  if (!saved) fmt::print(stderr, "{}\n", saved.error().message);
  return saved ? 0 : 1;
}
