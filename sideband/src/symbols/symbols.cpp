#include "recording/parts.hpp"
#include "symbols/file_symbols.hpp"

namespace ptsb {

Symbols::Symbols(const Recording& recording)
    : Symbols(
          report::symbols_of({std::make_shared<Recording>(recording), &recording.parts().code})) {}

Symbol Symbols::symbol(const CodePoint& point) const {
  const report::Position position = index_->position(point);
  return {position.routine, position.offset};
}

std::vector<SourceLine> Symbols::source(const CodePoint& point) const {
  return index_->source(point);
}

}  // namespace ptsb
