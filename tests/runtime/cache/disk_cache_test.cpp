#include "runtime/cache/disk_cache.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/catch.hpp"
#include "tests/support/scratch.hpp"

namespace kc::test {
namespace {

namespace fs = std::filesystem;
using namespace runtime;
using namespace std::literals;

const Digest key = digest_of("key"), other_key = digest_of("other");
const std::string code = "machine\0code"s;

struct CacheFixture {
  fs::path file_of(const Digest& name) const { return folder / (to_hex(name) + ".kernel"); }

  ScratchFolder scratch;
  fs::path folder = scratch.path / "new" / "cache";
  DiskCache cache{folder};
};

/// Sets a variable of the environment until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const fs::path& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

TEST_CASE("digests are SHA-256") {
  CHECK(to_hex(digest_of("abc")) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_CASE("the build id comes from the program's own notes") { CHECK(build_id() != to_hex(digest_of(""))); }

TEST_CASE_METHOD(CacheFixture, "what is stored is found, under its own key alone") {
  CHECK_FALSE(cache.load(key));
  cache.store(key, code);
  CHECK(DiskCache(folder).load(key) == code);
  CHECK_FALSE(cache.load(other_key));
  cache.store(key, "");
  CHECK(cache.load(key) == "");
  CHECK(count_files(folder) == 1);
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
}

TEST_CASE_METHOD(CacheFixture, "a damaged entry is a miss, and can be stored again") {
  cache.store(key, code);
  const std::string whole = read_file(file_of(key));
  const auto misses_with = [&](const std::string& contents) {
    write_file(file_of(key), contents);
    return !cache.load(key);
  };
  for (std::size_t i = 0; i < whole.size(); ++i) {
    INFO(i);
    std::string flipped = whole;
    flipped[i] ^= 1;
    CHECK(misses_with(flipped));
    CHECK(misses_with(whole.substr(0, i)));
  }
  CHECK(misses_with(whole + '\0'));
  cache.store(key, code);
  CHECK(cache.load(key) == code);
}

TEST_CASE_METHOD(CacheFixture, "an entry under another key's name is a miss") {
  cache.store(key, code);
  fs::rename(file_of(key), file_of(other_key));
  CHECK_FALSE(cache.load(other_key));
}

TEST_CASE_METHOD(CacheFixture, "a folder in an entry's place is a miss, and no draft is left") {
  cache.store(other_key, code);
  fs::create_directory(file_of(key));
  cache.store(key, code);
  CHECK_FALSE(cache.load(key));
  CHECK(count_files(folder) == 2);
}

TEST_CASE_METHOD(CacheFixture, "a folder that others can write is neither read nor written") {
  cache.store(key, code);
  fs::permissions(folder, GENERATE(fs::perms::group_write, fs::perms::others_write), fs::perm_options::add);
  CHECK_FALSE(cache.load(key));
  cache.store(other_key, code);
  CHECK_FALSE(fs::exists(file_of(other_key)));
}

TEST_CASE_METHOD(CacheFixture, "a folder of another user's is not read") {
  if (geteuid() == 0) {
    cache.store(key, code);
    if (chown(folder.c_str(), 1, 1) == 0) {
      CHECK_FALSE(cache.load(key));
      return;
    }
  }
  skip("only root can give a folder away");
}

TEST_CASE_METHOD(CacheFixture, "a cache that has no folder holds nothing") {
  write_file(scratch.path / "new", "a file, where a folder should be");
  for (const DiskCache& nowhere : {cache, DiskCache({})}) {
    nowhere.store(key, code);
    nowhere.trim();
    CHECK_FALSE(nowhere.load(key));
  }
}

TEST_CASE_METHOD(CacheFixture, "an entry past the limit on a file's size raises no signal, and leaves the old one") {
  cache.store(key, code);
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{100, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  cache.store(key, std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK(cache.load(key) == code);
  CHECK(count_files(folder) == 1);
}

TEST_CASE_METHOD(CacheFixture, "trimming removes what was used longest ago, and only entries") {
  const std::array keys{digest_of("0"), digest_of("1"), digest_of("2"), digest_of("3")};
  auto time = fs::file_time_type::clock::now() - 24h;
  for (const Digest& each : keys) {
    cache.store(each, code);
    fs::last_write_time(file_of(each), time += 1h);
  }
  write_file(folder / "notes.txt", std::string(1000, 'x'));
  REQUIRE(cache.load(keys[0]));

  DiskCache(folder, 2 * fs::file_size(file_of(keys[0]))).trim();
  CHECK(cache.load(keys[0]));
  CHECK_FALSE(cache.load(keys[1]));
  CHECK_FALSE(cache.load(keys[2]));
  CHECK(cache.load(keys[3]));
  CHECK(fs::exists(folder / "notes.txt"));
}

TEST_CASE_METHOD(CacheFixture, "storing alone keeps the cache from growing without end") {
  const DiskCache small(folder, 1000);
  for (int i = 0; i < 500; ++i) small.store(digest_of(std::to_string(i)), code);
  CHECK(count_files(folder) < 250);
}

TEST_CASE_METHOD(CacheFixture, "a reader sees one whole entry while writers replace it") {
  const std::string first(100'000, 'a'), second(50'000, 'b');
  cache.store(key, first);
  std::atomic<int> torn = 0;
  const auto work = [&](const std::string& mine) {
    for (int i = 0; i < 30; ++i) {
      cache.store(key, mine);
      const auto seen = cache.load(key);
      torn += seen != first && seen != second;
    }
  };
  std::thread other(work, second);
  work(first);
  other.join();
  CHECK(torn == 0);
}

TEST_CASE_METHOD(CacheFixture, "the environment chooses the folder") {
  const auto is_used = [&](const fs::path& expected) {
    DiskCache::from_environment().store(key, code);
    return DiskCache(scratch.path / expected).load(key) == code;
  };
  const ScopedVariable home("HOME", scratch.path), no_xdg("XDG_CACHE_HOME", ""), no_own("KERNELC_CACHE_DIR", "");
  CHECK(is_used(".cache/kernelc"));
  const ScopedVariable xdg("XDG_CACHE_HOME", scratch.path / "xdg");
  CHECK(is_used("xdg/kernelc"));
  const ScopedVariable own("KERNELC_CACHE_DIR", scratch.path / "own");
  CHECK(is_used("own"));
  CHECK(fs::status(scratch.path / "own").permissions() == fs::perms::owner_all);
}

TEST_CASE_METHOD(CacheFixture, "a claim keeps others from its key, for as long as they are patient") {
  {
    const DiskCache::EntryLock first(cache, key);
    CHECK(first.is_held());
    CHECK(DiskCache::EntryLock(cache, other_key).is_held());
    CHECK_FALSE(DiskCache::EntryLock(cache, key, 5ms).is_held());
    CHECK(cache.usage().entries == 0);
  }
  CHECK(DiskCache::EntryLock(cache, key, 0ms).is_held());
  CHECK(count_files(folder) == 0);
}

}  // namespace
}  // namespace kc::test
