// BPF programs in a story.
#include <algorithm>

#include "listings.hpp"
#include "pevent/other_records.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint64_t bpf_address = 0xffff'ffff'c000'1000;

// One program is there from the start. Two more take its address in turn, and perf misses the last.
struct ReusedBpfAddress : OneThread {
  ReusedBpfAddress() : OneThread("90 90", {.kernel = true}) {
    story.kernel({.address = 0xffff'ffff'8100'0000, .code = hex("90 48cf")});
    story.finds_bpf({{{bpf_address, "bpf_prog_old", hex("90 c3")}}});
    thread.unloads_bpf(bpf_address).loads_bpf(bpf_address, "bpf_prog_new", hex("31c0 c3"));
    thread.unloads_bpf(bpf_address);
    thread.loads_bpf(
        {.functions = {{bpf_address, "bpf_prog_missed", hex("f8 c3")}}, .saved = false});
  }

  // The kallsyms, if the kcore has this code.
  std::string symbols_with(std::string_view code) {
    const Output output = story.finish();
    const std::string_view kcore = pevent::as_text(*output.files.at("sysroot/proc/kcore"));
    if (kcore.find(pevent::as_text(hex(code))) == kcore.npos) return "";
    const std::string_view all = pevent::as_text(*output.files.at("sysroot/proc/kallsyms"));
    return std::string(all.substr(all.find("_etext\n") + 7));
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(bpf)

BOOST_FIXTURE_TEST_CASE(loads_and_unloads_are_recorded_as_in_linux, ReusedBpfAddress) {
  const Output output = story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  std::string told;
  for (const pevent::Record& record : reader.records()) {
    if (record.type == pevent::Ksymbol::type) {
      const auto symbol = pevent::parse<pevent::Ksymbol>(record).value();
      told += (symbol.unregisters() ? "-" : "+") + std::string(symbol.name.substr(9));
    } else if (record.type == pevent::BpfEvent::type) {
      const auto event = pevent::parse<pevent::BpfEvent>(record).value();
      told += (event.event_type == 1 ? " load " : " unload ") + std::to_string(event.id) + ' ';
    }
  }
  BOOST_TEST(told == "+old load 1 -old unload 1 +new load 2 -new unload 2 +missed load 3 ");
  const auto& programs = reader.features().bpf_programs;
  BOOST_TEST_REQUIRE(programs.size() == 2U);
  BOOST_TEST(programs[1].id == 2U);
  BOOST_TEST(raw(programs[1].functions.at(0).address) == bpf_address);
  BOOST_TEST(std::ranges::equal(programs[1].functions.at(0).code, hex("31c0 c3")));
}

BOOST_FIXTURE_TEST_CASE(info_counts_the_programs_also_after_convert, ReusedBpfAddress) {
  const test::Scratch scratch;
  const std::string input = story.finish().save(scratch / "run"), copy = scratch / "copy";
  BOOST_TEST(test::shell("ptsb convert " + input + " -o " + copy + " && ptsb info " + copy +
                         " | grep ^BPF")
                 .out == "BPF programs  2, 2 with code\n");
}

BOOST_FIXTURE_TEST_CASE(kcore_is_from_before_the_command, ReusedBpfAddress) {
  BOOST_TEST(symbols_with("90 c3") == "ffffffffc0001000 T bpf_prog_old\t[bpf]\n");
}

BOOST_FIXTURE_TEST_CASE(kcore_can_be_copied_later, ReusedBpfAddress) {
  story.copies_kcore();
  BOOST_TEST(symbols_with("f8 c3") == "ffffffffc0001000 T bpf_prog_missed\t[bpf]\n");
}

BOOST_FIXTURE_TEST_CASE(a_program_is_in_memory_only_while_it_is_loaded, ReusedBpfAddress) {
  BOOST_TEST(thread.has_code(bpf_address, hex("f8 c3")));
  BOOST_TEST(!thread.unloads_bpf(bpf_address).has_code(bpf_address, hex("f8 c3")));
  BOOST_CHECK_THROW(thread.unloads_bpf(bpf_address), StoryError);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth
