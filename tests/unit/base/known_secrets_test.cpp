#include "base/known_secrets.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/property.h"

namespace hotprobe {
namespace {

TEST(KnownSecrets, AreMaskedInsideOtherText) {
  KnownSecrets secrets;
  for (const char* secret : {"hunter2", "hunter2-and-more", "abc", "Bearer eyJhbGci"}) secrets.add(secret);
  EXPECT_EQ(secrets.mask("hunter2-and-more, hunter2-and, hunter, abc, eyJhbGci"),
            "***, ***-and, hunter, abc, ***");
}

TEST(KnownSecrets, ACutGivesNoStartAway) {
  KnownSecrets secrets;
  secrets.add("hunter2");
  EXPECT_EQ(secrets.mask("for hunte", true), "for ***");
  EXPECT_EQ(secrets.mask("pgsql://shop:swordf", true), "pgsql://shop:***");
  EXPECT_EQ(secrets.mask("https://a-long-name.example.org", true), "https://a-long-name.example.org");
}

TEST(KnownSecrets, AreTakenFromUrlsAndConnectionStrings) {
  KnownSecrets secrets;
  secrets.add_from("pgsql://shop:swordfish@db/shop?sslpassword=opensesame&mode=fast", false);
  secrets.add_from("host=db;password=last-one", false);
  EXPECT_EQ(secrets.mask("shop swordfish opensesame fast last-one"), "shop *** *** fast ***");
}

TEST(KnownSecrets, AreNeverForgotten) {
  KnownSecrets secrets;
  constexpr size_t kCount = 4 * KnownSecrets::kMaxExact;
  for (size_t token = 0; token < kCount; ++token) secrets.add("token-" + std::to_string(token) + "!");
  for (size_t token = 0; token < kCount; token += 97) {
    const std::string start = "a token-" + std::to_string(token);
    EXPECT_EQ(secrets.mask(start + "! b"), "a *** b");
    EXPECT_EQ(secrets.mask(start, true), "a ***");
    EXPECT_EQ(secrets.mask(start + "? b"), start + "? b");
  }
}

TEST(KnownSecrets, TakeAnOrdinaryWordOnlyOnStrongEvidence) {
  KnownSecrets secrets;
  for (const char* word : {"default", "Function", "NULL", "aBcDxYzq", "abc123", "correcthorsebattery"})
    secrets.add(word, strength_of("token"));
  secrets.add("swordfish", strength_of("dbPassword"));
  secrets.add_from("Unexpected token: class", false);
  secrets.add_from("password=x1;token=while", false);
  EXPECT_EQ(secrets.mask("default Function NULL class while aBcDxYzq abc123 correcthorsebattery swordfish"),
            "default Function NULL class while *** *** *** ***");
}

TEST(KnownSecrets, NoneIsLeftAndOtherTextStays) {
  testing::for_seeds(3000, [](testing::Random& random) {
    KnownSecrets secrets;
    std::vector<std::string> added;
    for (int count = 0; count < 4; ++count)
      secrets.add(added.emplace_back("ab" + random.text_from("ab", 5) + "ba"));
    const std::string text = random.text_from("ab", 20);
    const auto has_any = [&](const std::string& in) {
      return std::ranges::any_of(added, [&](const std::string& secret) { return in.contains(secret); });
    };
    EXPECT_FALSE(has_any(secrets.mask(text))) << text;
    EXPECT_EQ(secrets.mask(text) != text, has_any(text)) << text;
    secrets.add_from(random.text_from("pw=*:/@; ", 30), random.one_in(2));
  });
}

}  // namespace
}  // namespace hotprobe
