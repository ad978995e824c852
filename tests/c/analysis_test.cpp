// Batches, names, call stacks, ends and the profile through the C interface.
#include <fmt/core.h>

#include "ptsb-analysis.h"
#include "stories.hpp"

namespace ptsb::test {
namespace {

// main: call work; call work; call rax. work: nop; jnz work; call leaf; ret. leaf: ret.
// The last call goes to an address with no code.
synth::Output calling_story() {
  synth::Story story;
  story.launches(100, "app")
      .maps({.address = 0x1000,
             .name = "/bin/app",
             .code = synth::hex("e807000000 e802000000 ffd0  90 75fd e801000000 c3  c3"),
             .symbols = {{"main", 0, 12}, {"work", 12, 9}, {"leaf", 21, 1}}})
      .runs_to(0x100a, "NTTN")
      .steps_to(0x9000)
      .exits();
  return story.finish();
}

struct Analysed : Scratch {
  // Calls visit(flow, item) for each item.
  void for_each(std::uint32_t flags, const auto& visit) const {
    const ptsb_flow_options options{.size = sizeof options, .flags = flags};
    ptsb_flow* flow = nullptr;
    BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, recording.get(), &options), 0);
    for (ptsb_item item{sizeof item}; ptsb_flow_next(flow, &item) == 0;) visit(flow, item);
    ptsb_flow_free(flow);
  }

  [[nodiscard]] std::string name_of(ptsb_point point) const {
    ptsb_symbol symbol{sizeof symbol};
    BOOST_REQUIRE_EQUAL(ptsb_recording_symbol(recording.get(), point, &symbol), 0);
    return fmt::format("{}+{}", symbol.function, symbol.offset);
  }

  synth::Output output = calling_story();
  Opened recording = open_saved(output, *this);
};

std::string rows_text(const ptsb_rows* rows) {
  std::string text;
  ptsb_row row{sizeof row};
  for (std::size_t index = 0; ptsb_rows_get(rows, index, &row) == 0; ++index) {
    text += fmt::format("{} {} {}/{};", row.function, row.calls, row.self.instructions,
                        row.total.instructions);
  }
  return text;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(c_analysis, Analysed)

BOOST_AUTO_TEST_CASE(batches_hold_every_instruction_with_or_without_stacks) {
  for (const std::uint32_t stacks : {0U, unsigned{ptsb_call_stacks}}) {
    std::vector<std::uint64_t> addresses;
    std::size_t batches = 0;
    for_each(ptsb_batches | stacks, [&](ptsb_flow*, const ptsb_item& item) {
      batches += item.kind == ptsb_item_batch;
      for (const ptsb_run& run : std::span(item.runs, item.run_count)) {
        BOOST_TEST(ptsb_file_name(run.block->file) == "/bin/app");
        std::uint64_t address = run.address;
        for (const std::uint8_t length : std::span(run.block->lengths, run.block->count))
          addresses.push_back(std::exchange(address, address + length));
      }
    });
    BOOST_TEST(addresses == output.flows().at(pevent::Tid{100}));
    BOOST_TEST(batches == (stacks != 0 ? 9U : 1U));
  }
}

BOOST_AUTO_TEST_CASE(each_run_and_call_comes_with_the_stack_of_its_moment) {
  std::string seen;
  for_each(ptsb_call_stacks, [&](ptsb_flow* flow, const ptsb_item& item) {
    if (item.kind == ptsb_item_enter) seen += fmt::format("{}({} ", item.text, item.value);
    if (item.kind == ptsb_item_leave) seen += fmt::format("{}) ", item.name);
    if (item.kind != ptsb_item_run || item.address != 0x1015) return;
    ptsb_frame frame{sizeof frame};
    for (std::size_t level = 0; ptsb_flow_frame(flow, level, &frame) == 0; ++level)
      seen += name_of(frame.at) + ' ';
  });
  BOOST_TEST(seen ==
             "main(1 work(2 leaf(3 leaf+0 work+3 main+0 returned) returned) "
             "work(2 leaf(3 leaf+0 work+3 main+5 returned) returned) lost) ");
}

BOOST_AUTO_TEST_CASE(a_flow_without_stacks_says_so) {
  for_each(0, [](ptsb_flow* flow, const ptsb_item&) {
    ptsb_frame frame{sizeof frame};
    BOOST_TEST(ptsb_flow_frame(flow, 0, &frame) == -pte_invalid);
  });
  BOOST_TEST(ptsb_last_error() == "the flow lacks the flag ptsb_call_stacks");
}

BOOST_AUTO_TEST_CASE(an_end_has_the_crash_its_stack_and_its_last_steps) {
  const ptsb_ends_options options{.size = sizeof options, .steps = 2};
  ptsb_completeness result{sizeof result};
  ptsb_ends* ends = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_ends_alloc(&ends, recording.get(), &options, &result), 0);
  BOOST_TEST(result.instructions == output.executed.size());

  ptsb_end end{sizeof end};
  BOOST_TEST(ptsb_ends_thread(ends, 0, &end) == 0);
  BOOST_TEST(fmt::format("{} {} {:x}", end.comm, end.tid, end.next) == "app 100 9000");
  BOOST_TEST((end.flags & ptsb_end_next_unmapped) != 0U);
  BOOST_TEST(ptsb_ends_thread(ends, 1, &end) == -pte_eos);
  ptsb_frame frame{sizeof frame};
  BOOST_TEST(ptsb_ends_frame(ends, 0, 0, &frame) == 0);
  BOOST_TEST(name_of(frame.at) == "main+10");
  ptsb_step step{sizeof step};
  BOOST_TEST(ptsb_ends_step(ends, 0, ptsb_last_instructions, 1, &step) == 0);
  BOOST_TEST(std::vector(step.code, step.code + step.code_size) == synth::hex("ffd0"));
  recording.reset();
  BOOST_TEST(ptsb_ends_step(ends, 0, ptsb_last_calls, 1, &step) == 0);
  BOOST_TEST(step.callee == "leaf");
  ptsb_ends_free(ends);
}

