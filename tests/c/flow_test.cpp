// Runs, events and gaps through the C interface.
#include <map>

#include "stories.hpp"

namespace ptsb::test {
namespace {

struct Listed {
  Listed(Opened recording, ptsb_flow_options options = {}) {
    options.size = sizeof options;
    ptsb_flow* flow = nullptr;
    BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, recording.get(), &options), 0);
    recording.reset();  // the flow lives on
    ptsb_item item{sizeof item};
    int status = 0;
    while ((status = ptsb_flow_next(flow, &item)) == 0) add(item);
    BOOST_TEST(status == -pte_eos);
    BOOST_TEST(ptsb_flow_next(flow, &item) == -pte_eos);
    ptsb_flow_free(flow);
  }

  void add(const ptsb_item& item) {
    std::ostringstream line;
    line << item.comm << ' ' << item.pid << " cpu" << item.cpu << std::hex;
    if ((item.flags & ptsb_has_address) != 0) line << " at " << item.address;
    if ((item.flags & ptsb_has_target) != 0) line << " to " << item.target;
    if (item.name != nullptr) line << ' ' << item.name;
    if (item.file != nullptr) line << ' ' << item.file;
    if (item.kind == ptsb_item_run)
      line << '+' << item.file_offset << ' ' << unsigned{item.code[0]};
    lines[item.kind].push_back(line.str());
    std::uint64_t address = item.address;
    for (const std::uint8_t length : std::span(item.lengths, item.count)) {
      flows[pevent::Tid{item.tid}].push_back(std::exchange(address, address + length));
    }
  }

  std::map<std::uint32_t, std::vector<std::string>> lines;
  std::map<pevent::Tid, std::vector<std::uint64_t>> flows;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(c_flows, Scratch)

BOOST_AUTO_TEST_CASE(runs_give_each_threads_instructions) {
  const synth::Output output = shell_story();
  Listed listed(open_saved(output, *this));
  BOOST_TEST((listed.flows == output.flows()));
  BOOST_TEST(listed.lines[ptsb_item_run].at(1) == "sh 100 cpu0 at 1000 to 1003 /bin/sh+0 90");
  BOOST_TEST(std::ranges::count(listed.lines[ptsb_item_event], "ls 101 cpu1 to 1000 enabled") == 1);
  BOOST_TEST(listed.lines[ptsb_item_gap].empty());
}

BOOST_AUTO_TEST_CASE(options_select_part_of_a_recording) {
  const synth::Output output = shell_story();
  const std::uint32_t child = 101;
  Listed listed(open_saved(output, *this),
                {.tids = &child, .tid_count = 1, .jobs = 2, .flags = ptsb_libipt_walker});
  BOOST_TEST(listed.flows.size() == 1);
  BOOST_TEST(listed.flows[pevent::Tid{child}] == output.flow(child));
}

BOOST_AUTO_TEST_CASE(a_gap_has_a_cause_and_a_file) {
  Listed listed(open_saved(shell_story({}, false), *this));
  BOOST_TEST(listed.lines[ptsb_item_gap].at(0) == "ls 101 cpu1 at 1000 file_missing /bin/it's ls");
}

BOOST_AUTO_TEST_CASE(raw_buffers_decode_with_the_callers_records) {
  const synth::Output output = shell_story();
  output.save(path());
  // As a later release might lay it out.
  struct Longer {
    ptsb_raw_buffer buffer;
    std::uint64_t unknown;
  };
  std::vector<Longer> buffers;
  buffers.reserve(output.buffers.size());
  for (const auto& buffer : output.buffers) {
    buffers.push_back(
        {{sizeof(Longer), buffer.trace.data(), buffer.trace.size(), buffer.records.data(),
          buffer.records.size(), raw(buffer.cpu), raw(buffer.tid)},
         ~0ULL});
  }
  const pt_config config = output.trace_config(0);
  const pevent::TimeConv& clock = output.options.clock;
  ptsb_raw source{sizeof source,
                  &buffers[0].buffer,
                  buffers.size(),
                  output.initial_records.data(),
                  output.initial_records.size(),
                  &config,
                  output.sample_type,
                  clock.time_zero,
                  static_cast<std::uint32_t>(clock.time_mult),
                  static_cast<std::uint32_t>(clock.time_shift)};
  const std::string sysroot = *this / "sysroot";
  const ptsb_search search{offsetof(ptsb_search, build_id_dir), sysroot.c_str(),
                           "/beyond/its/size"};
  ptsb_recording* recording = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_recording_from_raw(&recording, &source, &search), 0);
  BOOST_TEST((Listed({recording, ptsb_recording_free}).flows == output.flows()));

  source.buffers = nullptr;
  BOOST_TEST(ptsb_recording_from_raw(&recording, &source, &search) == -pte_invalid);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
