// Files that share a path, and files that this machine's paths do not lead to.
#include <elf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <boost/test/unit_test.hpp>
#include <csignal>
#include <cstdio>

#include "replay.hpp"

namespace ptsb::test {
namespace {

synth::Inode inode_of(const std::string& path) {
  struct stat status {};
  BOOST_REQUIRE(::stat(path.c_str(), &status) == 0);
  return {major(status.st_dev), minor(status.st_dev), status.st_ino};
}

// Two containers each run a /bin/app. Any trace of one fits the other, with other addresses.
struct TwoContainers : Replay {
  TwoContainers() {
    search.sysroot = scratch / "red";
    search.more_sysroots = {scratch / "blue"};
  }

  void run_both(const synth::Inode& red_inode, const synth::Inode& blue_inode) {
    synth::Story story({.mode = synth::Mode::cpu_wide});
    const auto app = [](const synth::Code& code, const synth::Inode& inode) {
      return synth::Mapping{
          .address = 0x1000, .name = "/bin/app", .code = code, .saved = false, .inode = inode};
    };
    synth::Thread red = story.finds(100, "red", {app(red_code, red_inode)});
    synth::Thread blue = story.finds(200, "blue", {app(blue_code, blue_inode)});
    red.on(0).runs("T");
    blue.on(1).runs("T");
    record(story);
  }

  const synth::Code red_code = synth::hex("90 7400 0f05"), blue_code = synth::hex("6690 7400 0f05");
  const std::string red_app = scratch.write("red/bin/app", text_of(red_code));
  const std::string blue_app = scratch.write("blue/bin/app", text_of(blue_code));
};

// A process in a mount namespace of its own, in which `path` is another file than here.
struct Container {
  Container(const std::string& program, const std::string& path, const std::string& first = ":") {
    const std::string command = "exec unshare -rm sh -c 'mount --bind " + program + ' ' + path +
                                " && exec " + path + " -c \"" + first +
                                "; echo \\$\\$; kill -STOP \\$\\$\"' 2>/dev/null";
    output = ::popen(command.c_str(), "r");
    if (std::fscanf(output, "%d", &pid) != 1) pid = 0;
  }
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() {
    if (pid != 0) ::kill(pid, SIGKILL);
    ::pclose(output);
  }

