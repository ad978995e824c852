#include "messages.hpp"

#include <cstdio>

#include "report/text.hpp"

namespace ptsb::cli {

void say(std::string_view message) {
  std::fprintf(stderr, "ptsb: %s\n", report::printable(message).c_str());
}

Status report_problems(const pevent::Reader& reader, const std::vector<pevent::Error>& more) {
  for (const auto* errors : {&reader.remarks(), &reader.damage(), &more}) {
    for (const pevent::Error& error : *errors) say(error.message());
  }
  return reader.damage().empty() && more.empty() ? Status::complete : Status::incomplete;
}

}  // namespace ptsb::cli
