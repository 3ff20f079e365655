#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/heap/gcdump.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr int32_t kOldestVersion = 9;
constexpr int32_t kVersion = 10;

// Groups of 7 bits, the most significant first, signed.
int32_t read_packed(ByteReader& in) {
  auto byte = in.read<uint8_t>();
  uint32_t value = (byte & 0x40 ? ~0x7FU : 0) | (byte & 0x7FU);
  for (int more = 4; byte & 0x80; --more) {
    if (more == 0) in.invalidate();
    byte = in.read<uint8_t>();
    value = value << 7 | (byte & 0x7FU);
  }
  return static_cast<int32_t>(value);
}

// Each UTF-16 unit is encoded as in UTF-8, also each half of a surrogate pair.
char16_t read_unit(ByteReader& in) {
  const auto first = in.read<uint8_t>();
  if (first < 0x80) return first;
  const uint32_t second = in.read<uint8_t>() & 0x3FU;
  if (first < 0xE0) return (first & 0x1FU) << 6 | second;
  return (first & 0x0FU) << 12 | second << 6 | (in.read<uint8_t>() & 0x3FU);
}

// What the length of a text counts.
enum class Lengths : uint8_t { utf16_units, bytes };

class GcdumpReader {
 public:
  GcdumpReader(std::string_view bytes, Lengths lengths) : in_(bytes), lengths_(lengths) {}

  Result<Graph> read() && {
    in_.skip(kGcdumpMagic.size() - 3);
    HP_TRY(const Versions dump, open("GCHeapDump"));
    if (dump.written < kOldestVersion || dump.least_reader > kVersion)
      return fail("it is a .gcdump of version {}; versions 9 and 10 can be read", dump.written);
    HP_TRY(const Versions graph, open("Graphs.MemoryGraph"));
    if (graph.least_reader > 0)
      return fail("it is a dump of .NET Native or a later format, which cannot be read");
    in_.skip(sizeof(int64_t));
    graph_.root = in_.read<uint32_t>();
    HP_CHECK(read_types());
    HP_CHECK(read_nodes());
    HP_CHECK(read_addresses());
    HP_CHECK(read_tail(graph.written));
    return std::move(graph_);
  }

 private:
  struct Versions {
    int32_t written = 0;
    int32_t least_reader = 0;
  };

  Failure corrupt(std::string_view what) const { return corrupt_at(in_.offset(), what); }
  Failure corrupt_at(size_t offset, std::string_view what) const {
    if (!in_.ok()) return fail("the .gcdump is cut short at offset {}", in_.offset());
    return fail("the .gcdump is corrupt at offset {}: {}", offset, what);
  }

  std::string text() {
    const auto length = in_.read<int32_t>();
    if (lengths_ == Lengths::bytes) return valid_utf8(in_.bytes(std::max(length, 0)));
    std::u16string units;
    while (std::ssize(units) < length && in_.ok()) units += read_unit(in_);
    return utf8_from_utf16(units);
  }

  Result<Versions> open(std::string_view name) {
    const bool begins = in_.bytes(3) == kGcdumpMagic.substr(kGcdumpMagic.size() - 3);
    const Versions versions{in_.read<int32_t>(), in_.read<int32_t>()};
    if (!begins || text() != name || in_.read<uint8_t>() != 6) return corrupt(fmt::format("no {}", name));
    return versions;
  }

  // The count of items that take at least `item_bytes` each.
  Result<uint32_t> count_of(std::string_view what, size_t item_bytes) {
    const auto count = in_.read<uint32_t>();
    if (in_.ok() && count <= in_.remaining() / item_bytes) return count;
    return corrupt_at(
        in_.offset() - 4,
        fmt::format("{} {} do not fit in the rest of the file, which may be cut short", count, what));
  }

  Result<> read_types() {
    HP_TRY(const uint32_t count, count_of("types", 12));
    for (uint32_t type = 0; type < count && in_.ok(); ++type) {
      std::string name = text();
      usual_sizes_.push_back(std::max(in_.read<int32_t>(), 0));
      const std::string path = text();
      graph_.types.push_back(type_from_file(std::move(name), path));
    }
    return {};
  }

