// The input is what gdb sends. Each of its lines is also sent as a packet with the right checksum.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "report/gdb/packets.hpp"
#include "report/gdb/stub.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::report::gdb {
namespace {

Recording small_recording(const test::Scratch& folder) {
  synth::Story story;
  story.launches(100, "one")
      .maps({.address = 0x1000, .name = "/bin/small", .code = synth::hex("90 75fd 0f05")})
      .runs("TN")
      .exits();
  story.finish().save(folder.path());
  return Recording::open(folder.path()).value();
}

void feed(const std::string& input) {
  static const test::Scratch folder;
  static const Recording recording = small_recording(folder);
  static const Symbols symbols(recording);
  static Debuggee debuggee(recording, symbols, trace_ends(recording, symbols), {});
  Stub stub(debuggee, std::vector<std::string>(debuggee.image().objects().size(), "/$#}*"));
  Connection connection([&](std::string_view packet) { return stub.answer(packet); });
  const auto send = [&](const std::string& bytes) {
    const std::string reply = connection.receive(bytes);
    if (std::ranges::count(reply, '$') != std::ranges::count(reply, '#')) std::abort();
  };
  send(input);
  std::istringstream lines(input);
  for (std::string line; std::getline(lines, line);)
    send(fmt::format("${}#{:02x}", line, std::accumulate(line.begin(), line.end(), 0U) & 0xffU));
}

}  // namespace
}  // namespace ptsb::report::gdb

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ptsb::report::gdb::feed(std::string(pevent::as_text({data, size})));
  return 0;
}