  std::FILE* output = nullptr;
  int pid = 0;
};

boost::test_tools::assertion_result can_make_containers(boost::unit_test::test_unit_id) {
  return shell("unshare -rm true").status == 0;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(containers)

BOOST_FIXTURE_TEST_CASE(each_file_is_found_by_its_inode_and_a_pack_keeps_both, TwoContainers) {
  run_both(inode_of(red_app), inode_of(blue_app));
  expect_exact();
}

BOOST_FIXTURE_TEST_CASE(of_two_copies_neither_is_taken_until_one_is_put_under_its_inode,
                        TwoContainers) {
  run_both({8, 1, 11}, {8, 2, 11});
  const Replayed unsure = decode();
  BOOST_TEST(unsure.sure.empty());
  BOOST_TEST(unsure.gaps == std::set<std::string>{"wrong_build /bin/app"});
  BOOST_TEST(mentions(run("check").out, "/.inodes/8-1-11-0"));

  scratch.write("red/.inodes/8-1-11-0", text_of(red_code));
  scratch.write("red/.inodes/8-2-11-0", text_of(blue_code));
  expect_exact();
}

BOOST_FIXTURE_TEST_CASE(one_file_for_two_inodes_is_certain_only_for_its_own, TwoContainers) {
  run_both(inode_of(red_app), inode_of(blue_app));
  search.more_sysroots.clear();
  const Replayed replayed = decode();
  BOOST_TEST(flows_text(replayed.sure) == "\n100: 1000 1001 1003");
  BOOST_TEST(replayed.doubtful.contains(Tid{200}));
  BOOST_TEST(run("decode").status == 3);
  BOOST_TEST(run("export --format ptxed -o " + scratch / "export").status == 3);
}

BOOST_FIXTURE_TEST_CASE(a_file_with_no_build_id_is_not_taken_for_its_namesake_with_one, Replay) {
  synth::Story story({.mode = synth::Mode::cpu_wide, .build_ids_in_mappings = true});
  const synth::Mapping red{.address = 0x1000,
                           .name = "/bin/app",
                           .code = synth::hex("90 7400 0f05"),
                           .build_id = code_of(build_a),
                           .symbols = {{"f", 0}}};
  story.launches(100, "red").maps(red).runs("T");
  story.launches(200, "blue")
      .maps({.address = 0x1000,
             .name = "/bin/app",
             .code = synth::hex("6690 7400 0f05"),
             .symbols = {{"f", 0}},
             .saved = false,
             .inode = {8, 2, 11}})
      .runs("T");
  record(story);
  BOOST_TEST(flows_text(decode().sure) == "\n100: 1000 1001 1003");
}

BOOST_FIXTURE_TEST_CASE(a_build_id_picks_the_sysroot, Machine) {
  search.more_sysroots = {scratch / "other"};
  const std::string first = put("/bin/app", ElfBuilder::library(build_a).bytes());
  const std::string second = scratch.write("other/bin/app", ElfBuilder::library(build_b).bytes());
  BOOST_TEST(found(user_mapping("/bin/app", build_a)) == first);
  BOOST_TEST(found(user_mapping("/bin/app", build_b)) == second);
}

BOOST_FIXTURE_TEST_CASE(each_container_has_its_own_jitdump, TwoContainers) {
  synth::Story story({.mode = synth::Mode::cpu_wide});
  std::uint32_t pid = 100;
  for (const auto& [root, code] : {std::pair{"red", "90 90 c3"}, {"blue", "6690 c3"}}) {
    scratch.write(std::string(root) + "/bin/vm", text_of(synth::hex("ffd0 0f05")));
    const std::string dump =
        scratch.write(std::string(root) + "/tmp/jit-1.dump",
                      JitdumpBuilder({.pid = 1})
                          .load(raw(synth::Options{}.clock.to_tsc(story.now())), 0x5000, root,
                                text_of(synth::hex(code)))
                          .bytes());
    synth::Thread vm = story.finds(pid++, root);
    vm.maps({.address = 0x1000, .name = "/bin/vm", .code = synth::hex("ffd0 0f05"), .saved = false})
        .maps({.address = 0x9000, .name = "/tmp/jit-1.dump", .inode = inode_of(dump)})
        .writes_code(0x5000, synth::hex(code))
        .runs("", {0x5000});
  }
  record(story);
  expect_exact();
  BOOST_TEST(mentions(run("decode -F tid,sym").out, "100 red\n"));
  BOOST_TEST(mentions(run("decode -F tid,sym").out, "101 blue\n"));
}

BOOST_FIXTURE_TEST_CASE(a_file_of_this_machine_is_doubted_if_another_file_system_had_its_path,
                        Machine) {
  utsname names{};
  ::uname(&names);
  facts.hostname = names.nodename;
  search.sysroot.clear();
  model::Origin mapping = user_mapping(scratch.write("app", ElfBuilder::library("").bytes()));
  mapping.inode = {0, 4095, inode_of(mapping.name).number};  // as through an overlay
  BOOST_TEST(!locate(mapping).is_assumed);
  ++mapping.inode.number;
  BOOST_TEST(locate(mapping).is_assumed);
}

BOOST_FIXTURE_TEST_CASE(a_pack_keeps_the_doubt_about_a_file_of_this_machine, Replay) {
  const std::string app = scratch.write("app", ElfBuilder(ET_DYN).code(0x1000, "\x0f\x05").bytes());
  synth::Story story;
  story.launches(7, "app")
      .maps({.address = 0x1000,
             .name = app,
             .code = code_of(read_file(app)),
             .offset = 0x1000,
             .saved = false,
             .inode = {0, 4095, inode_of(app).number + 1}})
      .runs();
  record(story);
  // The host's name is padded to 64 bytes.
  utsname names{};
  ::uname(&names);
  std::string recording = read_file(scratch / "perf.data");
  recording.replace(recording.find(std::string("synthetic") + '\0'), 64, names.nodename, 64);
  scratch.write("perf.data", recording);

  search.sysroot.clear();
  BOOST_TEST(mentions(run("pack -o " + scratch / "pack").err, "assumed_code"));
  const Outcome packed = shell("ptsb decode " + scratch / "pack");
  BOOST_TEST(mentions(packed.out, "uncertain assumed_code"), packed.out);
  BOOST_TEST(packed.status == 3);
}

BOOST_FIXTURE_TEST_CASE(a_process_that_still_runs_gives_its_own_file, Machine,
                        *boost::unit_test::precondition(can_make_containers)) {
  const std::string path = scratch.write("app", ElfBuilder::library(build_a).bytes());
  const std::string program = scratch / "shell";
  std::filesystem::copy_file("/bin/sh", program);
  const Container container(program, path);
  BOOST_REQUIRE(container.pid != 0);
  const std::string root = "/proc/" + std::to_string(container.pid) + "/root";
  const synth::Inode inode = inode_of(program);
  model::Origin mapping = user_mapping(path);
  mapping.inode = {inode.major, inode.minor, inode.number};

  search.sysroot.clear();
  facts.processes = {Pid{static_cast<std::uint32_t>(container.pid)}};
  BOOST_TEST(found(mapping) == root + path);
  BOOST_TEST(read_file(found(mapping)) == read_file("/bin/sh"));

  // Now the pid is that of some later process.
  ++mapping.inode.number;
  BOOST_TEST(found(mapping) != root + path);

  search.sysroot = root;
  BOOST_TEST(read_file(found(user_mapping(path))) == read_file("/bin/sh"));
}

BOOST_FIXTURE_TEST_CASE(a_process_that_has_another_file_at_the_path_now_does_not_give_that, Machine,
                        *boost::unit_test::precondition(can_make_containers)) {
  const std::string path = scratch / "app", later = scratch / "later";
  std::filesystem::copy_file("/bin/sh", path);
  std::filesystem::copy_file("/bin/sh", later);
  const Container container(path, path, "mount --bind " + later + ' ' + path);
  BOOST_REQUIRE(container.pid != 0);
  const synth::Inode inode = inode_of(path);
  model::Origin mapping = user_mapping(path);
  mapping.inode = {inode.major, inode.minor, inode.number};
  search.sysroot.clear();
  facts.processes = {Pid{static_cast<std::uint32_t>(container.pid)}};
  BOOST_TEST(found(mapping) == path);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