  Result<> read_nodes() {
    HP_TRY(const uint32_t count, count_of("nodes", 12));
    if (graph_.root >= count) return corrupt("its root is not among its nodes");
    ByteReader offsets(in_.bytes(uint64_t{count} * 4));
    HP_TRY(const uint32_t length, count_of("bytes of nodes", 1));
    const size_t start = in_.offset();
    ByteReader blob(in_.bytes(length));
    graph_.type.reserve(count);
    graph_.size.reserve(count);
    graph_.first_edge.reserve(count + 1);
    for (NodeId node = 0; node < count; ++node) {
      const auto offset = offsets.read<uint32_t>();
      blob.seek(offset);
      if (!read_node(blob, count, length))
        return corrupt_at(start + offset, fmt::format("node {} is malformed", node));
    }
    return {};
  }

  // Nodes may share their bytes, so `most_edges` keeps a small file from making a huge graph.
  bool read_node(ByteReader& blob, uint32_t nodes, size_t most_edges) {
    const NodeId node = graph_.nodes();
    const auto head = static_cast<uint32_t>(read_packed(blob));
    const TypeId type = head >> 1;
    if (type >= usual_sizes_.size()) return false;
    graph_.type.push_back(type);
    graph_.size.push_back(static_cast<uint32_t>(head & 1 ? read_packed(blob) : usual_sizes_[type]));
    const auto children = static_cast<uint32_t>(read_packed(blob));
    if (children > most_edges - graph_.edges.size()) return false;
    for (uint32_t index = 0; index < children && blob.ok(); ++index) {
      const NodeId child = node + static_cast<uint32_t>(read_packed(blob));
      if (child >= nodes) return false;
      graph_.edges.push_back(child);
    }
    graph_.first_edge.push_back(static_cast<uint32_t>(graph_.edges.size()));
    return blob.ok();
  }

  Result<> read_addresses() {
    HP_TRY(const uint32_t count, count_of("addresses", 8));
    graph_.address.resize(graph_.nodes());
    for (NodeId node = 0; node < count; ++node) {
      const auto address = in_.read<uint64_t>();
      if (node < graph_.nodes()) graph_.address[node] = address;
    }
    return {};
  }

  Result<> read_tail(int32_t graph_version) {
    auto tag = in_.read<uint8_t>();
    if (graph_version >= 1 && tag == 8) {
      in_.skip(1);
      tag = in_.read<uint8_t>();
    }
    if (tag != 6) return corrupt("its graph does not end where it should");
    graph_.wide_pointers = in_.read<uint8_t>() != 0;
    const auto multiplier = in_.read<float>();
    if (!in_.ok()) return corrupt("");
    if (multiplier > 1.001F) {
      graph_.notes.push_back(fmt::format(
          "the file holds a sample of about 1 in {:.1f} objects; the figures are those of the sample",
          multiplier));
    }
    return {};
  }

  ByteReader in_;
  Lengths lengths_;
  Graph graph_;
  std::vector<int32_t> usual_sizes_;
};

}  // namespace

bool is_gcdump(std::string_view start) {
  constexpr size_t kNameOffset = kGcdumpMagic.size() + 12;
  return start.starts_with(kGcdumpMagic) && start.size() > kNameOffset &&
         start.substr(kNameOffset).starts_with("GCHeap");
}

Result<Graph> read_gcdump(std::string_view bytes) {
  if (!is_gcdump(bytes)) return fail("it is not a .gcdump file");
  Result<Graph> graph = GcdumpReader(bytes, Lengths::utf16_units).read();
  // hotprobe 0.1 counted bytes. The writer's name is among the last bytes of a file.
  constexpr size_t kTailBytes = 32;
  if (graph || !bytes.substr(bytes.size() - kTailBytes).contains("hotprobe")) return graph;
  Result<Graph> older = GcdumpReader(bytes, Lengths::bytes).read();
  return older ? std::move(older) : std::move(graph);
}

}  // namespace hotprobe::dotnet::heap
