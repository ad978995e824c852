#include "report/listing/fields.hpp"

#include <fmt/core.h>

#include <array>

#include "report/disassembly.hpp"
#include "report/json_parts.hpp"

namespace ptsb::report {
namespace {

struct FieldName {
  std::string_view name;
  bool Fields::*member;
  std::string_view alias{};
};

constexpr std::array<FieldName, 14> field_names{{{"time", &Fields::time},
                                                 {"cpu", &Fields::cpu},
                                                 {"comm", &Fields::comm},
                                                 {"pid", &Fields::pid},
                                                 {"tid", &Fields::tid},
                                                 {"ip", &Fields::ip},
                                                 {"sym", &Fields::sym, "symbol"},
                                                 {"symoff", &Fields::symoff},
                                                 {"dso", &Fields::dso, "file"},
                                                 {"elfaddr", &Fields::elfaddr, "elf_address"},
                                                 {"insnlen", &Fields::insnlen},
                                                 {"insn", &Fields::insn, "bytes"},
                                                 {"disasm", &Fields::disasm, "asm"},
                                                 {"srcline", &Fields::srcline, "source"}}};

std::string spaced_hex(Bytes bytes) {
  std::string text;
  for (const std::uint8_t byte : bytes) text += fmt::format(" {:02x}", byte);
  return text;
}

}  // namespace

std::string Fields::names() {
  std::string text;
  for (const FieldName& field : field_names)
    text.append(text.empty() ? "" : ",").append(field.name);
  return text;
}

bool* Fields::find(std::string_view name) {
  for (const FieldName& field : field_names) {
    if (name == field.name || (!name.empty() && name == field.alias)) return &(this->*field.member);
  }
  return nullptr;
}

std::string FieldWriter::opening(std::string_view type, Doubt doubt) const {
  if (!json_) return fields_.time ? std::string(palette_.faint) : "";
  std::string text = fmt::format(R"({{"type":"{}")", type);
  if (doubt != Doubt::none) text += fmt::format(R"(,"uncertain":"{}")", name(doubt));
  return fields_.time ? text + R"(,"time":)" : text;
}

std::string FieldWriter::after_time(const Place& place) const {
  const Thread& thread = place.thread;
  std::string text;
  if (json_) {
    if (fields_.cpu) text += fmt::format(R"(,"cpu":{})", number(place.cpu));
    if (fields_.pid) text += fmt::format(R"(,"pid":{})", number(thread.pid));
    if (fields_.tid) text += fmt::format(R"(,"tid":{})", number(thread.tid));
    if (fields_.comm) text += R"(,"comm":)" + json_string(thread.comm);
    return fields_.ip ? text + R"(,"ip":"0x)" : text;
  }

  if (fields_.time) text.append(palette_.reset) += ' ';
  if (fields_.cpu) text += fmt::format("[{:03}] ", number(place.cpu));
  if (fields_.comm) text += comm_of(thread) + ' ';
  if (fields_.pid) text += std::to_string(number(thread.pid)) + (fields_.tid ? '/' : ' ');
  if (fields_.tid) text += std::to_string(number(thread.tid)) + ' ';
  if (!fields_.ip && !text.empty()) text.pop_back();
  return escape_leading_hash(std::move(text));
}

std::string FieldWriter::symbol_and_file(const CodePoint& point,
                                         std::string_view key_prefix) const {
  std::string text = json_ && fields_.ip ? "\"" : "";
  if (fields_.sym || fields_.symoff) {
    const Symbol symbol = symbols_.symbol(point);
    if (point.file == nullptr && !symbol.function->named) return text;
    if (json_) {
      text += fmt::format(R"(,"{}symbol":{})", key_prefix, json_string(symbol.function->name));
      if (fields_.symoff) text += fmt::format(R"(,"{}offset":"{:#x}")", key_prefix, symbol.offset);
    } else {
      text +=
          ' ' + palette_.paint(palette_.function, fields_.symoff ? symbol_text(symbol)
                                                                 : escape(symbol.function->name));
    }
  }
  if (!fields_.dso || point.file == nullptr) return text;
  if (json_)
    return text + fmt::format(R"(,"{}file":{})", key_prefix, json_string(point.file->name));
  return text + ' ' + palette_.paint(palette_.faint, '(' + file_of(point) + ')');
}

std::string FieldWriter::elf_address(const CodePoint& point, std::string_view key_prefix) const {
  if (!fields_.elfaddr) return "";
  const std::optional<Address> address = symbols_.elf_address(point);
  if (!address) return json_ ? "" : " ?";
  return json_ ? fmt::format(R"(,"{}elf_address":"{:#x}")", key_prefix, raw(*address))
               : fmt::format(" {:x}", raw(*address));
}

std::string FieldWriter::source(const CodePoint& point) const {
  const std::vector<SourceLine> lines = symbols_.source(point);
  std::string text;
  if (json_) {
    Json json(text);
    add_source(json.begin_object(), lines).end_object();
    text.front() = ',';
    text.pop_back();
    return text;
  }
  if (lines.empty()) return " ??:0";
  for (const SourceLine& line : lines) {
    text += ' ' + line_text(line);
    if (&line != &lines.back()) text += " (" + escape(line.function) + ") inlined at";
  }
  return text;
}

std::string FieldWriter::code(const CodePoint& point, Bytes instruction, Mode mode) const {
  std::string text = symbol_and_file(point, "") + elf_address(point, "");
  if (fields_.insnlen) {
    text += (json_ ? R"(,"length":)" : " ilen: ") + std::to_string(instruction.size());
  }
  if (fields_.insn) {
    text += json_ ? R"(,"bytes":")" + hex(instruction) + '"' : " insn:" + spaced_hex(instruction);
  }
  if (fields_.disasm) {
    const std::string words = disassemble(instruction, point.address, mode);
    text +=
        json_ ? R"(,"disasm":)" + json_string(words) : "  " + words + (fields_.srcline ? " " : "");
  }
  return fields_.srcline ? text + source(point) : text;
}

std::string FieldWriter::target(const CodePoint& point) const {
  return symbol_and_file(point, "to_") + elf_address(point, "to_");
}

}  // namespace ptsb::report
