#include "recording/access.hpp"
#include "symbols/file_symbols.hpp"

namespace ptsb {

Symbols::Symbols(const Recording& recording)
    : Symbols(symbols::symbols_of(
          {std::make_shared<Recording>(recording), &flow::code_of(recording)})) {}

Symbol Symbols::symbol(const CodePoint& point) const {
  const symbols::Position position = index_->position(point);
  return {position.routine, position.offset};
}

std::vector<SourceLine> Symbols::source(const CodePoint& point) const {
  return index_->source(point);
}

std::optional<Address> Symbols::elf_address(const CodePoint& point) const {
  return index_->elf_address(point);
}

SourceMap Symbols::source_map(const CodeFile& file) const { return index_->source_map(file); }

bool Symbols::read_debug_info(const CodeFile& file) const { return index_->read_debug_info(file); }

}  // namespace ptsb
