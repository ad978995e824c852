// A whole call stack, as text and as JSON.
#pragma once

#include "report/calls/function_filter.hpp"
#include "report/json_parts.hpp"
#include "report/text.hpp"

namespace ptsb::report {

inline constexpr std::string_view outer_frames_remark =
    "outer frames, if any, lie before the start of the trace";

class StackWriter {
 public:
  StackWriter(Symbols symbols, const Naming& naming, const Palette& palette)
      : symbols_(std::move(symbols)), naming_(naming), palette_(palette) {}

  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  [[nodiscard]] const Naming& naming() const { return naming_; }
  [[nodiscard]] const Palette& palette() const { return palette_; }

  [[nodiscard]] std::string function_text(std::string_view name) const;
  // "main at main.c:12", or without debug information, "main+0x1f".
  [[nodiscard]] std::string where(const CodePoint& point) const;
  [[nodiscard]] std::string where(SourceLine line) const;
  // Whole lines, innermost first. `stack` is outermost first, and has no inlined frames.
  [[nodiscard]] std::string text(std::span<const Frame> stack, std::string_view indent) const;

  Json& add_point(Json& json, const CodePoint& point) const;
  Json& add_stack(Json& json, std::span<const Frame> stack) const;  // an array

 private:
  [[nodiscard]] const std::vector<SourceLine>& lines_at(const CodePoint& point) const;
  [[nodiscard]] std::string symbol_at(const CodePoint& point) const;
  [[nodiscard]] std::vector<std::string> levels_of(const Frame& frame) const;

  Symbols symbols_;
  Naming naming_;
  Palette palette_;
  mutable LookupCache<std::vector<SourceLine>> lines_;
};

}  // namespace ptsb::report
