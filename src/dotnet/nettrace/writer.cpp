#include "dotnet/nettrace/writer.h"

#include <utility>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::dotnet::nettrace {
namespace {

// Far above those of the runtime, which counts from 1.
constexpr uint32_t kFirstMetadataId = 1 << 28;
constexpr uint64_t kNoRealThread = 0x7FFFFFFF;
constexpr uint32_t kInformational = 4;
constexpr size_t kBlockBytes = 100'000;
constexpr uint32_t kWrittenBlockVersion = 2;
constexpr uint16_t kBlockHeaderBytes = 20;
constexpr uint16_t kCompressed = 1;
constexpr uint8_t kEveryRecordHas = 0xC1;  // a metadata id, the sorted mark and a payload size
constexpr uint8_t kFirstRecordHas = 0x06;  // a sequence number and the threads

void append_text(std::string& out, std::string_view text) {
  for (const char16_t unit : utf16_from_utf8(text)) append_raw(out, unit);
  append_raw(out, char16_t{0});
}

std::string describe_event(uint32_t metadata_id, std::string_view provider, uint32_t id, uint32_t version) {
  std::string payload;
  append_raw(payload, metadata_id);
  append_text(payload, provider);
  append_raw(payload, id);
  append_text(payload, "");
  append_raw(payload, uint64_t{0});  // keywords
  append_raw(payload, version);
  append_raw(payload, kInformational);
  append_raw(payload, uint32_t{0});  // fields
  return payload;
}

}  // namespace

void BlockWriter::add(std::string_view provider, uint32_t id, uint32_t version, std::string_view payload) {
  const auto [type, is_new] = metadata_ids_.try_emplace({std::string(provider), id, version},
                                                        kFirstMetadataId + metadata_ids_.size());
  if (is_new) {
    std::string record;
    append_record(record, 0, describe_event(type->second, provider, id, version));
    append_block("MetadataBlock", record);
  }
  append_record(records_, type->second, payload);
  ++events_;
  if (records_.size() >= kBlockBytes) append_block("EventBlock", std::exchange(records_, {}));
}

std::string BlockWriter::finish() && {
  if (!records_.empty()) append_block("EventBlock", records_);
  return std::move(blocks_);
}

// A record holds what differs from the one before it in its block.
void BlockWriter::append_record(std::string& records, uint32_t metadata_id, std::string_view payload) const {
  const bool is_first = records.empty();
  append_raw(records, static_cast<uint8_t>(kEveryRecordHas | (is_first ? kFirstRecordHas : 0)));
  append_uleb128(records, metadata_id);
  if (is_first) {
    for (const uint64_t value : {uint64_t{events_}, kNoRealThread, uint64_t{0}, kNoRealThread})
      append_uleb128(records, value);  // sequence number, capturing thread, CPU, thread
  }
  append_uleb128(records, is_first ? ticks_ : 0);
  append_uleb128(records, payload.size());
  records += payload;
}

void BlockWriter::append_block(std::string_view type, std::string_view records) {
  blocks_ += "\x05\x05\x01";
  append_raw(blocks_,
             std::array{kWrittenBlockVersion, kWrittenBlockVersion, static_cast<uint32_t>(type.size())});
  blocks_.append(type) += '\x06';
  append_raw(blocks_, static_cast<uint32_t>(kBlockHeaderBytes + records.size()));
  blocks_.append(-(offset_ + blocks_.size()) % 4, '\0');
  append_raw(blocks_, std::array{kBlockHeaderBytes, kCompressed});
  append_raw(blocks_, std::array{ticks_, ticks_});
  blocks_.append(records) += '\x06';
}

}  // namespace hotprobe::dotnet::nettrace
