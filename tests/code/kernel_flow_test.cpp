#include <elf.h>

#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {
namespace {

struct KernelReplay : Replay {
  static constexpr std::uint64_t text = 0xffffffff9a000000, extra = 0xffffffffc0010000;
  static constexpr std::uint64_t call_site = text + 3, helper = text + 0x10,
                                 switch_to = text + 0x12;

  // Two branches choose whether it calls the helper, and whether it calls through a pointer.
  const synth::Code kernel_code =
      synth::hex("90 7505 e808000000 7402 ffd0 480f07 90  90 c3  90 c3");
  // Makes a system call after each branch.
  const synth::Code user_code = synth::hex("7501 90 0f05 ebf9");

  synth::Story boot(synth::Options options = {}, bool with_kcore = true) const {
    options.kernel = true;
    synth::Story story(options);
    story.kernel({.address = text,
                  .code = kernel_code,
                  .symbols = {{"entry", 0}, {"helper", 0x10}, {"__switch_to", 0x12}},
                  .saved = with_kcore});
    return story;
  }
  // Leaves it in user code, at its start.
  synth::Thread launch(synth::Story& story, std::uint32_t pid,
                       std::uint64_t address = 0x1000) const {
    synth::Thread thread = story.launches(pid, "app").maps(address, "/bin/app", user_code);
    return thread.runs_to(address, "TT");
  }
  std::string vmlinux() const {
    constexpr std::uint64_t linked = 0xffffffff81000000;
    ElfBuilder elf(ET_EXEC);
    elf.code(linked, text_of(kernel_code)).function("_text", linked);
    return scratch.write("vmlinux", elf.function("helper", linked + 0x10).bytes());
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(kernel_flow, KernelReplay)

BOOST_AUTO_TEST_CASE(system_calls_and_interrupts_run_in_the_recordings_kcore) {
  for (const auto& [mode, options] : timed_modes(true)) BOOST_TEST_CONTEXT(mode) {
      synth::Story story = boot(options);
      launch(story, 7).runs("N").runs_to(0x1005, "NT").interrupted().runs_to(0x1000, "TT");
      record(story);
      expect_exact();
      BOOST_TEST(decode().warnings.empty());
    }
}

BOOST_AUTO_TEST_CASE(a_recording_can_be_a_folder_with_its_kcore_inside) {
  synth::Story story = boot();
  launch(story, 7).runs("N").runs_to(0x1005, "NT");
  record(story);
  shell("cd " + scratch.path().string() + " && mv perf.data data && mkdir perf.data && " +
        "mv data perf.data && mv sysroot/proc perf.data/kcore_dir");
  expect_exact();
  run("pack -o " + scratch / "pack");
  BOOST_TEST(std::filesystem::exists(scratch / "pack/perf.data/kcore_dir/kcore"));
}

BOOST_AUTO_TEST_CASE(a_kcore_can_be_named) {
  synth::Story story = boot({}, false);
  launch(story, 7).runs("N").runs_to(0x1005, "NT");
  record(story);
  search.kcore =
      scratch.write("copy", ElfBuilder(ET_CORE).code(text, text_of(kernel_code)).bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(vmlinux_is_relocated_and_warned_of) {
  synth::Story story = boot({}, false);
  launch(story, 7).runs("N").runs_to(0x1005, "NT");
  record(story);
  search.vmlinux = vmlinux();
  expect_exact();
  BOOST_TEST(mentions(decode().warnings.at(0), "vmlinux"));
}

BOOST_AUTO_TEST_CASE(without_kernel_code_the_user_parts_are_decoded) {
  for (const auto& [mode, options] : timed_modes(true)) BOOST_TEST_CONTEXT(mode) {
      synth::Story story = boot(options, false);
      launch(story, 7).runs("N").runs_to(0x1005, "NT").runs("T").runs_to(0x1000, "TT");
      record(story);
      const Replayed replayed = decode();
      BOOST_TEST(flows_text(replayed.sure) == truth([](auto address) { return address < text; }));
      BOOST_TEST(replayed.gaps == std::set<std::string>{"kernel_missing [kernel.kallsyms]"});
    }
}

BOOST_AUTO_TEST_CASE(with_a_whole_cpu_traced_threads_change_at_switch_to) {
  synth::Story story = boot({.mode = synth::Mode::cpu_wide});
  synth::Thread one = launch(story, 7).runs("N");
  synth::Thread two = one.forks(8);
  one.runs_to(switch_to, "TN", {switch_to});
  two.on(0).runs_to(0x1005, "", {text + 0xc}).runs("T").runs_to(switch_to, "TN", {switch_to});
  one.on(0).runs_to(0x1005).runs("N");
  record(story);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(with_only_its_tasks_traced_threads_change_where_tracing_stops) {
  synth::Story story = boot();
  synth::Thread one = launch(story, 7).runs("N");
  synth::Thread two = one.forks(8);
  one.runs_to(helper, "N");
  two.on(0).runs_to(0x1005, "NT").runs("T").runs_to(helper, "N");
  one.on(0).runs_to(0x1005, "T").runs("N");
  record(story);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_module_comes_from_the_kcore_or_from_its_file) {
  for (const bool with_kcore : {true, false}) BOOST_TEST_CONTEXT("kcore: " << with_kcore) {
      std::filesystem::remove_all(scratch / "sysroot/proc");
      const std::string call = '\xe8' + little_endian(helper - (extra + 5), 4);
      synth::Story story = boot({}, with_kcore);
      story.module({.address = extra,
                    .name = "/lib/modules/snd.ko",
                    .code = code_of(call + '\xc3'),
                    .saved = with_kcore});
      launch(story, 7).runs("N").runs_to(0x1005, "TN", {extra});
      record(story);
      if (!with_kcore) {
        search.vmlinux = vmlinux();
        BOOST_TEST(decode().gaps.contains("kernel_missing /lib/modules/snd.ko"));
        ElfBuilder file(ET_REL);
        file.code(0, text_of(synth::hex("e800000000 c3"))).import("helper");
        put("/lib/modules/snd.ko", file.branch_to("helper", 1).bytes());
      }
      expect_exact();
    }
}

BOOST_AUTO_TEST_CASE(a_ksymbol_range_has_the_kcores_bytes_or_a_gap_in_its_name) {
  const synth::Code program = synth::hex("90 90 c3");
  synth::Story story = boot();
  synth::Thread app = launch(story, 7).runs("N").writes_code(extra, program);
  app.inserts(pevent::Ksymbol{.addr = Address{extra}, .len = 3, .name = "bpf_prog_1"});
  app.runs_to(0x1005, "TN", {extra});
  record(story);
  BOOST_TEST(decode().gaps.contains("not_in_kcore bpf_prog_1"));

  ElfBuilder kcore(ET_CORE);
  kcore.code(text, text_of(kernel_code)).code(extra, text_of(program));
  search.kcore = scratch.write("later", kcore.bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_trampoline_is_written_by_pokes_and_its_address_used_again) {
  synth::Story story = boot();
  synth::Thread app = launch(story, 7);
  for (const char* body : {"90 90 c3", "6690 c3"}) {
    pevent::Ksymbol range{.addr = Address{extra}, .len = 3, .ksym_type = 2, .name = "trampoline"};
    app.runs("N").inserts(range).pokes(extra, synth::hex(body));
    story.waits(5000);
    app.runs_to(0x1005, "TN", {extra}).runs("T");
    story.waits(5000);
    range.flags = 1;
    app.inserts(range).runs_to(0x1005, "TT");
  }
  record(story);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_text_poke_applies_from_its_time) {
  for (const auto& [mode, options] : timed_modes(false)) BOOST_TEST_CONTEXT(mode) {
      synth::Story story = boot(options);
      synth::Thread app = launch(story, 7).runs("N").runs_to(0x1005, "NT");
      for (const char* patch : {"0f1f440000", "e808000000", "6690 6690 90"}) {
        app.runs("T");
        story.waits(5000);
        app.pokes(call_site, synth::hex(patch));
        story.waits(5000);
        app.runs_to(0x1005, "TT").runs("N").runs_to(0x1005, "NT");
      }
      record(story);
      expect_exact();
    }
}

BOOST_AUTO_TEST_CASE(a_kcore_copied_after_a_poke_does_not_change_what_ran_before) {
  synth::Story story = boot();
  synth::Thread app = launch(story, 7).runs("N").runs_to(0x1005, "NT").runs("T");
  story.waits(5000);
  app.pokes(call_site, synth::hex("0f1f440000"));
  story.waits(5000);
  app.runs_to(0x1005, "TT").runs("N").runs_to(0x1005, "NT");
  record(story);
  const std::string patched = text_of(kernel_code).replace(3, 5, text_of(synth::hex("0f1f440000")));
  search.kcore = scratch.write("later", ElfBuilder(ET_CORE).code(text, patched).bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(each_bpf_program_has_its_own_code_for_its_lifetime) {
  synth::Story story = boot();
  synth::Thread app = launch(story, 7).runs("N");
  for (const char* code : {"90 90 c3", "6690 c3"}) {
    app.loads_bpf(extra, "bpf_prog_same_name", synth::hex(code));
    story.copies_kcore().waits(5000);
    app.runs_to(0x1005, "TN", {extra}).runs("N");
    story.waits(5000);
    app.unloads_bpf(extra);
  }
  record(story);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_bpf_program_that_perf_missed_is_not_taken_from_its_successor_in_the_kcore) {
  synth::Story story = boot();
  synth::Thread app = launch(story, 7).runs("N");
  app.loads_bpf({{{extra, "bpf_prog_early", synth::hex("90 90 c3")}}, false});
  story.waits(5000);
  app.runs_to(0x1005, "TN", {extra}).runs("N");
  story.waits(5000);
  app.unloads_bpf(extra).loads_bpf({{{extra, "bpf_prog_late", synth::hex("6690 c3")}}, false});
  story.copies_kcore().waits(5000);
  app.runs_to(0x1005, "TN", {extra}).runs("N");
  record(story);
  BOOST_TEST(decode().gaps == std::set<std::string>{"not_in_kcore bpf_prog_early"});
  BOOST_TEST(mentions(run("decode -F ip,sym").out, "ffffffffc0010002 bpf_prog_late"));
  BOOST_TEST(!mentions(run("stat").out, "--kcore"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
