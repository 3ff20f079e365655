#include <gmock/gmock.h>

#include "base/file.h"
#include "dotnet/pdb/assembly.h"
#include "dotnet/pdb/definitions.h"
#include "dotnet/pdb/member_refs.h"
#include "support/property.h"

namespace hotprobe::dotnet::pdb {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint32_t kStraight = 0x06000001;
constexpr uint32_t kJumping = 0x06000002;
constexpr uint32_t kWaiting = 0x06000003;
constexpr uint32_t kWaitingMoveNext = 0x06000004;

std::string fixture(const std::string& name) {
  return read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/pdb/" + name, 1 << 20).value();
}

ReadRange reader_of(std::string file) {
  return [file = std::move(file)](uint64_t offset, size_t size) -> Result<std::string> {
    if (offset > file.size() || size > file.size() - offset) return fail("past the end");
    return file.substr(offset, size);
  };
}

Result<PortablePdb> load(const std::string& assembly, const std::string& neighbour = fixture("Beside.pdb")) {
  return load_pdb(reader_of(assembly), [&](const std::string&, size_t) { return neighbour; });
}

// The places that a method's IL passes through, in order.
std::vector<std::string> places(const PortablePdb& pdb, uint32_t token) {
  std::vector<std::string> found;
  for (uint32_t offset = 0; offset < 256; ++offset) {
    const auto line = pdb.find(token, offset);
    const std::string place = line ? fmt::format("{}:{}", line->file, line->line) : "none";
    if (found.empty() || found.back() != place) found.push_back(place);
  }
  return found;
}

TEST(MemberRefs, AreWhatAnAssemblyUsesOfOthers) {
  for (const char* name : {"Beside.dll", "Embedded.dll", "ReadyToRun.dll"}) {
    const ReadRange read = reader_of(fixture(name));
    EXPECT_EQ(refers_to_member(read, "Yield").value(), true) << name;
    // A part of that name, a method of its own, and a type.
    for (const char* other : {"Yiel", "Straight", "Task"})
      EXPECT_EQ(refers_to_member(read, other).value(), false) << other;
  }
  EXPECT_FALSE(refers_to_member(reader_of(fixture("Beside.pdb")), "Yield"));
}

TEST(MemberRefs, TypesAreThoseOfOtherAssemblies) {
  using Names = std::vector<std::string_view>;
  const ReadRange read = reader_of(fixture("Beside.dll"));
  EXPECT_TRUE(refers_to_type(read, Names{"Timer", "Task"}).value());
  EXPECT_FALSE(refers_to_type(read, Names{"Timer", "Tas", "Yield"}).value());
}

TEST(MemberRefs, DamageInventsNoName) {
  const std::string whole = fixture("Beside.dll");
  testing::for_seeds(2000, [&](testing::Random& random) {
    EXPECT_FALSE(refers_to_member(reader_of(random.damaged(whole)), "SpinWait").value_or(false));
  });
}

TEST(Metadata, NamesTypesAndMethodsAndDamageKeepsNamesShort) {
  const std::string assembly = fixture("Beside.dll");
  const std::string whole = assembly.substr(assembly.find("BSJB"));
  const Metadata metadata = Metadata::parse(range_reader(whole)).value();
  EXPECT_EQ(method_name(metadata, kWaitingMoveNext & 0xFFFFFF), "MoveNext");
  EXPECT_THAT(type_name(metadata, owner_of_method(metadata, kWaitingMoveNext & 0xFFFFFF)),
              HasSubstr("Sample+<Waiting"));
  testing::for_seeds(2000, [&](testing::Random& random) {
    const std::string bytes = random.damaged(whole);
    const auto damaged = Metadata::parse(range_reader(bytes));
    for (uint32_t row = 0; damaged && row < 6; ++row)
      EXPECT_LT((type_name(*damaged, owner_of_method(*damaged, row)) + method_name(*damaged, row)).size(),
                bytes.size());
  });
}

TEST(Pdb, GivesTheLinesOfEveryKindOfAssembly) {
  for (const char* name : {"Beside.dll", "Embedded.dll", "ReadyToRun.dll"}) {
    SCOPED_TRACE(name);
    const auto pdb = load(fixture(name));
    ASSERT_TRUE(pdb) << pdb.error().message;
    EXPECT_THAT(places(*pdb, kStraight),
                ElementsAre("/src/Sample.cs:6", "/src/Sample.cs:7", "/src/Sample.cs:8"));
    EXPECT_THAT(places(*pdb, kJumping),
                ElementsAre("/src/Sample.cs:20000", "/src/Page.razor:7", "/src/Sample.cs:20"));
    EXPECT_THAT(places(*pdb, kWaiting), ElementsAre("none"));
    EXPECT_THAT(places(*pdb, kWaitingMoveNext),
                ElementsAre("/src/Sample.cs:25", "/src/Sample.cs:26", "/src/Sample.cs:27"));
  }
}

TEST(Pdb, KnowsTheRuntimesSpecialOffsetsAndTokens) {
  const PortablePdb pdb = load(fixture("Beside.dll")).value();
  EXPECT_EQ(pdb.find(kStraight, 4).value().line, 6U);  // each assignment is five bytes of IL
  EXPECT_EQ(pdb.find(kStraight, 5).value().line, 7U);
  EXPECT_EQ(pdb.find(kStraight, kPrologIlOffset).value().line, 6U);
  EXPECT_EQ(pdb.find(kStraight, kEpilogIlOffset).value().line, 8U);
  EXPECT_FALSE(pdb.find(kStraight, kNoIlOffset));
  for (const uint32_t token : {0x06000000, 0x06FFFFFF, 0x02000001}) EXPECT_FALSE(pdb.find(token, 0));
}

TEST(Pdb, ReadsLittleOfTheAssemblyAndNamesNoFolder) {
  const ReadRange read = reader_of(fixture("Beside.dll"));
  size_t total = 0;
  const auto directory = read_debug_directory([&](uint64_t offset, size_t size) {
    total += size;
    return read(offset, size);
  });
  EXPECT_EQ(directory.value().pdb_name, "Beside.pdb");
  EXPECT_LT(total, 1024U);
}

TEST(PeFile, KnowsWherePrecompiledFunctionsEnd) {
  const auto last_bytes = [](const std::string& name) {
    const std::string bytes = fixture(name);
    const PeFile file = PeFile::parse(reader_of(bytes)).value();
    std::string found;
    for (size_t offset = 0; offset < bytes.size(); ++offset) {
      const auto function = file.function_at(offset);
      if (!function || function->offset != offset) continue;
      const size_t last = offset + function->size - 1;
      EXPECT_EQ(file.function_at(last), function);
      EXPECT_NE(file.function_at(last + 1), function);
      found += bytes.at(last);
    }
    return found;
  };
  EXPECT_THAT(last_bytes("ReadyToRun.dll"), ::testing::StartsWith("\xC3\xC3\xC3"));  // ret
  EXPECT_EQ(last_bytes("Beside.dll"), "");
}

TEST(PeFile, AFunctionOfADamagedFileHoldsTheOffsetThatWasAskedFor) {
  const std::string whole = fixture("ReadyToRun.dll");
  size_t found = 0;
  testing::for_seeds(300, [&](testing::Random& random) {
    const auto file = PeFile::parse(reader_of(random.damaged(whole)));
    for (size_t offset = 0; file && offset < whole.size(); offset += 16) {
      const auto function = file->function_at(offset);
      if (!function) continue;
      ++found;
      EXPECT_LE(function->offset, offset);
      EXPECT_LT(offset - function->offset, function->size);
    }
  });
  EXPECT_GT(found, 100U);
}

TEST(Pdb, SaysWhyThereAreNoLines) {
  const std::string assembly = fixture("Beside.dll");
  std::string other_build = fixture("Beside.pdb");
  const PdbId id = PortablePdb::parse(other_build).value().id();
  other_build[other_build.find(std::string(id.begin(), id.end())) + 19] ^= 1;
  EXPECT_EQ(load(assembly, other_build).error().message, "Beside.pdb belongs to another build");
  EXPECT_THAT(load(assembly, "Microsoft C/C++ MSF 7.00").error().message, HasSubstr("Windows format"));
  EXPECT_THAT(load(assembly, other_build.substr(0, 200)).error().message, HasSubstr("at offset"));
  EXPECT_EQ(load(std::string(100, 'x')).error().message, "not a PE file");
}

TEST(Pdb, AClaimedSizeAllocatesNothing) {
  std::string assembly = fixture("Embedded.dll");
  assembly.replace(assembly.find("MPDB") + 4, 4, "\xff\xff\xff\x03");
  EXPECT_THAT(load(assembly).error().message, HasSubstr("bad embedded PDB"));
}

TEST(Pdb, DamageGivesAnErrorOrPlausibleLines) {
  const std::string beside = fixture("Beside.dll");
  const std::string embedded = fixture("Embedded.dll");
  const std::string pdb_file = fixture("Beside.pdb");
  testing::for_seeds(3000, [&](testing::Random& random) {
    std::string damaged = pdb_file;
    damaged.replace(0, 1024, random.damaged(pdb_file.substr(0, 1024)));  // the tables are at the start
    const auto pdb = random.one_in(2) ? load(beside, damaged) : load(random.damaged(embedded), "");
    if (!pdb) {
      EXPECT_FALSE(pdb.error().message.empty());
      return;
    }
    for (uint32_t token = kStraight; token <= kWaitingMoveNext; ++token) {
      const auto line = pdb->find(token, random.below(64));
      EXPECT_TRUE(!line || (line->line > 0 && !line->file.empty()));
    }
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::pdb
