#include "place/libipt_setup.hpp"

#include "place/expected_segments.hpp"
#include "recording/access.hpp"

namespace ptsb::flow {

std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer) {
  const BufferTrace& trace = traces_of(recording)[buffer];
  std::vector<std::uint8_t> bytes;
  trace.copy(0, trace.size(), bytes);
  return bytes;
}

pt_config decoder_config(const Recording& recording) {
  pt_config config = config_of(recording).libipt;
  config.begin = config.end = nullptr;
  return config;
}

void for_each_range(const code::CodeFinder& finder, const ImageCode& code,
                    const std::function<void(const code::Located&)>& visit) {
  std::optional<Address> at{Address{0}};
  while (at) {
    code::Located found = locate(finder, code.view, *at, code.mode);
    found.offset += *at - found.begin;  // an answer may reach back over the one before
    found.begin = *at;
    if (found.file != nullptr || found.missing->cause != GapCause::no_mapping) visit(found);
    at = found.end > *at && found.end != Address{~0ULL} ? std::optional(found.end) : std::nullopt;
  }
}

}  // namespace ptsb::flow
