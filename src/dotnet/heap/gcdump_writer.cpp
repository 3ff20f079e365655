#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/heap/gcdump.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr uint64_t kLargest = INT32_MAX;
constexpr size_t kPieceBytes = 1 << 20;
constexpr int64_t kUnixEpochInTicks = 621'355'968'000'000'000;

enum Tag : char { null = 1, begin = 4, end = 6, byte = 8, region = 12, string = 13 };

void append_packed(std::string& out, int32_t value) {
  int groups = 1;
  while (groups < 5 && (value >> (7 * groups - 1)) != 0 && (value >> (7 * groups - 1)) != -1) ++groups;
  while (groups-- > 0) out += static_cast<char>((value >> (7 * groups) & 0x7F) | (groups > 0 ? 0x80 : 0));
}

// As in UTF-8, but each half of a surrogate pair is encoded by itself.
void append_unit(std::string& out, char16_t unit) {
  const int further_bytes = unit < 0x80 ? 0 : unit < 0x800 ? 1 : 2;
  constexpr std::array<uint8_t, 3> kLeads{0, 0xC0, 0xE0};
  out += static_cast<char>(kLeads[further_bytes] | unit >> (6 * further_bytes));
  for (int left = further_bytes; left-- > 0;) out += static_cast<char>(0x80 | (unit >> (6 * left) & 0x3F));
}

class GcdumpWriter {
 public:
  GcdumpWriter(const Graph& graph, const std::function<Result<>(std::string_view)>& write)
      : graph_(graph), write_(write), usual_sizes_(graph.types.size(), -1) {}

  Result<> write(const DumpOrigin& origin) {
    HP_CHECK(pack_nodes());
    out_ = kGcdumpMagic.substr(0, kGcdumpMagic.size() - 3);
    open("GCHeapDump", 10, 8);
    open("Graphs.MemoryGraph", 1, 0);
    HP_CHECK(write_graph());
    write_tail(origin);
    return write_(out_);
  }

 private:
  // Type 0 is reserved, for nodes that are not defined.
  Result<> pack_nodes() {
    offsets_.reserve(graph_.nodes());
    for (NodeId node = 0; node < graph_.nodes(); ++node) {
      if (graph_.size[node] > kLargest) {
        return fail("a .gcdump cannot hold an object of {} ({})", format_bytes(graph_.size[node]),
                    graph_.types[graph_.type[node]].name);
      }
      const auto size = static_cast<int32_t>(graph_.size[node]);
      int32_t& usual = usual_sizes_[graph_.type[node]];
      if (usual < 0) usual = size;
      total_bytes_ += size;
      offsets_.push_back(static_cast<uint32_t>(blob_.size()));
      append_packed(blob_, static_cast<int32_t>((graph_.type[node] + 1) * 2 + (size != usual)));
      if (size != usual) append_packed(blob_, size);
      append_packed(blob_, static_cast<int32_t>(graph_.children(node).size()));
      for (const NodeId child : graph_.children(node))
        append_packed(blob_, static_cast<int32_t>(child - node));
    }
    uint64_t bytes = blob_.size() + uint64_t{graph_.nodes()} * 12 + kPieceBytes;
    for (const Type& type : graph_.types) bytes += (type.name.size() + type.module.size()) * 3 / 2 + 48;
    if (bytes > kLargest)
      return fail("a .gcdump holds up to 2 GiB, and this heap needs {}", format_bytes(bytes));
    return {};
  }

  Result<> write_graph() {
    append_raw(out_, total_bytes_);
    number(graph_.root);
    number(graph_.types.size() + 1);
    text("UNDEFINED");
    number(0);
    text("");
    for (TypeId type = 0; type < graph_.types.size(); ++type) {
      text(graph_.types[type].name);
      number(std::max(usual_sizes_[type], 0));
      text(module_path_of(graph_.types[type]));
    }
    HP_CHECK(array(std::span<const uint32_t>(offsets_)));
    HP_CHECK(array(std::span<const char>(blob_)));
    HP_CHECK(array(std::span(graph_.address)));
    out_ += {Tag::byte, static_cast<char>(graph_.wide_pointers), Tag::end};
    return {};
  }

  void write_tail(const DumpOrigin& origin) {
    out_ += static_cast<char>(graph_.wide_pointers);
    append_raw(out_, 1.0F);  // every object is there, so the two multipliers are 1
    append_raw(out_, 1.0F);
    out_ += {Tag::null, Tag::null};  // no JavaScript heap, no list of segments
    text("");                        // the log
    append_raw(out_, origin.unix_ns > 0 ? kUnixEpochInTicks + origin.unix_ns / 100 : int64_t{0});
    text("");  // the machine
    text(origin.process_name.substr(0, 1024));
    number(origin.pid);
    out_.append(2 * sizeof(int64_t), '\0');  // committed memory and working set
    number(0);                               // multipliers by type
    out_.push_back(Tag::region);             // of COM objects, with none
    number(0);
    out_.push_back(Tag::null);
    const uint64_t region_end = position();
    out_.push_back(Tag::string);
    text("hotprobe");
    out_ += {Tag::end, Tag::end};
    // The table of forward references, and where to find it.
    const uint64_t table = position();
    number(1);
    number(region_end);
    const uint64_t trailer = position();
    number(table);
    number(trailer);
  }

  void open(std::string_view name, int32_t version, int32_t least_reader) {
    out_ += {Tag::begin, Tag::begin, Tag::null};
    number(version);
    number(least_reader);
    text(name);
    out_.push_back(Tag::end);
  }

  void number(uint64_t value) { append_raw(out_, static_cast<uint32_t>(value)); }

  // Its length counts UTF-16 units. An empty one is written as null.
  void text(std::string_view value) {
    const std::u16string units = utf16_from_utf8(value);
    number(units.empty() ? UINT32_MAX : units.size());
    for (const char16_t unit : units) append_unit(out_, unit);
  }

  template <typename T>
  Result<> array(std::span<const T> items) {
    number(items.size());
    HP_CHECK(write_(out_));
    written_ += out_.size() + items.size_bytes();
    out_.clear();
    return write_({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
  }

  uint64_t position() const { return written_ + out_.size(); }

  const Graph& graph_;
  const std::function<Result<>(std::string_view)>& write_;
  std::vector<int32_t> usual_sizes_;
  std::vector<uint32_t> offsets_;
  std::string blob_;
  int64_t total_bytes_ = 0;
  std::string out_;
  uint64_t written_ = 0;
};

}  // namespace

Result<> write_gcdump(const Graph& graph, const DumpOrigin& origin,
                      const std::function<Result<>(std::string_view)>& write) {
  return GcdumpWriter(graph, write).write(origin);
}

}  // namespace hotprobe::dotnet::heap
