#include "dotnet/heap/gcdump.h"

#include <gmock/gmock.h>

#include "heap/paths.h"
#include "support/corpus.h"
#include "support/graphs.h"

namespace hotprobe::dotnet::heap {
namespace {

using namespace hotprobe::heap;
using namespace hotprobe::testing;
using ::testing::HasSubstr;

Result<std::string> bytes_of(const Graph& graph) {
  std::string bytes;
  HP_CHECK(write_gcdump(graph, {"app", 7, 1}, [&](std::string_view piece) {
    bytes += piece;
    return Result<>();
  }));
  return bytes;
}

TEST(Gcdump, KeepsEveryNodeAndReference) {
  for_seeds(100, [](Random& random) {
    const Graph graph = random_graph(random, 300);
    const Graph read = read_gcdump(bytes_of(graph).value()).value();
    EXPECT_EQ(std::tie(read.root, read.size, read.address, read.first_edge, read.edges),
              std::tie(graph.root, graph.size, graph.address, graph.first_edge, graph.edges));
    for (NodeId node = 0; node < graph.nodes(); ++node)
      ASSERT_EQ(read.types[read.type[node]], graph.types[graph.type[node]]);
  });
}

TEST(Gcdump, ALengthCountsUtf16UnitsAndEachIsEncodedByItself) {
  const std::string name = "ö注😀";
  const std::string theirs = std::string("\4\0\0\0", 4) + "ö注\xED\xA0\xBD\xED\xB8\x80";
  const std::string bytes = bytes_of(graph_of({{name, 8}})).value();
  ASSERT_TRUE(bytes.contains(theirs));
  EXPECT_EQ(read_gcdump(bytes)->types.back().name, name);

  std::string released = bytes;
  released.replace(bytes.find(theirs), theirs.size(), std::string("\x09\0\0\0", 4) + name);
  EXPECT_EQ(read_gcdump(released)->types.back().name, name);
}

TEST(Gcdump, ADamagedFileIsRefusedOrIsAGraph) {
  for_seeds(2000, [](Random& random) {
    const std::string bytes = random.damaged(bytes_of(random_graph(random, 10)).value());
    const Result<Graph> graph = read_gcdump(bytes);
    if (!graph) return;
    EXPECT_LE(graph->edges.size(), bytes.size());
    EXPECT_EQ(total_by_type(*graph).objects, graph->nodes());
  });
}

TEST(Gcdump, ACutFileIsRefusedByOffset) {
  const std::string bytes = bytes_of(graph_of({{"[r]", 0, {1}}, {"A", 8}})).value();
  for (size_t size = 48; size < bytes.size() - 100; ++size)
    EXPECT_THAT(read_gcdump(bytes.substr(0, size)).error().message, HasSubstr("at offset"));
}

TEST(Gcdump, AnObjectThatTheFormatCannotHoldIsNamed) {
  EXPECT_THAT(bytes_of(graph_of({{"Long[]", uint64_t{3} << 30}})).error().message,
              HasSubstr("3.0 GiB (Long[])"));
}

using GcdumpCorpus = CorpusTest;

TEST_F(GcdumpCorpus, TotalsAreThoseOfTheManifest) {
  for (const auto& [name, objects, bytes] : {std::tuple{"perfview/test1.gcdump", 6482, 1009270},
                                             {"perfview/test2.gcdump", 140391, 4147128},
                                             {"MonoGCDumpRepro/20231108_150515_31024.gcdump", 27570, 1780688},
                                             {"MonoGCDumpRepro/20231108_150644_31024.gcdump", 27914, 1814480},
                                             {"gcdump-analyze/leakypage.gcdump", 19811, 1286952}}) {
    const Result<Graph> graph = read_gcdump(corpus_file(name));
    ASSERT_TRUE(graph) << name << ": " << graph.error().message;
    const Totals totals = total_by_type(*graph);
    EXPECT_EQ(std::tuple(totals.objects, totals.bytes), std::tuple(objects, bytes)) << name;
    EXPECT_EQ(objects == 27570, graph->edges.size() == 49775);
  }
}

TEST_F(GcdumpCorpus, TypesAndPathsAreThoseOfGcdumpAnalyze) {
  const Graph graph = read_gcdump(corpus_file("gcdump-analyze/test1.gcdump")).value();
  const Totals totals = total_by_type(graph);
  for (const auto& [name, count, bytes] : {std::tuple{"System.String", 6913, 518562},
                                           {"System.Object", 6375, 153000},
                                           {"System.Reflection.RuntimeMethodInfo", 3409, 354536}}) {
    EXPECT_EQ(total_of(totals, name).count, count);
    EXPECT_EQ(total_of(totals, name).bytes, bytes);
  }
  const Path path = find_paths(graph, "LeakyPage")->paths.at(0);
  EXPECT_EQ(path.count, 4);
  EXPECT_EQ(path.steps.at(path.steps.size() - 2).type.name,
            "System.ComponentModel.PropertyChangedEventHandler");
  EXPECT_EQ(path.steps.at(path.steps.size() - 5).type.name, "Microsoft.Maui.Controls.Window");
}

}  // namespace
}  // namespace hotprobe::dotnet::heap
