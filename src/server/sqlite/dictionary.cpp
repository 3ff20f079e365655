#include "server/sqlite/dictionary.h"

#include <ranges>

#include "server/packing.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::sqlite {

using namespace profile;

namespace {

enum Column : uint8_t { kFrames, kCallers, kStackFrames, kColumns };
constexpr int64_t kMaxLooseSegments = 128;

// Stored nowhere, so it may differ between builds.
uint64_t hash_of(std::string_view frame) {
  return std::hash<std::string_view>()(frame);
}

}  // namespace

Result<Dictionary> Dictionary::load(Database& database, int64_t part,
                                    const std::function<Result<>(uint64_t bytes)>& admit) {
  Dictionary dictionary;
  const auto add = [&](const Row& row) -> Result<> {
    if (admit) HP_CHECK(admit(unpacked_size(row.bytes(0))));
    return dictionary.add_segment(row.bytes(0));
  };
  HP_CHECK(database.each("SELECT data FROM segments WHERE part = ? ORDER BY id", {part}, add));
  for (StackId id = 1; id < dictionary.stacks_.size(); ++id) {
    const Stack& stack = dictionary.stacks_[id];
    if (stack.caller >= id || stack.frame >= dictionary.frame_count()) return damaged_blob();
  }
  return dictionary;
}

Result<> Dictionary::add_segment(std::string_view blob) {
  HP_TRY(Columns in, Columns::unpack(blob, kColumns));
  while (!in[kFrames].at_end()) add_frame(read_text(in[kFrames]));
  for (uint64_t caller = 0; !in[kCallers].at_end();) {
    caller += in[kCallers].zigzag();
    add_stack({static_cast<StackId>(caller), static_cast<FrameId>(in[kStackFrames].uleb128())});
  }
  return in.check();
}

Result<std::string> Dictionary::as_segment() const {
  std::array<std::string, kColumns> out;
  for (FrameId id = 0; id < frame_count(); ++id) append_text(out[kFrames], frame(id));
  for (size_t i = 1; i < stacks_.size(); ++i) {
    append_zigzag(out[kCallers], uint64_t{stacks_[i].caller} - stacks_[i - 1].caller);
    append_uleb128(out[kStackFrames], stacks_[i].frame);
  }
  return pack_columns(out);
}

void Dictionary::add_frame(std::string_view bytes) {
  frame_bytes_ += bytes;
  frame_ends_.push_back(frame_bytes_.size());
}

std::string_view Dictionary::frame(FrameId id) const {
  const size_t start = id == 0 ? 0 : frame_ends_[id - 1];
  return std::string_view(frame_bytes_).substr(start, frame_ends_[id] - start);
}

Result<DictionaryWriter> DictionaryWriter::load(Database& database, int64_t part) {
  HP_TRY(const Dictionary stored, Dictionary::load(database, part));
  HP_TRY(const auto loose, database.number("SELECT count(*) FROM segments WHERE part = ? AND loose", {part}));
  DictionaryWriter writer;
  writer.part_ = part;
  writer.loose_segments_ = loose.value_or(0);
  writer.stacks_ = stored.stacks();
  for (; writer.frame_count_ < stored.frame_count(); ++writer.frame_count_) {
    const std::string_view frame = stored.frame(writer.frame_count_);
    writer.frame_ids_.emplace(hash_of(frame), writer.frame_count_);
    writer.frame_bytes_ += frame.size();
  }
  return writer;
}

Result<std::vector<uint64_t>> DictionaryWriter::add(Database& database, const Recording& recording) {
  Dictionary news;
  std::vector<FrameId> frames;
  frames.reserve(recording.frames.size());
  std::string bytes;
  for (const Frame& frame : recording.frames) {
    bytes.clear();
    append_frame(bytes, frame);
    const auto [entry, added] = frame_ids_.try_emplace(hash_of(bytes), frame_count_);
    frames.push_back(entry->second);
    if (!added) continue;
    news.add_frame(bytes);
    ++frame_count_;
    frame_bytes_ += bytes.size();
  }

  const size_t known = stacks_.size();
  std::vector<uint64_t> ids(recording.stacks.size(), kEmptyStack);
  for (StackId id = 1; id < ids.size(); ++id) {
    const Stack& stack = recording.stacks[id];
    ids[id] = stack_ids_.intern(stacks_, Stack{static_cast<StackId>(ids[stack.caller]), frames[stack.frame]});
  }
  if (stacks_.size() == known && news.frame_count() == 0) return ids;

  for (const Stack& stack : std::span(stacks_).subspan(known)) news.add_stack(stack);
  HP_TRY(const std::string segment, news.as_segment());
  HP_CHECK(database.run("INSERT INTO segments (part, loose, data) VALUES (?, 1, ?)", {part_, segment}));
  if (++loose_segments_ >= kMaxLooseSegments) HP_CHECK(join_loose_segments(database));
  return ids;
}

// They are always the last ones, so the order stays.
Result<> DictionaryWriter::join_loose_segments(Database& database) {
  Dictionary joined;
  HP_CHECK(database.each("SELECT data FROM segments WHERE part = ? AND loose ORDER BY id", {part_},
                         [&](const Row& row) { return joined.add_segment(row.bytes(0)); }));
  HP_TRY(const std::string segment, joined.as_segment());
  HP_CHECK(database.run("DELETE FROM segments WHERE part = ? AND loose", {part_}));
  loose_segments_ = 0;
  return database.run("INSERT INTO segments (part, loose, data) VALUES (?, 0, ?)", {part_, segment});
}

void StackCopier::use(const Dictionary& dictionary) {
  dictionary_ = &dictionary;
  stack_places_.assign(dictionary.stacks().size(), kEmptyStack);
  frame_places_.assign(dictionary.frame_count(), 0);
  copied_.clear();
}

void StackCopier::start_over() {
  for (const StackId id : copied_) stack_places_[id] = frame_places_[dictionary_->stacks()[id].frame] = 0;
  copied_.clear();
}

FrameId StackCopier::copy_frame(FrameId id) {
  FrameId& place = frame_places_[id];
  if (place == 0 && sources_ == Sources::several) {
    place = frames_.intern(into_.frames, decode_frame(dictionary_->frame(id))) + 1;
  } else if (place == 0) {
    into_.frames.push_back(decode_frame(dictionary_->frame(id)));
    place = into_.frames.size();
  }
  return place - 1;
}

Result<StackId> StackCopier::copy(uint64_t id) {
  const std::vector<Stack>& stored = dictionary_->stacks();
  if (id >= stored.size()) return damaged_blob();
  path_.clear();
  for (auto at = static_cast<StackId>(id); at != kEmptyStack && stack_places_[at] == kEmptyStack;
       at = stored[at].caller)
    path_.push_back(at);
  for (const StackId at : std::views::reverse(path_)) {
    const Stack stack{stack_places_[stored[at].caller], copy_frame(stored[at].frame)};
    if (sources_ == Sources::several) {
      stack_places_[at] = stacks_.intern(into_.stacks, stack);
    } else {
      stack_places_[at] = into_.stacks.size();
      into_.stacks.push_back(stack);
    }
    copied_.push_back(at);
  }
  return stack_places_[id];
}

}  // namespace hotprobe::server::sqlite
