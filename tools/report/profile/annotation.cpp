#include "report/profile/annotation.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "report/disassembly.hpp"
#include "report/json_parts.hpp"
#include "report/profile/instruction_counts.hpp"
#include "report/profile/table.hpp"
#include "support/lines.hpp"
#include "support/location.hpp"
#include "support/mapped_file.hpp"

namespace ptsb::report {
namespace {

class SourceTexts {
 public:
  // Empty if the file cannot be read, or is shorter.
  std::string_view of(const SourceLine& line) {
    const auto [entry, is_new] = files_.try_emplace(line.file);
    if (is_new) read(line.file, entry->second);
    return line.line - 1 < entry->second.size() ? entry->second[line.line - 1] : std::string_view();
  }
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

 private:
  void read(const std::string& path, std::vector<std::string>& lines) {
    const auto file = pevent::support::MappedFile::open(path);
    if (!file) return problems_.push_back("no source text: " + file.error().message());
    for (std::string_view text = pevent::as_text(file->load_all()); !text.empty();) {
      lines.push_back(boost::replace_all_copy(
          boost::trim_copy(std::string(pevent::support::take_line(text))), "\t", " "));
    }
  }

  std::map<std::string, std::vector<std::string>> files_;
  std::vector<std::string> problems_;
};

class Annotation : public StackView {
 public:
  Annotation(const Symbols& symbols, const std::vector<std::string>& functions,
             const Naming& naming, bool json, Write write)
      : symbols_(symbols),
        naming_(naming),
        json_(json),
        write_(std::move(write)),
        filter_(functions),
        counts_(symbols, filter_) {}

  void add(const Item& item) override {
    if (const auto* batch = std::get_if<Batch>(&item)) counts_.add(*batch);
  }
  void finish() override {
    const char* separator = "";
    for (const CountedFunction& counted : counts_.finish())
      write_(json_ ? json_of(counted) : std::exchange(separator, "\n") + text_of(counted));
  }
  [[nodiscard]] std::vector<std::string> remarks() const override {
    std::vector<std::string> all = filter_.remarks();
    all.insert(all.end(), sources_.problems().begin(), sources_.problems().end());
    return all;
  }

 private:
  // That of the ELF file is the same in every run, and is what objdump shows.
  [[nodiscard]] Address address_of(const CountedInstruction& one) const {
    return symbols_.elf_address(one.point).value_or(one.point.address);
  }

  std::string source_text(const std::vector<SourceLine>& lines) {
    const SourceLine& line = lines[0];
    std::string text =
        fmt::format("{}:{}", escape(pevent::support::base_name(line.file)), line.line);
    if (lines.size() > 1) text += " in " + escape(naming_.of(line.function)) + " [inlined]";
    const std::string_view source = sources_.of(line);
    return source.empty() ? text : text + "  " + escape(source);
  }

  std::string text_of(const CountedFunction& counted) {
    Table table({"COUNT", "UNCERTAIN", "TAKEN", "ADDRESS", "CODE"});
    std::string last_source;
    std::uint64_t ran = 0;
    for (const auto& [offset, one] : counted.instructions) {
      const std::vector<SourceLine> lines = symbols_.source(one.point);
      const std::string source = lines.empty() ? "" : source_text(lines);
      if (std::exchange(last_source, source) != source && !source.empty())
        table.add({"", "", "", "", source});
      const std::uint64_t known = one.taken + one.not_taken;
      table.add(
          {grouped(one.count.certain), one.count.uncertain != 0 ? grouped(one.count.uncertain) : "",
           known != 0 ? fmt::format("{} ({}%)", grouped(one.taken), one.taken * 100 / known) : "",
           fmt::format("{:x}", raw(address_of(one))),
           "  " + disassemble(one.bytes, address_of(one), one.mode)});
      ran += one.count.certain + one.count.uncertain;
    }
    return fmt::format("{}{} ({}): {}\n{}", counted.is_whole ? "" : "Inlined in ",
                       escape(naming_.of(counted.function->name)),
                       file_of(counted.instructions.begin()->second.point),
                       report::counted(ran, "instruction"), table.text());
  }

  [[nodiscard]] std::string json_of(const CountedFunction& counted) const {
    std::string text;
    Json json(text);
    for (const auto& [offset, one] : counted.instructions) {
      json.begin_object().member("function", naming_.of(counted.function->name));
      json.member("binary", one.point.file->name).member("address", address_of(one));
      json.member("disasm", disassemble(one.bytes, address_of(one), one.mode));
      json.member("count", one.count.certain).member("uncertain", one.count.uncertain);
      if (one.is_conditional) json.member("taken", one.taken).member("not_taken", one.not_taken);
      add_source(json, symbols_.source(one.point)).end_object().end_line();
    }
    return text;
  }

  Symbols symbols_;
  Naming naming_;
  bool json_;
  Write write_;
  FunctionFilter filter_;
  InstructionCounts counts_;
  SourceTexts sources_;
};

}  // namespace

std::unique_ptr<StackView> make_annotation(const Symbols& symbols,
                                           const std::vector<std::string>& functions,
                                           const Naming& naming, bool json, Write write) {
  return std::make_unique<Annotation>(symbols, functions, naming, json, std::move(write));
}

}  // namespace ptsb::report
