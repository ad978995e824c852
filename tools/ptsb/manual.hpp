// The man page and the shell completion, made from what the commands declare.
#pragma once

#include <span>

#include "command.hpp"

namespace ptsb::cli {

inline constexpr const char* purpose =
    "Reconstructs what each thread executed from an Intel PT recording";

std::string man_page(std::span<const Synopsis> commands);
std::string bash_completion(std::span<const Synopsis> commands);

}  // namespace ptsb::cli
