#include <gmock/gmock.h>

#include "base/bytes.h"
#include "base/file.h"
#include "profile/chunk_body.h"
#include "profile/file_format.h"
#include "profile/merger.h"
#include "support/recordings.h"

namespace hotprobe::profile {
namespace {

using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;
using testing::Script;

Recording with_every_field(Random& random) {
  Recording recording = testing::random_recording(random);
  const auto text = [&] { return valid_utf8(random.bytes(12)); };
  const auto time = [&] { return static_cast<int64_t>(random.below(uint64_t{1} << 55)); };
  recording.processes[0] = {1, 2, time(), text(), text(), text(), {{text(), text()}}, {{"host", text()}}};
  recording.threads[0] = {random.any(), 0, 3, 4, text(), time(), time(), true, false, true};
  recording.frames[0] = {"f", text(), text(), text(), 9, FrameKind::stub, text()};
  recording.label_sets.push_back({{"url", text()}});
  recording.samples[0].labels = 1;
  recording.samples[0].thread = kNoThread;
  recording.spans = {{0, time(), time(), text(), 1}, {kNoThread, time(), time(), text(), 0}};
  recording.counters = {{time(), text(), -1.5}};
  recording.losses = {{time(), time(), text(), 5}};
  recording.usage = {0.25, true, time(), 7, 6, time(), time(), time()};
  if (random.one_in(2)) recording.usage.cost_ns.reset();
  if (random.one_in(2)) recording.usage.requests = random.below(1000);
  if (random.one_in(2)) recording.frames.back().owner = Owner::library;
  recording.cleanup = Cleanup::inert_copy;
  recording.notes = {{text(), static_cast<NoteKind>(random.below(4))}};
  recording.end_reason = static_cast<EndReason>(random.below(7));
  recording.partial_reason = text();
  return recording;
}

std::string error_of(std::string_view file) {
  const Result<Recording> decoded = decode_file(file);
  return decoded ? "accepted" : decoded.error().message;
}

Recording chunk_with(int64_t start_ns, std::string_view stack, int samples) {
  Script script(start_ns);
  script.cpu(script.thread("worker"), stack, samples);
  return script.recording;
}

TEST(File, KeepsEveryField) {
  for_seeds(100, [](Random& random) {
    const Recording recording = with_every_field(random);
    EXPECT_TRUE(decode_file(encode_file(recording).value()).value() == recording);
  });
}

TEST(File, CutAnywhereOpensToItsLastWholeChunkAndIsPartial) {
  const std::string first = encode_file_header() + encode_chunk(chunk_with(kSecond, "A.a", 3)).value();
  const std::string both = first + encode_chunk(chunk_with(2 * kSecond, "A.b", 4)).value();
  const std::string whole = both + encode_file_end();
  EXPECT_EQ(decode_file(whole).value().partial_reason, "");
  for (size_t size = 0; size < whole.size(); ++size) {
    if (size < encode_file_header().size()) {
      EXPECT_THAT(error_of(whole.substr(0, size)), HasSubstr("inside its header"));
      continue;
    }
    const Recording salvaged = decode_file(whole.substr(0, size)).value();
    EXPECT_THAT(salvaged.partial_reason, HasSubstr("cut short"));
    EXPECT_EQ(salvaged.samples.size(), size >= both.size() ? 7 : size >= first.size() ? 3 : 0) << size;
    EXPECT_EQ(salvaged.start_ns, size >= first.size() ? kSecond : 0);
  }
}

TEST(File, AnyChangedByteIsRefusedByOffset) {
  const std::string first = encode_file_header() + encode_chunk(chunk_with(kSecond, "A.a", 3)).value();
  const std::string both = first + encode_chunk(chunk_with(2 * kSecond, "A.b", 4)).value();
  for (size_t at = 0; at < both.size() + encode_file_end().size(); ++at) {
    std::string file = both + encode_file_end();
    file[at] ^= 0x10;
    const bool in_second = at >= first.size() && at < both.size();
    EXPECT_THAT(error_of(file), HasSubstr(in_second ? fmt::format("offset {}:", first.size()) : "offset"))
        << at;
  }
  EXPECT_THAT(error_of(both + encode_file_end() + "x"), HasSubstr("after the end marker"));
}

// Written by `hotprobe record` on the test workload. Files that people have kept must always open.
TEST(File, OpensARealRecordingOfVersion1) {
  const auto bytes = read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/version-1.hotprobe", 1 << 20);
  const Recording recording = decode_file(bytes.value()).value();
  EXPECT_EQ(recording.processes.at(0).version, "10.0.0");
  EXPECT_EQ(recording.cleanup, Cleanup::verified);
  EXPECT_EQ(recording.partial_reason, "");
  const auto burns = [&](const Sample& sample) {
    return sample.event == Event::cpu && recording.threads.at(sample.thread).name == "spinner-0" &&
           recording.frames[recording.stacks[sample.stack].frame].name() == "Workloads.Cpu.Burn";
  };
  EXPECT_EQ(std::ranges::count_if(recording.samples, burns), 23);
}

TEST(File, NamesANewerVersion) {
  std::string file(kFileMagic);
  append_raw(file, kFileVersion + 1);
  EXPECT_THAT(error_of(file), HasSubstr("format version 2"));
}

TEST(File, RefusesWhatIsOutOfRange) {
  const std::vector<void (*)(Recording&)> faults{
      [](Recording& r) { r.samples[0].stack = 99; },
      [](Recording& r) { r.samples[0].thread = 1; },
      [](Recording& r) { r.samples[0].labels = 1; },
      [](Recording& r) { r.samples[0].weight = -1; },
      [](Recording& r) { r.samples[0].weight = r.samples[1].weight = kMaxQuantity; },
      [](Recording& r) { r.samples[0].event = std::bit_cast<Event>(uint8_t{9}); },
      [](Recording& r) { r.stacks[1].caller = 1; },
      [](Recording& r) { r.stacks[1].frame = 9; },
      [](Recording& r) { r.stacks.clear(); },
      [](Recording& r) { r.threads[0].process = 1; },
      [](Recording& r) { r.spans.push_back({.thread = 1}); },
      [](Recording& r) {
        while (r.stacks.size() <= kMaxStackDepth + 1) r.stacks.push_back({StackId(r.stacks.size() - 1), 0});
      },
  };
  for (const auto fault : faults) {
    Recording recording = chunk_with(kSecond, "A.a", 2);
    fault(recording);
    EXPECT_THAT(error_of(encode_file(recording).value()), HasSubstr("corrupt at offset 16"));
  }
}

TEST(Body, SkipsSectionsOfLaterWriters) {
  const Recording recording = chunk_with(kSecond, "A.a", 2);
  EXPECT_TRUE(decode_body(encode_body(recording).value() + "\x40\x03new").value() == recording);
}

TEST(Body, RefusesACountThatItsBytesCannotHold) {
  EXPECT_FALSE(decode_body("\x07\x05\xff\xff\xff\xff\x0f"));
}

TEST(Body, WhatPassesValidationAfterDamageCanBeMerged) {
  int accepted = 0;
  for_seeds(1000, [&](Random& random) {
    const auto chunk = decode_body(random.damaged(encode_body(with_every_field(random)).value()));
    if (!chunk || !Validator().check(*chunk)) return;
    ++accepted;
    Merger merger;
    merger.add(*chunk);
    EXPECT_EQ(merger.merged().samples.size(), chunk->samples.size());
  });
  EXPECT_GT(accepted, 0);
}

TEST(Merger, JoinsThreadsStacksAndUsage) {
  Recording first = chunk_with(kSecond, "A.Main;A.a", 2);
  Recording second = chunk_with(2 * kSecond, "A.Main;A.b", 1);
  first.usage = {.cpu_limit = 2, .process_cpu_ns = 10, .cost_ns = 1, .longest_pause_ns = 9};
  second.usage = {.cpu_limit = 2, .process_cpu_ns = 20, .cost_ns = 2, .longest_pause_ns = 4};
  second.threads[0].name = "renamed";
  second.cleanup = Cleanup::verified;
  Merger merger;
  merger.add(std::move(first));
  merger.add(second);
  const Recording merged = std::move(merger).take();
  ASSERT_EQ(merged.threads.size(), 1);
  EXPECT_EQ(merged.threads[0].name, "renamed");
  EXPECT_EQ(merged.frames.size(), 3);
  EXPECT_EQ(merged.frames[merged.frames_of(merged.samples[2].stack).back()].name(), "A.b");
  EXPECT_EQ(merged.usage, (Usage{.cpu_limit = 2, .process_cpu_ns = 30, .cost_ns = 3, .longest_pause_ns = 9}));
  EXPECT_EQ(merged.cleanup, Cleanup::verified);
  EXPECT_EQ(merged.start_ns, kSecond);
  EXPECT_EQ(merged.end_ns, second.end_ns);
}

TEST(File, AChunkWithoutKindsGetsThemFromItsWordsAndKeepsItsBytes) {
  using namespace std::string_view_literals;
  // The first section: times, engine, clean-up, partial reason, events, notes, and 16 bytes of usage.
  const std::string facts = std::string(4, '\0') + "\x12the process exited" + '\0' +
                            "\x02\x11names are missing\x0eleft out are x" + std::string(16, '\0');
  const std::string old = std::string{1, static_cast<char>(facts.size())} + facts;
  const Recording chunk = decode_body(old).value();
  EXPECT_EQ(chunk.end_reason, EndReason::target_gone);
  EXPECT_EQ(chunk.notes, (std::vector<Note>{{"names are missing", NoteKind::missing_names},
                                            {"left out are x", NoteKind::left_out}}));
  const std::string again = encode_body(chunk).value();
  EXPECT_TRUE(again.starts_with(old));

  Recording other = chunk;
  other.notes[0].kind = NoteKind::other;
  const std::string with_kinds = encode_body(other).value();
  EXPECT_EQ(with_kinds, again + std::string("\x0d\x03\x01\x00\x02"sv));
  EXPECT_EQ(decode_body(with_kinds).value(), other);
}

TEST(Merger, CountsRequestsOnlyIfEveryChunkDid) {
  Recording counted;
  counted.usage.requests = 7;
  Merger merger;
  merger.add(counted);
  merger.add(counted);
  EXPECT_EQ(merger.merged().usage.requests, 14);
  merger.add(Recording{});
  merger.add(counted);
  EXPECT_EQ(merger.merged().usage.requests, std::nullopt);
}

TEST(Merger, TotalsDoNotGrowWithTimeOrThreadChurn) {
  Merger merger(Merger::Keep::totals);
  for (int i = 0; i < 100; ++i) {
    Recording chunk = chunk_with(i * kSecond, "A.a", 5);
    chunk.threads[0].id = i;
    merger.add(chunk);
  }
  ASSERT_EQ(merger.merged().samples.size(), 1);
  EXPECT_EQ(merger.merged().samples[0].count, 500);
  EXPECT_EQ(merger.merged().samples[0].weight, 500 * Script::kCpuPeriodNs);
}

}  // namespace
}  // namespace hotprobe::profile
