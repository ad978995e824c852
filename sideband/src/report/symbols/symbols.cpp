#include "flow/parts.hpp"
#include "report/symbols/file_symbols.hpp"

namespace ptsb {

Symbols::Symbols(const Recording& recording)
    : Symbols(
          report::symbols_of({std::make_shared<Recording>(recording), &recording.parts().code})) {}

}  // namespace ptsb
