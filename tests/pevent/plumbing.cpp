#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "builders.hpp"
#include "support/json.hpp"
#include "support/lines.hpp"
#include "support/location.hpp"
#include "support/output_file.hpp"
#include "support/output_folder.hpp"
#include "support/scratch.hpp"

namespace pevent::test {

BOOST_AUTO_TEST_SUITE(plumbing)

BOOST_AUTO_TEST_CASE(escaping_keeps_only_printable_utf8) {
  BOOST_TEST(support::escape("a b\\\t\x7f") == R"(a b\\\x09\x7f)");
  BOOST_TEST(support::escape("\xc3\xa9\xf0\x9f\x98\x80") == "\xc3\xa9\xf0\x9f\x98\x80");
  // A C1 control, a line separator, an overlong slash, a surrogate and a cut character.
  BOOST_TEST(support::escape("\xc2\x9b\xe2\x80\xa8\xc0\xaf\xed\xa0\x80\xe2\x82") ==
             R"(\xc2\x9b\xe2\x80\xa8\xc0\xaf\xed\xa0\x80\xe2\x82)");
}

BOOST_AUTO_TEST_CASE(json_lines) {
  std::string text;
  support::Json json(text);
  json.begin_object()
      .member("ip", Address{0x1f})
      .member("cpu", no_cpu)
      .member("\xff", NAN)
      .end_object()
      .end_line();
  json.begin_array()
      .value(~std::uint64_t{0})
      .value(true)
      .hex(as_bytes("a"))
      .value(std::string_view("\0", 1))
      .end_array()
      .end_line();
  BOOST_TEST(text == R"({"ip":"0x1f","cpu":-1,"\\xff":null})"
                     "\n"
                     R"([18446744073709551615,true,"61","\u0000"])"
                     "\n");
}

BOOST_AUTO_TEST_CASE(a_cr_inside_a_line_that_ends_with_lf_is_kept) {
  std::string_view text = "a\rb\r\nc\n";
  BOOST_TEST(support::take_line(text) == "a\rb");
  BOOST_TEST(support::take_line(text) == "c");
  BOOST_TEST(text == "");
}

BOOST_AUTO_TEST_CASE(another_users_link_is_refused_behind_a_link_of_ones_own,
                     *boost::unit_test::precondition([](auto) { return ::geteuid() == 0; })) {
  namespace fs = std::filesystem;
  const ptsb::test::Scratch scratch;
  const std::string file = scratch.write("shared/file", "");
  fs::permissions(scratch / "shared", fs::perms::all);
  fs::create_symlink("file", scratch / "shared/second");
  fs::create_symlink("shared/second", scratch / "first");
  const support::Location first{scratch.path(), "/first", true};
  BOOST_TEST(support::resolve(first).path == file);
  BOOST_TEST_REQUIRE(::lchown((scratch / "shared/second").c_str(), 4242, 4242) == 0);
  BOOST_TEST(contains(support::resolve(first).problem, "second is in a shared folder"));
}

BOOST_AUTO_TEST_CASE(only_regular_files_are_mapped) {
  const ptsb::test::Scratch scratch;
  BOOST_TEST_REQUIRE(::mkfifo((scratch / "fifo").c_str(), 0600) == 0);
  BOOST_TEST(support::MappedFile::open(scratch / "fifo").error().cause == "is not a regular file");
  BOOST_TEST(support::MappedFile::open(scratch.path()).error().cause == "is a folder");
  BOOST_TEST(support::MappedFile::open(scratch.write("empty", "")).value().bytes().empty());
  const auto file = support::MappedFile::open(scratch.write("text", "abc")).value();
  file.release(file.bytes());
  BOOST_TEST(as_text(file.bytes()) == "abc");
}

BOOST_AUTO_TEST_CASE(an_output_replaces_a_file_only_at_commit_and_keeps_its_link_and_mode) {
  namespace fs = std::filesystem;
  const ptsb::test::Scratch scratch;
  const std::string real = scratch.write("real", "old");
  fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", scratch / "link");
  auto file = support::OutputFile::create(scratch / "link").value();
  file.write("few");
  file.overwrite(0, as_bytes("n"));
  file.write("er");
  file.flush().value();
  BOOST_TEST(ptsb::test::read_file(real) == "old");
  BOOST_TEST(std::distance(fs::directory_iterator(scratch.path()), {}) == 2);
  file.commit().value();
  BOOST_TEST(ptsb::test::read_file(real) == "newer");
  BOOST_TEST((fs::status(real).permissions() == (fs::perms::owner_read | fs::perms::owner_write)));
}

BOOST_AUTO_TEST_CASE(copying_from_a_truncated_mapping_blames_the_input) {
  const ptsb::test::Scratch scratch;
  const std::string path = scratch.write("input", std::string(100'000, 'x'));
  const auto input = support::MappedFile::open(path).value();
  std::filesystem::resize_file(path, 0);
  auto file = support::OutputFile::create(scratch / "output").value();
  file.write(input.bytes());
  BOOST_TEST(contains(file.commit().error().cause, "an input was truncated"));
  BOOST_TEST(!std::filesystem::exists(scratch / "output"));
}

BOOST_AUTO_TEST_CASE(an_unfinished_folder_holds_off_ctrl_c_and_is_removed) {
  const ptsb::test::Scratch scratch;
  std::optional<support::OutputFolder> folder(std::in_place, scratch / "out");
  folder->write("a/b", as_bytes("content"));
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  BOOST_TEST((sigismember(&blocked, SIGINT) == 1 && sigismember(&blocked, SIGTERM) == 1));
  BOOST_TEST(sigismember(&blocked, SIGBUS) == 0);
  BOOST_TEST(!std::filesystem::is_empty(scratch.path()));
  folder.reset();
  BOOST_TEST(std::filesystem::is_empty(scratch.path()));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test
