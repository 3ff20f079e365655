#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "support/property.h"
#include "target/container.h"
#include "target/elf.h"
#include "target/identity.h"
#include "target/journal.h"
#include "target/procfs.h"

namespace hotprobe::target {
namespace {

using testing::for_seeds;
using testing::Random;

constexpr std::string_view kMaps =
    "55d0-55e0 r-xp 00001000 fe:00 42      /app/My Shop.dll (deleted)\n"
    "7f00-7f10 rw-p 00000000 00:00 0 \n"
    "7ffc-7ffe rw-p 00000000 00:00 0       [stack]\n";
constexpr std::string_view kStat = "7 (a) (b\n) S 3 1 1 0 -1 0 0 0 0 0 11 22 0 0 20 0 9 0 4711 0 0\n";

TEST(Procfs, ReadsMappingsWithSpacesAndDeletedFiles) {
  const auto maps = parse_maps(kMaps);
  ASSERT_EQ(maps.size(), 3U);
  EXPECT_EQ(maps[0], (Mapping{0x55d0, 0x55e0, 0x1000, 42, true, true, "/app/My Shop.dll"}));
  EXPECT_EQ(maps[1].path, "");
}

TEST(Procfs, ANameCannotShiftTheFieldsOfStat) {
  const auto stat = parse_stat(kStat);
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) (b\n");
  EXPECT_EQ(stat->parent, 3U);
  EXPECT_EQ(stat->cpu_ticks, 33U);
  EXPECT_EQ(stat->start_ticks, 4711U);
}

TEST(Procfs, ReadsMountsAndIdMaps) {
  const auto mounts = parse_mountinfo("3 1 0:5 / /my\\040dir rw shared:1 - cgroup none rw,cpu,cpuacct\n");
  ASSERT_EQ(mounts.size(), 1U);
  EXPECT_EQ(mounts[0].point, "/my dir");
  EXPECT_TRUE(list_contains(mounts[0].super_options, "cpu"));
  EXPECT_FALSE(list_contains(mounts[0].super_options, "cpuset"));
  EXPECT_EQ(id_inside("         0     100000      65536\n", 101654), 1654U);
  EXPECT_EQ(id_inside("0 100000 65536\n", 0), std::nullopt);
}

TEST(Procfs, DamagedMappingsStayOrdered) {
  for_seeds(3000, [](Random& random) {
    uint64_t previous_end = 0;
    for (const Mapping& mapping : parse_maps(random.damaged(std::string(kMaps)))) {
      EXPECT_GE(mapping.start, previous_end);
      EXPECT_GT(previous_end = mapping.end, mapping.start);
    }
    EXPECT_LT(parse_stat(random.damaged(std::string(kStat))).value_or(Stat{}).name.size(), kStat.size());
  });
}

TEST(Container, IsFoundInThePathsOfEachRuntime) {
  const std::string id(64, 'a');
  const std::string uid = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0";
  const std::string slice = "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"/docker/" + id, ""},
      {"/system.slice/docker-" + id + ".scope", ""},
      {"/machine.slice/libpod-" + id + ".scope/container", ""},
      {"/kubepods/burstable/pod" + uid + "/" + id, uid},
      {"/../../pod" + uid + "/" + id, uid},
      {"/kubepods.slice/kubepods-besteffort-pod" + slice + ".slice/cri-containerd-" + id + ".scope", uid},
      {"/kubepods.slice/kubepods-pod" + slice + ".slice/crio-" + id + ".scope", uid},
  };
  for (const auto& [path, pod] : cases) {
    const Container found = container_from_cgroups(parse_cgroups("0::" + path + "\n"));
    EXPECT_EQ(found.id, id) << path;
    EXPECT_EQ(found.pod_uid, pod) << path;
  }
  EXPECT_EQ(container_from_cgroups(parse_cgroups("0::/user.slice/session-2.scope\n")).id, "");
  EXPECT_TRUE(Container{.id = id}.matches("containerd://AAAA"));
  EXPECT_FALSE(Container{.id = id}.matches("aaa"));
}

class InFolder : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }
  void write(const std::string& path, std::string_view text) {
    const Fd file(open((folder_ + path).c_str(), O_WRONLY | O_CREAT, 0600));
    ASSERT_TRUE(write_all(file.get(), text));
  }
  std::string folder_ = ::testing::TempDir() + "target-XXXXXX";
};