BOOST_AUTO_TEST_CASE(a_profile_has_rows_callers_and_slow_calls) {
  const ptsb_profile_options options{.size = sizeof options, .function = "work", .slowest = 1};
  ptsb_profile* profile = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_profile_alloc(&profile, recording.get(), &options, nullptr), 0);
  recording.reset();
  ptsb_profile_summary summary{sizeof summary};
  BOOST_TEST(ptsb_profile_summarize(profile, &summary) == 0);
  BOOST_TEST(rows_text(summary.rows) == "work 2 12/14;main 1 3/17;leaf 2 2/2;");

  ptsb_row work{sizeof work}, slowest{sizeof slowest};
  BOOST_TEST(ptsb_rows_get(summary.rows, 0, &work) == 0);
  BOOST_TEST(rows_text(work.callers) == "main 2 0/14;");
  BOOST_TEST(ptsb_rows_get(work.slowest, 0, &slowest) == 0);
  BOOST_TEST(slowest.comm == "app");
  BOOST_TEST(rows_text(slowest.callees) == "work 1 8/9;leaf 1 1/1;");
  ptsb_profile_free(profile);
}

BOOST_AUTO_TEST_CASE(source_lines_are_those_of_the_debug_information) {
  const Outcome made = shell("cd '" + path().string() +
                             "' && cp '" PTSB_SOURCE_DIR
                             "/examples/hello/hello.c' . && gcc -g -static -nostdlib hello.c -o "
                             "hello && ptsb synth -o lines -- ./hello");
  BOOST_TEST_REQUIRE(made.status == 0, made.err);
  ptsb_recording* lines = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_recording_open(&lines, (path() / "lines").c_str(), nullptr), 0);
  recording.reset(lines);
  std::string addresses, ours;
  for_each(0, [&](ptsb_flow*, const ptsb_item& item) {
    ptsb_symbol symbol{sizeof symbol};
    ptsb_source source{sizeof source};
    if (item.kind != ptsb_item_run) return;
    BOOST_TEST(ptsb_recording_symbol(lines, item.point, &symbol) == 0);
    BOOST_TEST_REQUIRE(ptsb_recording_source(lines, item.point, 0, &source) == 0);
    BOOST_TEST(ptsb_recording_source(lines, item.point, 1, &source) == -pte_eos);
    addresses += fmt::format(" {:x}", symbol.elf_address);
    ours += fmt::format("{}\n{}:{}\n", source.function, source.file, source.line);
  });
  BOOST_TEST(ours == shell("addr2line -f -e '" + *this / "hello" + "'" + addresses +
                           " | sed 's/ (discriminator.*//'")
                         .out);
}

BOOST_AUTO_TEST_CASE(the_example_lists_instructions_and_stacks_in_60_lines) {
  const Outcome listed = shell("'" PTSB_PROGRAMS "/example_stacks' '" + path().string() + "'");
  BOOST_TEST(listed.status == 0, listed.err);
  BOOST_TEST(listed.out.starts_with("100 # main\n100 1000 main+0x0\n100 # work < main\n"
                                    "100 100c work+0x0\n100 100d work+0x1\n100 100f work+0x3\n"
                                    "100 # leaf < work < main\n"),
             listed.out);
  BOOST_TEST(std::ranges::count(read_file(PTSB_SOURCE_DIR "/examples/stacks.c"), '\n') <= 60);
}

BOOST_AUTO_TEST_CASE(the_library_and_the_command_have_the_version_of_the_headers) {
  BOOST_TEST(ptsb_version() == unsigned{PTSB_VERSION});
  BOOST_TEST(shell("ptsb --version").out == fmt::format("ptsb {}.{}.{}\n", PTSB_VERSION_MAJOR,
                                                        PTSB_VERSION_MINOR, PTSB_VERSION_PATCH));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
