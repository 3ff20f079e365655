#include "php/heap_graph.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "php/heap_blocks.h"
#include "php/heap_roots.h"

namespace hotprobe::php {
namespace {

using heap::kNoNode;
using heap::NodeId;
using heap::Role;
using Block = HeapBlocks::Block;

constexpr uint64_t kArrayBytes = 56, kReferenceBytes = 32;
constexpr uint64_t kObjectProperties = 32, kObjectSlots = 40, kClassSlotCount = 32;
constexpr uint64_t kArenaBytes = 64 << 10;
constexpr uint64_t kStackPageEnd = 8, kStackPageBefore = 16;
constexpr size_t kMaxHeapTypes = 1'000'000;

class GraphBuilder {
 public:
  GraphBuilder(HeapCopy& copy, HeapBlocks blocks)
      : copy_(copy),
        layout_(*copy.owner().layout),
        globals_(copy.owner().globals),
        blocks_(std::move(blocks)),
        node_of_(blocks_.count(), kNoNode) {}

  heap::Graph build() {
    graph_.root = add_node(add_type("[roots]", Role::root), 0, 0);
    const NodeId stack = add_root("[running calls]"), code = add_root("[compiled code]"),
                 engine = add_root("[PHP itself]");
    list_objects(engine);
    const std::vector<std::pair<NodeId, Range>> pages = claim_stack(stack);
    for (const NamedRoot& root : find_named_roots(copy_)) {
      const NodeId value = node_of_value(copy_.bytes(root.value, kValueSize));
      if (value != kNoNode) link(add_root(root.name, Role::named_root), value);
    }
    expand_all();

    add_loose_objects();

    // These hold stale words too, so they only get what nothing else has.
    takes_only_new_ = true;
    raw_type_ = add_type("(compiled code)", Role::internal);
    for (const auto table :
         {HeapCopy::Table::classes, HeapCopy::Table::functions, HeapCopy::Table::constants})
      scan_and_expand(code, copy_.entries_of(table));
    scan_and_expand(code, {globals_.compiler, kCompilerBytes});
    scan_and_expand(code, copy_.pointer_map());
    raw_type_ = internal_type_;
    for (const auto& [page, used] : pages) scan_and_expand(page, used);
    scan_and_expand(engine, {globals_.executor, layout_.executor_size});
    scan_and_expand(engine, copy_.owner().statics);
    add_unreached();
    return finish();
  }

 private:
  enum class Kind : uint8_t { string, array, object, reference, raw };
  struct Waiting {
    NodeId node;
    Kind kind;
    uint64_t address;
  };
  struct Class {
    heap::TypeId type = 0;
    uint64_t slots = 0;
    bool is_built_in = false;
    bool is_weak = false;
  };

  heap::TypeId add_type(std::string name, Role role, std::string module = "") {
    graph_.types.push_back({std::move(name), std::move(module), role});
    return graph_.types.size() - 1;
  }

  NodeId add_node(heap::TypeId type, uint64_t address, uint64_t size) {
    graph_.type.push_back(type);
    graph_.address.push_back(address);
    graph_.size.push_back(size);
    return graph_.nodes() - 1;
  }

  NodeId add_root(std::string name, Role role = Role::root) {
    const NodeId node = add_node(add_type(std::move(name), role), 0, 0);
    link(graph_.root, node);
    return node;
  }

  void link(NodeId from, NodeId to) {
    if (to != kNoNode && to != from) edges_.emplace_back(from, to);
  }

  NodeId claim(const Block& block, heap::TypeId type) {
    return node_of_[block.number] = add_node(type, block.address, block.bytes.size());
  }

