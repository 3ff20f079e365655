#include "base/secrets.h"

#include <gmock/gmock.h>

#include <random>

namespace hotprobe {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<std::string>;

TEST(Secrets, AreKnownByTheirNames) {
  for (const char* name :
       {"--db-password", "PGPASSWORD", "Jwt:SigningKey", "$apiToken", "Pwd", "--key", "APIKey",
        "AWS_SECRET_ACCESS_KEY", "Authorization", "user[pass]", "SharedAccessKey", "APP_KEY", "--dbpass",
        "--refreshtoken", "--privkey", "login%5Bpwd%5D"})
    EXPECT_TRUE(names_a_secret(name)) << name;
  for (const char* name : {"", "--port", "key", "cacheKey", "author", "--password-file", "bypass", "mapping",
                           "cancellationToken", "keyword", "passenger", "--token-lifetime", "monkey"})
    EXPECT_FALSE(names_a_secret(name)) << name;
}

TEST(Secrets, AreMaskedInText) {
  const std::pair<const char*, const char*> cases[] = {
      {"pgsql://shop:hunter@db/shop", "pgsql://shop:***@db/shop"},
      {"redis://:hun@t/er#2@cache:6379/0", "redis://:***@cache:6379/0"},
      {"https://0123456789abcdef0123@errors.example/7", "https://***@errors.example/7"},
      {"http://a:1@x,http://b:2@y", "http://a:***@x,http://b:***@y"},
      {"Host=db;Password=hun ter;Pooling=true", "Host=db;Password=***;Pooling=true"},
      {"Host=db; Pwd = 'a;''b'; User=ann", "Host=db; Pwd = '***'; User=ann"},
      {"host=db password=hunter user=ann", "host=db password=*** user=ann"},
      {"https://x/y?a=1&access_token=hunter&b=2", "https://x/y?a=1&access_token=***&b=2"},
      {R"({"user": "ann", "password": "hun\"ter", "pin":1234})",
       R"({"user": "ann", "password": "***", "pin":***})"},
      {"Server=db; Password=hun ter;", "Server=db; Password=***;"},
      {"--conn=Password=hun ter;Host=db", "--conn=Password=***;Host=db"},
      {"https://sk_live_0123456789ab:@host", "https://***@host"},
      {"Authorization: Bearer hunter", "Authorization: ***"},
      {"secret=\"cut sho", "secret=\"***"},
  };
  for (const auto& [text, masked] : cases) EXPECT_EQ(mask_secrets(text), masked);
  for (const char* text : {"http://host:8080/users/@ann", "ssh://git@host/repo", "http://[::1]:80/@a",
                           "password=", "php-fpm: pool auth", "http://+:80", "Auth::check"})
    EXPECT_EQ(mask_secrets(text), text);
}

TEST(Secrets, AreMaskedInCommands) {
  EXPECT_EQ(
      mask_command(Words{"dotnet", "Shop.dll", "--Jwt:Key", "a b", "/Db:Password=c; d", "--port", "80"}),
      "dotnet Shop.dll --Jwt:Key *** /Db:Password=*** --port 80");
  EXPECT_EQ(mask_command(Words{"--password:a", "next", "/TargetPassword:b", "-H", "Authorization:c",
                               "app:d@tcp(db)/x", "--user", "ann:e", "--urls:80"}),
            "--password:*** next /TargetPassword:*** -H Authorization:*** app:***@tcp(db)/x --user ann:*** "
            "--urls:80");
  EXPECT_EQ(mask_command(Words{"sh", "-c", "php job.php --token 'a b' --queue=mail"}),
            "sh -c php job.php --token *** --queue=mail");
  EXPECT_EQ(mask_command(Words{"php", "--no-auth", "--verbose", "/srv/auth", "index.php"}),
            "php --no-auth --verbose /srv/auth index.php");
  EXPECT_EQ(mask_command("Shop --db Host=db;Password=a b;User=ann --secret \"c d\" -v"),
            "Shop --db Host=db;Password=***;User=ann --secret *** -v");
}

TEST(Secrets, NeverSurviveAmongRandomWords) {
  const Words plain{"php", "-v",    "--port=80", "a b", "", "x=y;z", "http://host/a?b=c",
                    "--",  "name:", "=",         "é"};
  const std::vector<Words> secret{
      {"--password", "hunter"},          {"--api-key=hunter"},      {"db://u:hunter@host"},
      {"--db", "Host=a;Pwd=hunter;B=c"}, {R"({"token":"hunter"})"}, {"-H", "Authorization: Basic hunter"},
      {"http://h/?sig=hunter&a=b"},      {"DB_PASS=hunter"},        {"--token:hunter"}};
  std::mt19937 random(7);
  for (int round = 0; round < 3000; ++round) {
    Words words;
    std::string line;
    for (size_t left = 1 + random() % 8; left > 0; --left) {
      for (const auto& word :
           random() % 3 == 0 ? secret[random() % secret.size()] : Words{plain[random() % plain.size()]}) {
        words.push_back(word);
        line += word + ' ';
      }
    }
    ASSERT_THAT(mask_command(words), Not(HasSubstr("hunter"))) << line;
    const std::string masked = mask_command(line);
    ASSERT_THAT(masked, Not(HasSubstr("hunter"))) << line;
    ASSERT_EQ(mask_command(masked), masked) << line;
  }
}

}  // namespace
}  // namespace hotprobe
