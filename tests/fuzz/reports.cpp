// The input is a recording with its sysroot. Whatever names it holds, each report on it must be
// valid JSON or harmless text.
#include <rapidjson/reader.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "fuzz/support/unpacked.hpp"
#include "report/calls/stack_views.hpp"
#include "report/end/end_report.hpp"
#include "report/listing/listing.hpp"
#include "report/profile/profile_report.hpp"
#include "report/summary/check.hpp"
#include "report/summary/summary.hpp"

namespace ptsb::report {
namespace {

void expect(bool holds, const char* what, const std::string& output) {
  if (holds) return;
  std::fprintf(stderr, "This is not %s:\n%.2000s\n", what, output.c_str());
  std::abort();
}

void expect_text(const std::string& output) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\n'; };
  expect(std::none_of(output.begin(), output.end(), is_control), "harmless", output);
}

void expect_json(const std::string& output) {
  rapidjson::StringStream stream(output.c_str());
  rapidjson::BaseReaderHandler<> ignore;
  expect(
      !rapidjson::Reader().Parse<rapidjson::kParseValidateEncodingFlag>(stream, ignore).IsError(),
      "JSON", output);
}

void expect_json_lines(const std::string& output) {
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) expect_json(line);
}

Write into(std::string& output) {
  return [&output](std::string_view text) { output += text; };
}

// Each instruction is in the self count of one row, and no total is more than all of them.
std::string profile_text(const Recording& recording, const Symbols& symbols,
                         const FlowOptions& options, std::size_t size) {
  const ProfileLayout layout{.by = static_cast<ProfileOptions::By>(size / 2 % 5),
                             .json = size % 2 == 0};
  const auto every_function = [](const Function&) { return true; };
  const Profile made =
      profile(recording, symbols,
              {.flow = options, .by = layout.by, .focus = every_function, .slowest = 1});
  const std::string table = profile_table(made, layout);
  std::uint64_t sum = 0;
  for (const ProfileRow& row : made.rows) {
    sum += row.self.instructions;
    expect(row.self.instructions <= row.total.instructions &&
               row.total.instructions <= made.all.instructions,
           "a possible total", table);
  }
  expect(sum == made.all.instructions, "a sum of all instructions", table);
  return table + function_reports(made, layout) + slowest_calls(made, layout);
}

// Each input gets one form of each report, which keeps the search quick.
void report_on(const Recording& recording, const FlowOptions& options, std::size_t size) {
  const bool json = size % 2 == 0;
  const Symbols symbols(recording);
  ListingOptions listing{.unit = ListingOptions::Unit::branch, .json = json, .events = true};
  listing.fields.disasm = listing.fields.srcline = true;
  const Flow::Format list = listing_formats(symbols, listing)();
  std::string lines, stacks;
  const auto calls = make_call_trace(symbols, {.json = json, .window = 64}, into(lines));
  const auto view = json ? make_perfetto(symbols, {}, start_time(recording), into(stacks))
                         : make_folded(symbols, {.inlined = true, .is_short = true}, into(stacks));
  ThreadCounts threads;

  std::string listed;
  Flow flow(recording, options);
  while (const Item* item = flow.next()) {
    list(*item, listed);
    calls->add(*item);
    view->add(*item);
    threads.add(*item, 0);
  }
  calls->finish();
  view->finish();

  lines += listed + profile_text(recording, symbols, options, size);
  lines += end_report(trace_ends(recording, symbols, {.flow = options}), symbols, {.json = json});
  const Checkup checkup = check(recording, flow);
  lines += json ? check_json(checkup) + statistics_json(recording, flow, threads)
                : check_text(checkup) + statistics_text(recording, flow, threads);
  (json ? expect_json_lines : expect_text)(lines);
  (json ? expect_json : expect_text)(stacks);
  expect_text(summary(recording, flow.completeness(), flow.code_needed(), true));
}

}  // namespace
}  // namespace ptsb::report

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ptsb::test::Unpacked input({data, size});
  if (input.recording) ptsb::report::report_on(*input.recording, input.options, size);
  return 0;
}