  // The engine's list has them all, also those that only a cycle keeps. It holds none alive.
  void list_objects(NodeId engine) {
    const uint64_t store = globals_.executor + layout_.executor_objects;
    const auto list = blocks_.at(copy_.read(store));
    if (!list) return;
    link(engine, claim(*list, internal_type_));
    const uint64_t count = std::min<uint64_t>(copy_.read<uint32_t>(store + sizeof(uint64_t)),
                                              list->bytes.size() / sizeof(uint64_t));
    object_offset_.resize(blocks_.count(), kNoObject);
    for (uint64_t handle = 1; handle < count; ++handle) {
      const uint64_t object = field(list->bytes, handle * sizeof(uint64_t));
      const auto block = object % 2 == 0 ? blocks_.at(object) : std::nullopt;
      if (block && object - block->address < kNoObject)
        object_offset_[block->number] = object - block->address;
    }
  }

  // Returns the used part of each page.
  std::vector<std::pair<NodeId, Range>> claim_stack(NodeId root) {
    std::vector<std::pair<NodeId, Range>> pages;
    const heap::TypeId type = add_type("(stack of calls)", Role::internal);
    uint64_t top = copy_.read(globals_.executor + layout_.executor_stack_top);
    for (auto page = blocks_.at(copy_.read(globals_.executor + layout_.executor_stack));
         page && node_of_[page->number] == kNoNode;) {
      pages.emplace_back(claim(*page, type),
                         Range{page->address, std::min<uint64_t>(top - page->address, page->bytes.size())});
      link(root, pages.back().first);
      page = blocks_.at(copy_.read(page->address + kStackPageBefore));
      top = page ? copy_.read(page->address) : 0;
    }
    return pages;
  }

  const Class& class_of(uint64_t object) {
    constexpr uint8_t kBuiltInClass = 1;
    const uint64_t address =
        graph_.types.size() < kMaxHeapTypes ? copy_.read(object + layout_.object_class) : 0;
    const auto [entry, is_new] = classes_.try_emplace(address);
    if (!is_new) return entry->second;
    const bool is_built_in = copy_.read<uint8_t>(address) == kBuiltInClass;
    const std::string name = copy_.text(copy_.read(address + layout_.class_name));
    const std::string file = is_built_in ? "" : copy_.text(copy_.read(address + layout_.class_source));
    const bool is_library = file.contains("/vendor/") || file.starts_with("/usr/share/php/");
    const Role role = is_built_in
                          ? (name.starts_with("Spl") || name.starts_with("Array") ? Role::collection
                                                                                  : Role::standard_library)
                      : is_library ? Role::framework
                                   : Role::application;
    return entry->second = {add_type(name.empty() ? "(object)" : name, role, std::string(base_name(file))),
                            copy_.read<uint32_t>(address + kClassSlotCount), is_built_in,
                            name == "WeakReference"};
  }

  NodeId node_of(const Block& block, Kind kind, uint64_t address) {
    if (node_of_[block.number] != kNoNode) return node_of_[block.number];
    const heap::TypeId type = kind == Kind::string      ? string_type_
                              : kind == Kind::array     ? array_type_
                              : kind == Kind::object    ? class_of(address).type
                              : kind == Kind::reference ? reference_type_
                                                        : raw_type_;
    const NodeId node = claim(block, type);
    // Its entries are a block of their own, and one with it to the reader.
    if (const auto data = kind == Kind::array ? block_of_entries(address) : std::nullopt;
        data && node_of_[data->number] == kNoNode) {
      node_of_[data->number] = node;
      graph_.size[node] += data->bytes.size();
    }
    if (kind != Kind::string) waiting_.push_back({node, kind, address});
    return node;
  }

  // The hash comes before them.
  std::optional<Block> block_of_entries(uint64_t array) {
    return blocks_.at(copy_.read(array + layout_.array_data) - 1);
  }

  NodeId node_of_value(std::string_view value) {
    if (value.size() < kValueSize) return kNoNode;
    const auto type = Type(value[kValueType]);
    const uint64_t address = field(value, 0);
    const auto block = type >= Type::string && type <= Type::reference ? blocks_.at(address) : std::nullopt;
    if (!block) return kNoNode;
    constexpr std::array kKinds{Kind::string, Kind::array, Kind::object, Kind::raw, Kind::reference};
    return node_of(*block, kKinds[std::to_underlying(type) - std::to_underlying(Type::string)], address);
  }