TEST_F(InFolder, NoLinkLeadsOutOfARoot) {
  std::filesystem::create_directories(folder_ + "/root/tmp");
  write("/secret", "outside");
  write("/root/secret", "inside");
  std::filesystem::create_symlink("../../../secret", folder_ + "/root/tmp/up");
  std::filesystem::create_symlink("/secret", folder_ + "/root/tmp/absolute");
  std::filesystem::create_symlink(folder_ + "/secret", folder_ + "/root/tmp/host");
  std::filesystem::create_symlink("loop", folder_ + "/root/tmp/loop");
  ASSERT_EQ(mkfifo((folder_ + "/root/tmp/fifo").c_str(), 0600), 0);

  const RootFs root(Fd(open((folder_ + "/root").c_str(), O_PATH)));
  for (const auto locate : {&RootFs::locate, &RootFs::locate_by_walking}) {
    const auto read = [&](const std::string& path) -> std::string {
      const auto located = (root.*locate)(path);
      const auto file = located ? reopen_regular_file(*located) : fail("not found");
      return file ? read_to_end(file->get(), 100).value_or("") : "refused";
    };
    for (const char* path : {"/tmp/up", "/tmp/absolute", "/../secret", "tmp/./../secret"}) {
      EXPECT_EQ(read(path), "inside") << path;
    }
    for (const char* path : {"/tmp/host", "/tmp/loop", "/tmp/fifo", "/tmp"})
      EXPECT_EQ(read(path), "refused") << path;
  }
}

TEST_F(InFolder, TheJournalRemovesOnlyWhatADeadRunStaged) {
  setenv("HOTPROBE_STATE_DIR", (folder_ + "/state").c_str(), 1);
  const auto self = Process::open(getpid());
  Journal living(*self);
  const std::string kept = "/" + *living.new_file_name(folder_, "", ".so");
  for (const std::string& name : {kept, std::string("/.hotprobe-left"), std::string("/users-own")})
    write(name, "");
  write("/state/1-1-1-0.journal", folder_ + "/.hotprobe-left" + '\0' + folder_ + "/users-own" + '\0');

  Journal::remove_leftovers(*self);
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/.hotprobe-left"));
  EXPECT_TRUE(std::filesystem::exists(folder_ + "/users-own"));
  EXPECT_TRUE(std::filesystem::exists(folder_ + kept));
  EXPECT_EQ(list_folder_at(AT_FDCWD, folder_ + "/state")->size(), 1U);
  unsetenv("HOTPROBE_STATE_DIR");
}

TEST(Elf, ReadsThisProgram) {
  const auto elf = ElfFile::from_file(*Process::open(getpid())->open_executable());
  ASSERT_TRUE(elf);
  const SymbolTable table = elf->symbols(SHT_SYMTAB);
  EXPECT_EQ(std::ranges::count(table.symbols, "main", [&](const ElfSymbol& s) { return table.name_of(s); }),
            1);
  EXPECT_EQ(elf->build_id().size(), 40U);
  EXPECT_FALSE(ElfFile::from_bytes("MZ"));
}

TEST(Elf, DamagedHeadersNeverYieldMoreThanTheFile) {
  const std::string file = *read_file("/bin/true", 1 << 24);
  constexpr size_t kHeaders = 2048;  // the program headers come first, the section headers last
  for_seeds(1000, [&](Random& random) {
    const std::string middle = file.substr(kHeaders, file.size() - 2 * kHeaders);
    const auto elf = ElfFile::from_bytes(random.damaged(file.substr(0, kHeaders)) + middle +
                                         random.damaged(file.substr(file.size() - kHeaders)));
    if (!elf) return;
    EXPECT_LE(elf->symbols(SHT_DYNSYM).names.size(), file.size());
    EXPECT_LE(elf->section(".eh_frame").value_or(ElfBytes{}).bytes.size(), file.size());
    EXPECT_LE(elf->read_at_address(random.below(file.size()), random.any()).size(), file.size());
  });
}

}  // namespace
}  // namespace hotprobe::target
