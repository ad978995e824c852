#include <fmt/core.h>

#include "report/summary/check.hpp"
#include "report/text.hpp"
#include "support/json.hpp"

namespace ptsb::report {
namespace {

std::string_view proof_name(Proof proof) {
  switch (proof) {
    case Proof::build_id:
      return "verified";
    case Proof::snapshot:
      return "captured";
    case Proof::assumed:
      return "assumed";
    case Proof::forced:
      return "forced";
    case Proof::provided:
      return "given";
    default:
      return "unverified";
  }
}

// Only a vdso that was copied from this process's memory has no path.
std::string found_at(const CodeSource& source) {
  return source.path.empty() ? "this machine" : source.path;
}

std::string case_line(const Finding::Case& one) {
  std::string line;
  const auto add = [&](const std::string& part) {
    if (!part.empty()) line += (line.empty() ? "" : ": ") + part;
  };
  add(escape(one.file));
  if (one.gaps != 0) add(counted(one.gaps, "gap"));
  if (one.instructions != 0) add(counted(one.instructions, "instruction"));
  add(escape(one.detail));
  return "  " + line + '\n';
}

std::string findings_text(std::string_view title, const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{} ({}): {}\n", title, finding.cause, finding.meaning);
    for (const Finding::Case& one : finding.cases) text += case_line(one);
    text += fmt::format("  What to do: {}\n\n", finding.remedy);
  }
  return text;
}

void add_findings(pevent::support::Json& json, const std::vector<Finding>& findings) {
  const std::vector<Finding::Case> whole_recording(1);
  json.begin_array();
  for (const Finding& finding : findings) {
    for (const Finding::Case& one : finding.cases.empty() ? whole_recording : finding.cases) {
      json.begin_object().member("cause", finding.cause);
      if (!one.file.empty()) json.member("file", one.file);
      if (!one.build_id.empty()) json.member("build_id", one.build_id);
      if (!one.detail.empty()) json.member("detail", one.detail);
      if (one.gaps != 0) json.member("gaps", one.gaps);
      if (one.instructions != 0) json.member("instructions", one.instructions);
      json.member("meaning", finding.meaning).member("remedy", finding.remedy).end_object();
    }
  }
  json.end_array();
}

}  // namespace

std::string check_text(const Checkup& checkup) {
  std::string text = checkup.code.empty() ? "" : "Code:\n";
  for (const CodeSource& source : checkup.code) {
    text += fmt::format("  {:<10}  {}", proof_name(source.proof), escape(source.file->name));
    if (found_at(source) != source.file->name) text += " from " + escape(found_at(source));
    text += checkup.with_lines.contains(source.file) ? "\n" : " (no source lines)\n";
  }
  if (!text.empty()) text += '\n';
  text += findings_text("Problem", checkup.problems);
  for (const std::string& warning : checkup.warnings) {
    text += "Warning: " + printable(warning) + "\n\n";
  }
  text += findings_text("Advice", checkup.advice);

  const std::string decoded = counted(checkup.instructions, "instruction");
  if (checkup.problems.empty()) {
    return text + (checkup.instructions == 0
                       ? "The recording is whole, but its trace holds no instructions.\n"
                       : "The recording can be decoded here in full: " + decoded + ".\n");
  }
  return text + fmt::format("The recording cannot be decoded here in full: {}, {}.\n", decoded,
                            counted(checkup.problems.size(), "problem"));
}

std::string check_json(const Checkup& checkup) {
  std::string text;
  pevent::support::Json json(text);
  json.begin_object().member("complete", checkup.problems.empty());
  json.member("instructions", checkup.instructions).key("files").begin_array();
  for (const CodeSource& source : checkup.code) {
    json.begin_object()
        .member("file", source.file->name)
        .member("status", proof_name(source.proof));
    if (!source.build_id.empty()) json.member("build_id", source.build_id);
    json.member("source", found_at(source));
    json.member("lines", checkup.with_lines.contains(source.file)).end_object();
  }
  add_findings(json.end_array().key("problems"), checkup.problems);
  add_findings(json.key("advice"), checkup.advice);
  json.key("warnings").begin_array();
  for (const std::string& warning : checkup.warnings) json.value(warning);
  json.end_array().end_object().end_line();
  return text;
}

}  // namespace ptsb::report
