#include "report/text.hpp"

#include <fmt/core.h>

#include <array>

#include "report/line_buffer.hpp"

namespace ptsb::report {
namespace {

std::string place_text(const Place& place) {
  std::string text =
      place.thread.tid == no_tid ? "no thread" : fmt::format("tid {}", raw(place.thread.tid));
  if (place.cpu != no_cpu) text += fmt::format(", cpu {}", raw(place.cpu));
  if (place.time != Time{}) text += ", time " + seconds(place.time);
  return text;
}

// A line that starts with '#'.
std::string note(const Palette& palette, std::string_view colour, const std::string& text) {
  return palette.paint(colour, "# " + text) + '\n';
}

std::string event_details(const Event& event) {
  const auto byte = [&](int index) { return (event.value >> (8 * index)) & 0xff; };
  switch (event.kind) {
    case Event::Kind::ptwrite:
    case Event::Kind::fault_address:
    case Event::Kind::vm_exit_qualification:
    case Event::Kind::vm_exit_reason:
      return " " + hex(event.value);
    case Event::Kind::interrupt_vector:
    case Event::Kind::software_interrupt:
    case Event::Kind::user_interrupt:
    case Event::Kind::sipi:
    case Event::Kind::vm_exit_by_interrupt:
      return fmt::format(" {} ({:#x})", event.value, event.value);
    case Event::Kind::unknown_event:
      return fmt::format(" type {} vector {}", byte(1), byte(0));
    case Event::Kind::trigger:
      return fmt::format(" {:#x}{}", byte(0), byte(1) != 0 ? " repeatedly" : "");
    case Event::Kind::frequency:
      return fmt::format(" ratio {}", event.value);
    case Event::Kind::mwait:
      return fmt::format(" hints {:#x} extensions {:#x}", event.value & 0xffffffff,
                         event.value >> 32);
    case Event::Kind::power_entry:
      return fmt::format(" state {} sub-state {}{}", byte(0), byte(1),
                         byte(2) != 0 ? " by hardware" : "");
    case Event::Kind::power_exit:
      return fmt::format(" state {} deepest {} reason {:#x}", byte(0), byte(1), byte(2));
    case Event::Kind::sideband:
    case Event::Kind::explanation:
      return " " + printable(event.text);
    default:
      return "";
  }
}

}  // namespace

std::string Palette::paint(std::string_view colour, std::string_view text) const {
  return std::string(colour).append(text).append(reset);
}

std::string printable(std::string_view message) {
  std::string text;
  for (std::size_t slash = 0; (slash = message.find('\\')) != std::string_view::npos;) {
    text += escape(message.substr(0, slash)) + '\\';
    message.remove_prefix(slash + 1);
  }
  return text + escape(message);
}

std::string escape_leading_hash(std::string text) {
  if (text.starts_with('#')) text.replace(0, 1, "\\x23");
  return text;
}

std::string grouped(std::uint64_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string seconds(Time time) {
  std::array<char, 2 * copy_size> text;
  return {text.data(), put_seconds(text.data(), raw(time))};
}

std::string comm_of(const Thread& thread) {
  // perf's name for a thread that has none.
  return thread.comm.empty() ? fmt::format(":{}", number(thread.tid)) : escape(thread.comm);
}

std::string file_of(const CodePoint& point) {
  return point.file != nullptr ? escape(point.file->name) : "[unknown]";
}

std::string symbol_text(const Symbol& symbol) {
  return escape(symbol.function->name) + '+' + hex(symbol.offset);
}

std::string line_text(const SourceLine& line) {
  return fmt::format("{}:{}", escape(line.file), line.line);
}

std::string_view name(Ending ending) {
  static constexpr std::array names{"none",          "conditional",   "jump",   "call",
                                    "indirect_jump", "indirect_call", "return", "far_call",
                                    "far_return",    "far_jump"};
  return names.at(raw(ending));
}

std::string gap_line(const Gap& gap, const Palette& palette) {
  std::string text = fmt::format("gap {} ({}", name(gap.cause), place_text(gap.place));
  if (gap.address) text += ", at " + hex(raw(*gap.address));
  text += ')';
  if (!gap.file.empty()) text += ": " + escape(gap.file);
  if (!gap.detail.empty()) text += ": " + escape(gap.detail);
  return note(palette, palette.trouble, text);
}

std::string event_line(const Event& event, const Palette& palette, const std::string& end) {
  std::string text(name(event.kind));
  text += event_details(event);
  if (event.from) text += " at " + hex(raw(*event.from));
  if (event.to) text += " to " + hex(raw(*event.to));
  return note(palette, palette.faint, text + " (" + place_text(event.place) + ')' + end);
}

std::string doubt_opening(const Place& place, Doubt doubt, const Palette& palette) {
  return note(palette, palette.trouble,
              fmt::format("uncertain {} ({}): {}", name(doubt), place_text(place), meaning(doubt)));
}

std::string doubt_closing(const Place& place, const Palette& palette) {
  return note(palette, palette.trouble,
              fmt::format("end of uncertain flow (tid {})", number(place.thread.tid)));
}

}  // namespace ptsb::report
