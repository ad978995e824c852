// Finds symbols in the files that a CodeFinder handed out.
#pragma once

#include "code/code_finder.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb::symbols {

// The result keeps the finder alive.
Symbols symbols_of(std::shared_ptr<const code::CodeFinder> finder);

}  // namespace ptsb::symbols
