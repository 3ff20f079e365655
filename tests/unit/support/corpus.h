// The public files in ../shared/corpus. A test that needs them skips where they are absent.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/file.h"

namespace hotprobe::testing {

class CorpusTest : public ::testing::Test {
 protected:
  static constexpr const char* kFolder = HOTPROBE_SOURCE_DIR "/../shared/corpus/";

  void SetUp() override {
    if (access(kFolder, R_OK) != 0) GTEST_SKIP() << "no public corpus at " << kFolder;
  }

  // Of a .zip, the one file inside.
  static std::string corpus_file(const std::string& name) {
    constexpr size_t kLimit = 256 << 20;
    const std::string path = kFolder + name;
    if (!name.ends_with(".zip")) return read_file(path, kLimit).value();
    setenv("HOTPROBE_TEST_ZIP", path.c_str(), 1);
    FILE* pipe = popen("gzip -dc <\"$HOTPROBE_TEST_ZIP\"", "r");
    std::string bytes = read_to_end(fileno(pipe), kLimit).value();
    EXPECT_EQ(pclose(pipe), 0) << path;
    return bytes;
  }
};

}  // namespace hotprobe::testing