  // By its header, which has a count and a type.
  NodeId node_of_unknown(const Block& block) {
    if (!object_offset_.empty() && object_offset_[block.number] != kNoObject)
      return node_of(block, Kind::object, block.address + object_offset_[block.number]);
    constexpr uint32_t kLargestCount = 1 << 28;
    const std::string_view bytes = block.bytes;
    const bool is_counted = bytes.size() >= kReferenceBytes && field<uint32_t>(bytes, 0) - 1 < kLargestCount;
    const auto type = is_counted ? Type(bytes[kStringType] & 0xF) : Type::undefined;
    const uint64_t length = is_counted ? field(bytes, kStringLength) : 0;
    const Kind kind =
        type == Type::string && length < bytes.size() - kStringText && bytes[kStringText + length] == '\0'
            ? Kind::string
        : type == Type::array && bytes.size() == kArrayBytes         ? Kind::array
        : type == Type::reference && bytes.size() == kReferenceBytes ? Kind::reference
                                                                     : Kind::raw;
    return node_of(block, kind, block.address);
  }

  // All compiled code points into one, so it belongs to nothing that does.
  static bool is_arena(const Block& block) {
    return block.bytes.size() == kArenaBytes &&
           field(block.bytes, kStackPageEnd) == block.address + kArenaBytes;
  }

  void scan(NodeId from, std::string_view bytes) {
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint64_t)) {
      const auto block = blocks_.at(field(bytes, at));
      if (!block || (!takes_only_new_ && is_arena(*block))) continue;
      const NodeId known = node_of_[block->number];
      if (takes_only_new_ && known != kNoNode && held_from_outside_.erase(known) == 0) continue;
      link(from, node_of_unknown(*block));
    }
  }

  void link_values(NodeId from, std::string_view values, size_t stride) {
    for (; values.size() >= stride; values.remove_prefix(stride)) {
      const auto type = Type(values[kValueType]);
      link(from, node_of_value(values));
      // The engine's own tables hold plain pointers. A table of properties points back at its object.
      if (type > Type::reference) scan(from, takes_only_new_ ? values.substr(0, sizeof(uint64_t)) : "");
      const auto key = stride == kBucketSize && type != Type::undefined
                           ? blocks_.at(field(values, kBucketKey))
                           : std::nullopt;
      if (key) link(from, node_of(*key, Kind::string, key->address));
    }
  }

  void expand_object(NodeId node, uint64_t object, const Block& block) {
    const Class type = class_of(object);
    const uint64_t offset = object - block.address;
    if (offset + kObjectSlots > block.bytes.size()) return;
    const std::string_view slots = block.bytes.substr(offset + kObjectSlots, type.slots * kValueSize);
    link_values(node, slots, kValueSize);
    const uint64_t properties = field(block.bytes, offset + kObjectProperties);
    if (const auto table = blocks_.at(properties)) link(node, node_of(*table, Kind::array, properties));
    // An extension has its own members before the object. Closures, generators and fibers have theirs behind
    // it.
    if (type.is_weak) return;
    scan(node, block.bytes.substr(0, offset));
    if (type.is_built_in && offset == 0 && type.slots == 0 && block.bytes.size() > 2 * kArrayBytes)
      scan(node, block.bytes.substr(kObjectSlots));
  }

