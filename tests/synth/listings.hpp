// Shows what the builder wrote as short text, and compares flows.
#pragma once

#include <boost/test/unit_test.hpp>

#include "pevent/reader.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::synth {

// "PGE:1000 TNT:TN PGD". What stands between PSB and PSBEND is left out, but for its FUP.
std::string packets_of(const Output& output, std::size_t buffer = 0);
// "COMM:sh MMAP2:/bin/sh OUT:100"
std::string records_of(const Output& output, std::size_t buffer = 0);
// "1000 1001"
std::string flow_of(const Output& output, std::uint32_t tid);

template <class Body>
std::vector<Body> records_in(const pevent::Reader& reader) {
  std::vector<Body> bodies;
  for (const pevent::Record& record : reader.records()) {
    if (record.type == Body::type) bodies.push_back(pevent::parse<Body>(record).value());
  }
  return bodies;
}

// From lines of `TID HEXIP`; other lines are kept under the id 0 as one address 0 each.
using Flows = std::map<std::uint32_t, std::vector<std::uint64_t>>;
Flows parse_flows(const std::string& text);
// Empty if the command prints the flow in the folder's expected.txt; else the first difference.
std::string difference(const std::string& folder, const std::string& command);
std::string perf_script(const std::string& folder);
boost::test_tools::assertion_result has_perf(boost::unit_test::test_unit_id);

// A story of thread 100 with `code` at 0x1000, and no timing packets but CBR.
struct OneThread {
  explicit OneThread(std::string_view code, const Options& options = {.timing = Timing::none})
      : story(options), thread(story.launches(100, "a").maps(0x1000, "/a", hex(code))) {}

  Story story;
  Thread thread;
};

}  // namespace ptsb::synth
