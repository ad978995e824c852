// Runs, events and gaps through the C interface.
#include <sys/stat.h>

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

BOOST_AUTO_TEST_CASE(a_fifo_in_place_of_code_is_a_gap) {
  Opened recording = open_saved(shell_story({}, false), *this);
  BOOST_REQUIRE_EQUAL(::mkfifo((*this / "sysroot/bin/it's ls").c_str(), 0600), 0);
  Listed listed(std::move(recording));
  BOOST_TEST(listed.lines[ptsb_item_gap].at(0) == "ls 101 cpu1 at 1000 file_missing /bin/it's ls");
}

BOOST_AUTO_TEST_CASE(a_recording_opened_by_a_relative_path_stays_where_it_was) {
  const synth::Output output = shell_story();
  output.save(path());
  ptsb_recording* recording = nullptr;
  {
    const WorkingIn here(path());
    BOOST_REQUIRE_EQUAL(ptsb_recording_open(&recording, ".", nullptr), 0);
  }
  BOOST_TEST((Listed({recording, ptsb_recording_free}, {.flags = ptsb_libipt_walker}).flows ==
              output.flows()));
}

BOOST_AUTO_TEST_CASE(null_arguments_are_refused) {
  const Opened opened = open_saved(shell_story(), *this);
  const ptsb_recording* good = opened.get();
  const ptsb_flow_options no_list{.size = sizeof no_list, .pid_count = 1};
  ptsb_recording* recording = nullptr;
  ptsb_flow* flow = nullptr;
  pt_sb_session* session = nullptr;
  ptsb_item item{sizeof item};
  std::uint64_t offset = 0;
  for (const int status :
       {ptsb_recording_open(nullptr, ".", nullptr),
        ptsb_recording_from_raw(&recording, nullptr, nullptr),
        ptsb_recording_buffer(good, 0, nullptr), ptsb_recording_config(good, 0, nullptr),
        ptsb_recording_stretch(nullptr, 0, 0, &offset, &offset),
        ptsb_recording_stretch(good, 0, 0, nullptr, &offset),
        ptsb_recording_session(nullptr, 0, nullptr, &session),
        ptsb_recording_session(good, 0, nullptr, nullptr), ptsb_flow_alloc(nullptr, good, nullptr),
        ptsb_flow_alloc(&flow, nullptr, nullptr), ptsb_flow_alloc(&flow, good, &no_list),
        ptsb_flow_next(nullptr, &item)}) {
    BOOST_TEST(status == -pte_invalid);
  }
  BOOST_TEST(!ptsb_recording_damage(nullptr, 0));
}

BOOST_AUTO_TEST_CASE(raw_buffers_decode_with_the_callers_records) {
  const synth::Output output = shell_story();
  output.save(path());
  RawBuffers given(output);
  const std::string sysroot = *this / "sysroot";
  const ptsb_search search{offsetof(ptsb_search, build_id_dir), sysroot.c_str(),
                           "/beyond/its/size"};
  ptsb_recording* recording = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_recording_from_raw(&recording, &given.source, &search), 0);
  BOOST_TEST((Listed({recording, ptsb_recording_free}).flows == output.flows()));

  given.source.buffers = nullptr;
  BOOST_TEST(ptsb_recording_from_raw(&recording, &given.source, &search) == -pte_invalid);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