  void expand_all() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const auto [node, kind, address] = waiting_.front();
      const auto block = blocks_.at(address);
      if (!block) continue;
      if (kind == Kind::raw) scan(node, block->bytes);
      if (kind == Kind::reference)
        link(node, node_of_value(copy_.bytes(address + kReferenceValue, kValueSize)));
      if (kind == Kind::object) expand_object(node, address, *block);
      if (const auto data = kind == Kind::array ? block_of_entries(address) : std::nullopt;
          data && node_of_[data->number] == node) {
        const Range entries = copy_.entries_of(address);
        const uint32_t count = copy_.read<uint32_t>(address + layout_.array_used);
        if (count > 0)
          link_values(node, data->bytes.substr(entries.address - data->address, entries.size),
                      entries.size / count);
      }
    }
  }

  void scan_and_expand(NodeId from, Range range) {
    scan(from, copy_.bytes(range.address, range.size));
    expand_all();
  }

  // The objects that no variable leads to. Where their own references explain a value's whole count, a word
  // elsewhere that points at it is stale, and must not keep a dead cycle alive.
  void add_loose_objects() {
    constexpr uint64_t kLargestName = 256;  // a name that the engine shares has no true count
    const NodeId first = graph_.nodes();
    const size_t first_edge = edges_.size();
    blocks_.for_each([&](const Block& block) {
      if (!object_offset_.empty() && object_offset_[block.number] != kNoObject) node_of_unknown(block);
    });
    expand_all();
    std::vector<uint32_t> references(graph_.nodes() - first);
    for (size_t edge = first_edge; edge < edges_.size(); ++edge) {
      if (edges_[edge].second >= first) ++references[edges_[edge].second - first];
    }
    for (NodeId node = first; node < graph_.nodes(); ++node) {
      const std::optional<Block> block = blocks_.at(graph_.address[node]);
      const uint16_t offset = block ? object_offset_[block->number] : kNoObject;
      const bool has_count = graph_.type[node] != internal_type_ &&
                             (graph_.type[node] != string_type_ || graph_.size[node] > kLargestName);
      if (!has_count || copy_.read<uint32_t>(graph_.address[node] + (offset != kNoObject ? offset : 0)) >
                            references[node - first])
        held_from_outside_.insert(node);
    }
  }

  // Values first, so that each array gets its entries.
  void add_unreached() {
    raw_type_ = add_type("(unknown)", Role::internal);
    for (const bool takes_all : {false, true}) {
      blocks_.for_each([&](const Block& block) {
        const bool is_object = !object_offset_.empty() && object_offset_[block.number] != kNoObject;
        if (node_of_[block.number] != kNoNode ||
            !(takes_all || is_object || block.bytes.size() == kArrayBytes))
          return;
        node_of_unknown(block);
        expand_all();
      });
    }
  }

  heap::Graph finish() {
    graph_.first_edge.assign(graph_.nodes() + 1, 0);
    for (const auto& [from, to] : edges_) ++graph_.first_edge[from];
    std::partial_sum(graph_.first_edge.begin(), graph_.first_edge.end(), graph_.first_edge.begin());
    graph_.edges.resize(edges_.size());
    for (; !edges_.empty(); edges_.pop_back())
      graph_.edges[--graph_.first_edge[edges_.back().first]] = edges_.back().second;
    return std::move(graph_);
  }

  static constexpr uint16_t kNoObject = UINT16_MAX;

  HeapCopy& copy_;
  const Layout& layout_;
  Globals globals_;
  HeapBlocks blocks_;
  heap::Graph graph_;
  std::vector<NodeId> node_of_;          // by block
  std::vector<uint16_t> object_offset_;  // the same
  std::deque<std::pair<NodeId, NodeId>> edges_;
  std::deque<Waiting> waiting_;
  std::unordered_map<uint64_t, Class> classes_;
  const heap::TypeId string_type_ = add_type("string", Role::internal);
  const heap::TypeId array_type_ = add_type("array", Role::collection);
  const heap::TypeId reference_type_ = add_type("(reference)", Role::internal);
  const heap::TypeId internal_type_ = add_type("(internal)", Role::internal);
  heap::TypeId raw_type_ = internal_type_;
  std::unordered_set<NodeId> held_from_outside_;  // by something that is yet to be found
  bool takes_only_new_ = false;
};

}  // namespace

Result<heap::Graph> build_heap_graph(HeapCopy& copy) {
  HP_TRY(HeapBlocks blocks, HeapBlocks::list(copy));
  return GraphBuilder(copy, std::move(blocks)).build();
}

}  // namespace hotprobe::php
