// What the perf plugin's records do to contexts.
#include <elf.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "rig.hpp"
#include "support/system_calls.hpp"

namespace ptsb::test {
namespace {

std::string elf_header(unsigned char elf_class, std::uint16_t machine) {
  Elf32_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', elf_class, ELFDATA2LSB, EV_CURRENT},
                    .e_machine = machine};
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(mappings, Rig)

BOOST_AUTO_TEST_CASE(both_records_map_at_once_on_any_channel) {
  const std::string file = code("a", 1, 2);
  pevent::Mmap2 second{pevent::Pid{1}, pevent::Tid{2}, pevent::Address{0x8000}, page, page};
  second.filename = file;
  add(Records().starts(1));
  add(Records().at(5).maps(1, 0x1000, file).add(second), false);
  enable_at(4);
  BOOST_TEST(tag_at(image, 0x1000) == nothing);
  offer(event_at(ptev_tick, 5, user_address));
  BOOST_TEST(tag_at(image, 0x1000) == 1);
  BOOST_TEST(tag_at(image, 0x8000) == 2);
  BOOST_TEST(notices.empty());
}

BOOST_AUTO_TEST_CASE(only_the_cpumode_says_that_a_mapping_is_the_kernels) {
  const std::string file = code("a", 1);
  add(Records()
          .maps(1, kernel_start, file)
          .add(pevent::Mmap{pevent::Pid{1},
                            {},
                            pevent::Address{0x1000},
                            page,
                            0,
                            file,
                            pevent::misc_bit::kernel}));
  enable_at(1);
  BOOST_TEST(tag_in(1, kernel_start) == 1);
  BOOST_TEST(tag_in(1, 0x1000) == nothing);
}

BOOST_AUTO_TEST_CASE(the_sysroot_goes_before_the_name) {
  code("root/lib/a", 1);
  const std::string relative = std::filesystem::relative(scratch / "root/lib/a");
  std::uint32_t pid = 0;
  for (const auto& [sysroot, name] : std::vector<std::pair<std::string, std::string>>{
           {scratch / "root", "/lib/a"},
           {scratch / "root/", "/lib/a"},
           {scratch / "root/", "lib/a"},
           {scratch / "root/li", "b/a"},
           {std::filesystem::relative(scratch / "root"), "/lib/a"},
           {"", relative}}) {
    config.sysroot = sysroot.c_str();
    add(Records().maps(++pid, 0x1000, name));
    enable_at(1);
    BOOST_TEST(tag_in(pid, 0x1000) == 1, sysroot << " + " << name);
  }
}

BOOST_AUTO_TEST_CASE(a_name_cannot_leave_the_sysroot_or_open_a_fifo) {
  const std::string root = scratch / "root";
  code("root/lib/a", 1);
  std::filesystem::create_symlink("/lib/a", root + "/inside");
  std::filesystem::create_symlink(code("secret", 2), root + "/outside");
  BOOST_REQUIRE_EQUAL(mkfifo((root + "/fifo").c_str(), 0600), 0);
  config.sysroot = root.c_str();
  Records records;
  code("root2/a", 3);
  for (const char* name : {"/outside", "/../secret", "2/a", "/fifo", "/lib"}) {
    records.maps(1, 0x2000, name);
  }
  add(records.maps(1, 0x1000, "/inside"));
  enable_at(1);
  BOOST_TEST(tag_in(1, 0x1000) == 1);
  BOOST_TEST(codes() == std::vector<int>(5, -pte_bad_file));
}

BOOST_AUTO_TEST_CASE(a_sysroot_is_refused_on_a_system_without_openat2) {
  stage(Records().starts(1));
  ptsb_feed* feed = nullptr;
  std::vector<int> results;
  without_system_call(SYS_openat2, ENOSYS, [&] {
    results.push_back(pt_sb_alloc_pevent_decoder(session, &config));
    config.sysroot = scratch.path().c_str();
    results.push_back(pt_sb_alloc_pevent_decoder(session, &config));
    results.push_back(ptsb_feed_alloc(&feed, session, &config));
  });
  BOOST_TEST(results == (std::vector<int>{0, -pte_not_supported, -pte_not_supported}));
}

BOOST_AUTO_TEST_CASE(a_relative_sysroot_and_vdso_stay_where_they_were) {
  for (const int tag : {1, 2}) {
    code(std::to_string(tag) + "/my root/caf\xe9", tag);
    code(std::to_string(tag) + "/vdso", tag);
    scratch.write(std::to_string(tag) + "/my root/elf", elf_header(ELFCLASS64, EM_X86_64));
  }
  config.sysroot = "my root/";
  config.vdso_x64 = "vdso";
  const WorkingIn first(scratch / "1");
  add(Records().maps(1, 0, "/elf").maps(1, 0x1000, "/caf\xe9").maps(1, 0x2000, "[vdso]"));
  const WorkingIn second(scratch / "2");
  enable_at(1);
  BOOST_TEST(tag_in(1, 0x1000) == 1);
  BOOST_TEST(tag_in(1, 0x2000) == 1);
}

BOOST_AUTO_TEST_CASE(the_first_elf_file_picks_the_vdso) {
  const std::string vdsos[] = {code("x64", 1), code("x32", 2), code("ia32", 3)};
  config.vdso_x64 = vdsos[0].c_str();
  config.vdso_x32 = vdsos[1].c_str();
  config.vdso_ia32 = vdsos[2].c_str();
  const std::string root = scratch / "root";
  config.sysroot = root.c_str();
  code("root/data", 0);
  scratch.write("root/1", elf_header(ELFCLASS64, EM_X86_64));
  scratch.write("root/2", elf_header(ELFCLASS32, EM_X86_64));
  scratch.write("root/3", elf_header(ELFCLASS32, EM_386));
  Records records;
  for (std::uint32_t pid = 1; pid <= 3; ++pid) {
    records.maps(pid, 0x1000, "/data").maps(pid, 0x2000, "/" + std::to_string(pid));
    records.maps(pid, 0x3000, "/1").maps(pid, 0x7000, "[vdso]");
  }
  add(records.forks(3, 4)
          .maps(4, 0x8000, "[vdso]")
          .execs(2)
          .maps(2, 0, "/3")
          .maps(2, 0x8000, "[vdso]"));
  enable_at(1);
  BOOST_TEST(tag_in(1, 0x7000) == 1);
  BOOST_TEST(tag_in(3, 0x7000) == 3);
  BOOST_TEST(tag_in(4, 0x8000) == 3);
  BOOST_TEST(tag_in(2, 0x8000) == 3);
  add(Records().maps(5, 0, "/2").maps(5, 0x7000, "[vdso]").maps(6, 0x7000, "[vdso]"));
  config.vdso_x64 = nullptr;
  add(Records().maps(1, 0x7000, "[vdso]"));
  enable_at(1);
  BOOST_TEST(tag_in(5, 0x7000) == 2);
  BOOST_TEST(codes() == std::vector<int>(2, -pte_bad_config));
}

BOOST_AUTO_TEST_CASE(a_mapping_without_bytes_unmaps_what_it_covers) {
  const std::string file = code("a", 1, 3);
  for (const auto& [name, notice] :
       std::vector<std::pair<std::string, int>>{{"//anon", ptse_section_lost},
                                                {"[heap]", ptse_section_lost},
                                                {file + " (deleted)", ptse_section_lost},
                                                {"[vdso]", -pte_bad_config},
                                                {"/no/such/file", -pte_bad_file}}) {
    BOOST_TEST_INFO_SCOPE(name);
    Rig rig;
    Records records;
    records.maps(1, 0x1000, file, 3 * page).maps(2, 0x1000, file, 3 * page).starts(1);
    const std::uint64_t offset = records.bytes.size();
    rig.add(records.maps(1, 0x2000, name).maps(2, 0x2000, name));
    rig.enable_at(1);
    for (const std::uint32_t pid : {1U, 2U}) {  // the first was running, the second not
      BOOST_TEST(rig.tag_in(pid, 0x1ffe) == 1);
      BOOST_TEST(rig.tag_in(pid, 0x2000) == nothing);
      BOOST_TEST(rig.tag_in(pid, 0x3000) == 3);
    }
    BOOST_TEST(rig.codes() == std::vector<int>(2, notice));
    BOOST_TEST(rig.notices.at(0).file == rig.channel);
    BOOST_TEST(rig.notices.at(0).offset == offset);
  }
}

BOOST_AUTO_TEST_CASE(a_child_gets_a_copy_even_of_a_split_mapping) {
  Records records;
  records.maps(2, 0x9000, code("stale", 9)).maps(1, 0x1000, code("a", 1, 3), 3 * page).starts(1);
  records.maps(1, 0x2000, code("b", 7)).forks(1, 2).maps(1, 0x1000, code("c", 8));
  add(records);
  enable_at(1);
  BOOST_TEST(tag_in(2, 0x1000) == 1);
  BOOST_TEST(tag_in(2, 0x2000) == 7);
  BOOST_TEST(tag_in(2, 0x3000) == 3);
  BOOST_TEST(tag_in(2, 0x4000) == nothing);
  BOOST_TEST(tag_in(2, 0x9000) == nothing);
  BOOST_TEST(tag_in(1, 0x1000) == 8);
}

BOOST_AUTO_TEST_CASE(a_new_thread_or_name_changes_nothing) {
  add(Records()
          .spawns(5, 6)
          .names(5, 5, "x")
          .maps(1, 0x1000, code("a", 1))
          .spawns(1, 2)
          .names(1, 1, "y"));
  enable_at(1);
  BOOST_TEST(tag_in(1, 0x1000) == 1);
  BOOST_TEST(!context(2));
  BOOST_TEST(!context(5));
}

BOOST_AUTO_TEST_CASE(exec_on_a_secondary_channel_leaves_the_running_image_alone) {
  add(Records().maps(1, 0x1000, code("a", 1)).starts(1));
  add(Records().at(1).execs(1), false);
  enable_at(1);
  BOOST_TEST(tag_at(image, 0x1000) == 1);
  BOOST_TEST(tag_in(1, 0x1000) == nothing);
}

BOOST_AUTO_TEST_CASE(the_dead_are_freed_unless_recent_running_or_looked_up) {
  Records records;
  records.maps(1, 0x1000, code("a", 1)).forks(1, 2).forks(1, 3).forks(1, 4).starts(2);
  records.maps(5, 0x1000, code("b", 2)).exits(5, 6);  // its other threads were never named
  records.at(5).exits(2).exits(3).exits(4);
  for (std::uint32_t pid = 100; pid < 400; ++pid) records.forks(1, pid).exits(pid);
  add(records);
  enable_at(1);
  pt_sb_context* looked_up = context(3);
  enable_at(5);
  BOOST_TEST(!context(4));
  BOOST_TEST(!context(100));
  BOOST_TEST(context(3) == looked_up);
  BOOST_TEST(pt_sb_ctx_image(context(2)) == image);
  BOOST_TEST(tag_in(399, 0x1000) == 1);
  BOOST_TEST(tag_in(5, 0x1000) == 2);
}

BOOST_AUTO_TEST_CASE(the_callers_cache_gets_only_what_ran) {
  const Cache cache = make_cache();
  Rig rig(cache.get());
  const std::string file = code("a", 1);
  Records records;
  for (std::uint32_t pid = 1; pid <= 50; ++pid) records.maps(pid, pid * page, file);
  rig.add(records.starts(30));
  rig.enable_at(1);
  int id = 0;
  BOOST_TEST(tag_at(rig.image, 30 * page, &id) == 1);
  BOOST_TEST(id == 1);
  BOOST_TEST(pt_iscache_add_file(cache.get(), file.c_str(), 0, page, 0) == 2);
}

BOOST_AUTO_TEST_CASE(a_section_that_the_cache_refuses_is_reported_with_its_record) {
  const Cache cache = make_cache();
  Rig rig(cache.get());
  const std::string file = code("a", 1);
  Records records;
  records.maps(1, 0x2000, code("b", 2));
  const std::uint64_t offset = records.bytes.size();
  rig.add(records.maps(1, 0x1000, file).at(2).starts(1));
  rig.enable_at(1);
  std::filesystem::remove(file);
  rig.enable_at(2);
  BOOST_REQUIRE_EQUAL(rig.notices.size(), 1);
  BOOST_TEST(rig.notices[0].code < 0);
  BOOST_TEST(rig.notices[0].file == rig.channel);
  BOOST_TEST(rig.notices[0].offset == offset);
  BOOST_TEST(tag_at(rig.image, 0x2000) == 2);
}

// With enough mappings that the image goes over to adding sections on demand.
BOOST_AUTO_TEST_CASE(images_agree_with_a_page_table_under_random_mappings) {
  constexpr std::uint64_t pages = 6000;
  const std::string file = code("a", 1, 8);
  std::mt19937_64 random(1);
  std::vector<int> table(pages + 4, nothing);
  add(Records().starts(1));
  for (std::uint32_t round = 0; round < 8; ++round) {
    Records records;
    for (int count = 0; count < 400; ++count) {
      const std::uint64_t first = random() % pages;
      const std::uint64_t size = 1 + random() % 4;
      const std::uint64_t offset = random() % 8;
      const bool anonymous = random() % 5 == 0;
      records.maps(1, first * page, anonymous ? "//anon" : file, size * page, offset * page);
      for (std::uint64_t at = 0; at < size; ++at) {
        table[first + at] =
            anonymous || offset + at >= 8 ? nothing : static_cast<int>(1 + offset + at);
      }
    }
    add(records.forks(1, 2 + round));
    enable_at(1);
    for (std::uint64_t at = 0; at < pages; at += 7) {
      BOOST_REQUIRE_EQUAL(tag_at(image, at * page), table[at]);
      BOOST_REQUIRE_EQUAL(tag_in(2 + round, at * page), table[at]);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
